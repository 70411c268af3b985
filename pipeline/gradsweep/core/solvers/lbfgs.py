"""L-BFGS, preconditioned with the typical Hessian. No step of it waits for the device."""

from typing import NamedTuple

import numpy as np

from gradsweep.core.batch import Batch, Progress
from gradsweep.core.device import Array, fused, is_on_gpu
from gradsweep.core.history import Trace
from gradsweep.core.landscape import Landscape, Point
from gradsweep.core.objective import Objective
from gradsweep.core.penalties import Penalty
from gradsweep.core.solvers.base import either
from gradsweep.core.solvers.proximal_lbfgs import PAIRS, ProximalLbfgs
from gradsweep.core.solvers.second_order import RETREAT, Stepping, tried


class Pair(NamedTuple):
    """One step that is remembered. With a ρ of 0 it has no effect."""

    s: Array  # the move
    y: Array  # the change in the gradient
    rho: Array  # 1 / s·y


class State(NamedTuple):
    move: Array  # to try next
    scale: Array  # of the preconditioner
    pairs: tuple[Pair, ...]


class Lbfgs(Stepping):
    """w ← w − H∇J, where H estimates the inverse Hessian from recent moves s and gradient changes y."""

    name = "lbfgs"

    def descend(self, objective: Objective, batch: Batch, progress: Progress) -> list[Trace]:
        return either(batch.l1 > 0, ProximalLbfgs().descend, super().descend)(objective, batch, progress)

    def start(self, at: Point, on: Landscape) -> State:
        """A GPU starts with a full history of blank pairs, or each length would need kernels of its own."""
        blank = Pair(np.zeros_like(at.weights), np.zeros_like(at.weights), np.zeros_like(at.cost))
        pairs = (blank,) * PAIRS if is_on_gpu(at.weights) else ()
        return State(-on.precondition(at.gradient), np.ones_like(at.cost), pairs)

    def step(self, at: Point, state: State, on: Landscape) -> tuple[Point, State]:
        trial = on.visit(at.weights + state.move)
        change = trial.gradient - at.gradient
        at, taken, scale, newest = _judge(
            at, trial, state.move, state.scale, change, on.precondition(change), on.objective.noise
        )
        pairs = (*state.pairs, newest)[-PAIRS:]
        direction, amounts = _newest_to_oldest(at.gradient, pairs)
        move = _oldest_to_newest(on.precondition(direction), scale, pairs, amounts, taken, state.move)
        return at, State(move, scale, pairs)

    def block_length(self, objective: Objective, runs: int) -> int:
        return 4 if objective.device.is_gpu else 1


@fused
def _judge(
    at: Point, trial: Point, move: Array, scale: Array, change: Array, preconditioned: Array, noise: float
) -> tuple[Point, Array, Array, Pair]:
    """The point to go on from, whether it is the trial, the preconditioner's scale, and the pair to remember."""
    point, taken = tried(at, trial, move, Penalty(None, None), noise)
    bend = np.vecdot(move, change)
    useful = taken & (bend > 0)
    where_flat = np.where(trial.cost < at.cost, scale / RETREAT, scale)
    scale = np.where(useful, bend / np.vecdot(change, preconditioned), where_flat)
    return point, taken, scale, Pair(move, np.where(useful[:, None], change, 0), np.where(useful, 1 / bend, 0))


@fused
def _newest_to_oldest(gradient: Array, pairs: tuple[Pair, ...]) -> tuple[Array, tuple[Array, ...]]:
    """The first loop of the two-loop recursion."""
    direction, amounts = -gradient, []
    for s, y, rho in reversed(pairs):
        amounts.append(rho * np.vecdot(s, direction))
        direction = direction - amounts[-1][:, None] * y
    return direction, tuple(reversed(amounts))


@fused
def _oldest_to_newest(
    direction: Array, scale: Array, pairs: tuple[Pair, ...], amounts: tuple[Array, ...], taken: Array, last: Array
) -> Array:
    """The second loop, which gives the next move."""
    direction = scale[:, None] * direction
    for (s, y, rho), amount in zip(pairs, amounts, strict=True):
        direction = direction + (amount - rho * np.vecdot(y, direction))[:, None] * s
    return np.where(taken[:, None], direction, RETREAT * last)
