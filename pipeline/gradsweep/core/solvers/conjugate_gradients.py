"""Least squares on a design too wide to factor. There it takes the steps of L-BFGS, with no pairs to remember."""

from typing import NamedTuple

import numpy as np

from gradsweep.core.landscape import Landscape, Point
from gradsweep.core.solvers.preconditioner import Preconditioner
from gradsweep.core.solvers.second_order import Stepping

LOST = 1e-20  # of the cost: a gain that is only rounding, which would lead off along features that are collinear


class State(NamedTuple):
    move: np.ndarray  # to try next: the direction, times the last step's length
    length: np.ndarray
    size: np.ndarray  # ∇J·M∇J, for the preconditioner M
    preconditioner: Preconditioner


class ConjugateGradients(Stepping):
    """d ← βd − M∇J, with β the ratio of ∇J·M∇J to its last value. Then w goes to the lowest point along d."""

    name = "lbfgs"

    def start(self, at: Point, on: Landscape) -> State:
        preconditioner = Preconditioner.typical(on)
        downhill = preconditioner(-at.gradient, on)
        return State(downhill, np.ones(len(downhill)), -np.vecdot(downhill, at.gradient), preconditioner)

    def step(self, at: Point, state: State, on: Landscape) -> tuple[Point, State]:
        trial = on.visit(at.weights + state.move)
        slope, change = np.vecdot(at.gradient, state.move), trial.gradient - at.gradient
        bend = np.vecdot(change, state.move)
        is_useful = (bend > 0) & (-slope > LOST * at.cost)
        share = np.where(is_useful, -slope / bend, 0)  # of the move
        cost = np.where(is_useful, np.maximum(trial.cost - 0.5 * (share - 1) ** 2 * bend, 0), at.cost)
        at = Point(at.weights + share[:, None] * state.move, cost, at.gradient + share[:, None] * change)

        downhill = state.preconditioner(-at.gradient, on)
        size, length = -np.vecdot(downhill, at.gradient), state.length * np.where(is_useful, share, 1)
        kept = np.where(is_useful, share * size / state.size, 0)
        return at, State(length[:, None] * downhill + kept[:, None] * state.move, length, size, state.preconditioner)
