"""Newton's method. A step costs a Gram matrix for each run, but few are needed however the curvature varies."""

from typing import NamedTuple

import numpy as np

from gradsweep.core.design.base import MAX_SQUARE
from gradsweep.core.device import Array, like, to_host
from gradsweep.core.families.base import Family
from gradsweep.core.landscape import Landscape, Point
from gradsweep.core.solvers.second_order import RETREAT, Stepping, tried


class State(NamedTuple):
    move: Array  # to try next
    damping: np.ndarray  # the share of the typical Hessian that is added, for where the loss is straight


class Newton(Stepping):
    """w ← w − H⁻¹∇J or, with an l1 penalty, to the lowest point of that quadratic model plus the penalty."""

    name = "newton"

    def refusal(self, family: Family, features: int, l1: float) -> str:
        return f"takes at most {MAX_SQUARE:,} weights" if family.outputs * features > MAX_SQUARE else ""

    def start(self, at: Point, on: Landscape) -> State:
        runs = np.arange(len(at.cost))
        return _planned(at, runs, State(np.zeros_like(at.weights), np.full(len(runs), 1e-6)), on)

    def step(self, at: Point, state: State, on: Landscape) -> tuple[Point, State]:
        at, taken = tried(at, on.visit(at.weights + state.move), state.move, on.penalty, on.objective.noise)
        taken = to_host(taken)
        damping = np.clip(np.where(taken, state.damping / 10, state.damping * 10), 1e-16, 1)
        return at, _planned(at, np.flatnonzero(taken), State(RETREAT * state.move, damping), on)


def _planned(at: Point, runs: np.ndarray, state: State, on: Landscape) -> State:
    """With a new move for each of these runs."""
    objective, factor = on.objective, on.objective.factor
    weights, gradient, moves = to_host(at.weights), factor.centred_gradient(to_host(at.gradient)), to_host(state.move)
    typical = objective.typical_curvature * np.kron(np.eye(objective.outputs), factor.gram)
    for run in runs:
        hessian = objective.hessian(weights[run], factor.means) + state.damping[run] * typical
        l1, l2 = (each[run] * objective.is_penalised for each in (on.batch.l1, on.batch.l2))
        move = _move(weights[run], gradient[run], hessian, l1, l2).reshape(objective.outputs, -1)
        if objective.outputs > 1:  # what is added to every class alike, with no penalty on it, is only rounding
            move -= move.mean(axis=0) * (l1 + l2 == 0)[: objective.inputs]
        moves[run] = factor.centred_move(move.ravel(), -1)
    return state._replace(move=like(at.weights, moves))


def _move(weights: np.ndarray, gradient: np.ndarray, hessian: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> np.ndarray:
    if l1.any():
        from gradsweep.core.solvers.subproblem.search import lowest_points  # Numba is slow to import

        no_pairs = np.zeros((3, 1, 0, len(weights)))
        return (
            lowest_points(weights[None], gradient[None], l1[None], l2[None], hessian, np.ones(1), *no_pairs)[0]
            - weights
        )
    diagonal = np.diag(hessian)
    ridge = l2 + np.where(diagonal > 0, 1e-12 * diagonal, 1)  # so that collinear and constant features have a solution
    return -np.linalg.solve(hessian + np.diag(ridge), gradient)
