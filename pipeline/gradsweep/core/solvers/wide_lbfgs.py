"""L-BFGS on a design too wide to factor, with a preconditioner that follows the curvature.

With an l1 penalty it is Bertsekas's two-metric projection. A weight that is at zero or about to be is held there, the
others move together, and each stops at zero.
"""

from typing import NamedTuple

import numpy as np

from gradsweep.core.landscape import Landscape, Point
from gradsweep.core.solvers.pairs import PAIRS, Pair, newest_to_oldest, oldest_to_newest
from gradsweep.core.solvers.preconditioner import REACH, Preconditioner, typical_z
from gradsweep.core.solvers.second_order import RETREAT, Stepping, tried

MEASURED_EVERY = 3  # steps, for each output


class State(NamedTuple):
    move: np.ndarray  # to try next, within limits
    promise: np.ndarray  # what it would gain, before any retreat
    steps: np.ndarray
    scale: np.ndarray  # of the preconditioner
    pairs: tuple[Pair, ...]
    preconditioner: Preconditioner


class WideLbfgs(Stepping):
    name = "lbfgs"

    def start(self, at: Point, on: Landscape) -> State:
        ones, preconditioner = np.ones(len(at.cost)), Preconditioner.typical(on)
        blank = State(np.zeros_like(at.weights), ones, np.zeros(len(ones), int), ones, (), preconditioner)
        return _planned(at, blank, ones > 0, *_steepest(at, preconditioner, on), on)

    def step(self, at: Point, state: State, on: Landscape) -> tuple[Point, State]:
        objective, move, preconditioner = on.objective, _limited(state, at, on), state.preconditioner
        trial = on.visit(at.weights + move)
        is_downhill = on.penalty.rise(at.gradient, at.weights, move) <= 0
        change = trial.gradient - at.gradient
        at, taken = tried(
            at, trial._replace(cost=np.where(is_downhill, trial.cost, np.inf)), move, on.penalty, objective.noise
        )
        can_change = objective.intercept and not objective.family.is_quadratic
        if can_change and state.steps[0] % (MEASURED_EVERY * objective.outputs) == 0:
            preconditioner = Preconditioner.measured(at, on)

        slope, is_free = _steepest(at, preconditioner, on)
        bend = np.vecdot(move, change)
        useful, free_change = taken & (bend > 0), change if is_free is None else change * is_free
        fitting = bend / np.vecdot(free_change, preconditioner(free_change, on, is_free))
        where_flat = np.where(taken, state.scale / RETREAT, state.scale)
        scale = np.minimum(np.where(useful, fitting, where_flat), 1 / RETREAT)
        newest = Pair(move, np.where(useful[:, None], change, 0), np.where(useful, 1 / bend, 0))
        state = State(
            state.move, state.promise, state.steps + 1, scale, (*state.pairs, newest)[-PAIRS:], preconditioner
        )
        return at, _planned(at, state, taken, slope, is_free, on)

    def gap(self, at: Point, state: State, on: Landscape) -> np.ndarray:
        return 100 * state.promise


def _planned(
    at: Point, state: State, taken: np.ndarray, slope: np.ndarray, is_free: np.ndarray | None, on: Landscape
) -> State:
    """With a new move where the last was taken, and otherwise less of that one."""
    pairs = state.pairs if is_free is None else tuple(_among(pair, is_free) for pair in state.pairs)
    direction, amounts = newest_to_oldest(slope if is_free is None else slope * is_free, pairs)
    move = oldest_to_newest(
        state.preconditioner(direction, on, is_free), state.scale, pairs, amounts, taken, state.move
    )
    if is_free is not None:  # a weight that is held goes to zero, and one leaves zero only downhill
        may_move = is_free & ((at.weights != 0) | (move * slope < 0) | (on.penalty.l1 == 0))
        move = np.where(taken[:, None], np.where(may_move, move, -at.weights), move)
    return state._replace(move=move, promise=np.where(taken, np.abs(np.vecdot(slope, move)), state.promise))


def _steepest(at: Point, preconditioner: Preconditioner, on: Landscape) -> tuple[np.ndarray, np.ndarray | None]:
    """The gradient with the l1 term's, which at zero is whatever cancels most of it; and which weights are free."""
    l1, weights = on.penalty.l1, at.weights
    if l1 is None:
        return at.gradient, None
    slope = at.gradient + np.where(weights == 0, np.clip(-at.gradient, -l1, l1), l1 * np.sign(weights))
    alone = weights - slope * preconditioner.gains.reshape(slope.shape)
    return slope, (l1 == 0) | np.where(weights == 0, slope != 0, weights * alone > 0)


def _among(pair: Pair, is_free: np.ndarray) -> Pair:
    """What it says of the free weights."""
    s, y = pair.s * is_free, pair.y * is_free
    bend = np.vecdot(s, y)
    return Pair(s, y, np.where((pair.rho > 0) & (bend * pair.rho > 0.1), 1 / bend, 0))


def _limited(state: State, at: Point, on: Landscape) -> np.ndarray:
    """No level goes far in one step, or at all where its loss is flat. With l1, no weight passes zero."""
    objective, outline, move = on.objective, on.objective.outline, state.move
    shape, features = (len(move), objective.outputs, objective.inputs), len(outline.means)
    kept = move.copy()
    if on.penalty.l1 is not None:
        np.copyto(kept, -at.weights, where=(at.weights * (at.weights + move) < 0) & (on.penalty.l1 > 0))
    slopes = kept.reshape(shape)[..., :features]
    if not objective.family.is_quadratic:
        most = np.nan_to_num(2 * REACH * typical_z(objective) / np.abs(outline.heights), nan=np.inf)
        np.clip(slopes, -most, most, out=slopes)
        slopes *= ~state.preconditioner.is_flat
    if objective.intercept:  # so that the rows without those levels are as they would have been
        usual = np.where(np.isnan(outline.blanks), outline.means, outline.blanks)
        kept.reshape(shape)[..., -1] += (move.reshape(shape)[..., :features] - slopes) @ usual
    return kept
