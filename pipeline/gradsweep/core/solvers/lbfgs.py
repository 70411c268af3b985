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
from gradsweep.core.solvers.conjugate_gradients import ConjugateGradients
from gradsweep.core.solvers.pairs import PAIRS, Pair, newest_to_oldest, oldest_to_newest
from gradsweep.core.solvers.proximal_lbfgs import ProximalLbfgs
from gradsweep.core.solvers.second_order import RETREAT, Stepping, tried
from gradsweep.core.solvers.wide_lbfgs import WideLbfgs


class State(NamedTuple):
    move: Array  # to try next
    scale: Array  # of the preconditioner
    pairs: tuple[Pair, ...]


class Lbfgs(Stepping):
    """w ← w − H∇J, where H estimates the inverse Hessian from recent moves s and gradient changes y."""

    name = "lbfgs"

    def descend(self, objective: Objective, batch: Batch, progress: Progress) -> list[Trace]:
        if objective.is_narrow:
            with_l1, without = ProximalLbfgs().descend, super().descend
        else:
            with_l1 = WideLbfgs().descend
            without = ConjugateGradients().descend if objective.family.is_quadratic else with_l1
        return either(batch.l1 > 0, with_l1, without)(objective, batch, progress)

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
        direction, amounts = newest_to_oldest(at.gradient, pairs)
        move = oldest_to_newest(on.precondition(direction), scale, pairs, amounts, taken, state.move)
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
