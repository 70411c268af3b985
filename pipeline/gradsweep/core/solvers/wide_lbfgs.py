"""L-BFGS on a design too wide to factor, with a preconditioner that follows the curvature.

With an l1 penalty, only the weights move that are not zero or that pull harder than it, and each stops at zero.
"""

from typing import NamedTuple

import numpy as np

from gradsweep.core.landscape import Landscape, Point
from gradsweep.core.solvers.pairs import PAIRS, Pair, newest_to_oldest, oldest_to_newest
from gradsweep.core.solvers.preconditioner import Preconditioner
from gradsweep.core.solvers.second_order import RETREAT, Stepping, tried

MEASURED_EVERY = 3  # steps, for each output


class State(NamedTuple):
    move: np.ndarray  # to try next, unless it takes a weight past zero
    steps: np.ndarray
    scale: np.ndarray  # of the preconditioner
    pairs: tuple[Pair, ...]
    preconditioner: Preconditioner


class WideLbfgs(Stepping):
    name = "lbfgs"

    def start(self, at: Point, on: Landscape) -> State:
        preconditioner, (slope, is_free) = Preconditioner.typical(on), _steepest(at, on)
        move = _unlocked(-preconditioner(slope, on, is_free), at, slope, on)
        return State(move, np.zeros(len(move), int), np.ones(len(move)), (), preconditioner)

    def step(self, at: Point, state: State, on: Landscape) -> tuple[Point, State]:
        objective, move, preconditioner = on.objective, state.move, state.preconditioner
        if on.penalty.l1 is not None:
            move = np.where((at.weights * (at.weights + move) < 0) & (on.penalty.l1 > 0), -at.weights, move)
        trial = on.visit(at.weights + move)
        change = trial.gradient - at.gradient
        at, taken = tried(at, trial, move, on.penalty, objective.noise)
        if (
            objective.intercept
            and not objective.family.is_quadratic
            and state.steps[0] % (MEASURED_EVERY * objective.outputs) == 0
        ):
            preconditioner = Preconditioner.measured(at, on)

        slope, is_free = _steepest(at, on)
        change = change if is_free is None else change * is_free
        bend = np.vecdot(move, change)
        useful = taken & (bend > 0)
        where_flat = np.where(taken, np.minimum(state.scale / RETREAT, 1), state.scale)
        scale = np.where(useful, bend / np.vecdot(change, preconditioner(change, on, is_free)), where_flat)
        pairs = (*state.pairs, Pair(move, np.where(useful[:, None], change, 0), np.where(useful, 1 / bend, 0)))[-PAIRS:]
        direction, amounts = newest_to_oldest(slope, pairs)
        direction = oldest_to_newest(preconditioner(direction, on, is_free), scale, pairs, amounts, taken, state.move)
        return at, State(_unlocked(direction, at, slope, on), state.steps + 1, scale, pairs, preconditioner)

    def gap(self, at: Point, state: State, on: Landscape) -> np.ndarray:
        return -100 * np.vecdot(_steepest(at, on)[0], state.move)


def _steepest(at: Point, on: Landscape) -> tuple[np.ndarray, np.ndarray | None]:
    """The gradient with the l1 term's, which at zero is whatever cancels most of it; and which weights are free."""
    l1 = on.penalty.l1
    if l1 is None:
        return at.gradient, None
    slope = at.gradient + np.where(at.weights == 0, np.clip(-at.gradient, -l1, l1), l1 * np.sign(at.weights))
    return slope, (at.weights != 0) | (slope != 0) | (l1 == 0)


def _unlocked(move: np.ndarray, at: Point, slope: np.ndarray, on: Landscape) -> np.ndarray:
    """A weight leaves zero only downhill."""
    return move if on.penalty.l1 is None else move * ((at.weights != 0) | (move * slope < 0) | (on.penalty.l1 == 0))
