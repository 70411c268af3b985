"""What the solvers with no learning rate share. Each proposes a move from the curvature, and tries it."""

from abc import abstractmethod
from typing import Any

import numpy as np

from gradsweep.core import loop
from gradsweep.core.batch import Batch, Progress
from gradsweep.core.device import Array, fused
from gradsweep.core.history import Trace
from gradsweep.core.landscape import Landscape, Point
from gradsweep.core.objective import Objective
from gradsweep.core.outcome import Outcome
from gradsweep.core.penalties import Penalty
from gradsweep.core.solvers import smoothing
from gradsweep.core.solvers.base import Solver

RETREAT = 0.25  # a move that doesn't lower the cost is not taken, and the next step tries this much of it


class SecondOrder(Solver):
    faster = "auto"

    @abstractmethod
    def descend(self, objective: Objective, batch: Batch, progress: Progress) -> list[Trace]:
        """On a smooth loss, from starts where the curvature is a guide."""

    def solve(self, objective: Objective, batch: Batch, progress: Progress) -> list[Trace]:
        """The curvature of most losses is no guide far from the targets, so their first step is to the baseline."""
        family = objective.family
        if not family.is_smooth:
            return smoothing.solve(objective, batch, self.descend, progress)
        if family.is_quadratic or family.has_classes:
            return self.descend(objective, batch, progress)
        with np.errstate(all="ignore"):
            costs = objective.cost(batch.start, batch.l1, batch.l2)
        leaps = ~(costs <= objective.baseline) & (batch.budget > 0)
        starts = np.where(leaps[:, None], objective.baseline_weights, batch.start)
        traces = self.descend(objective, batch._replace(start=starts, budget=batch.budget - leaps), progress)
        for run in np.flatnonzero(leaps):
            path = [batch.start[run], starts[run]]
            traces[run] = Trace.of("", Outcome.STOPPED, [costs[run], traces[run].costs[0]], path).then(traces[run])
        return traces


class Stepping(SecondOrder):
    """One that the loop runs. Its state has the `move` to try next."""

    @abstractmethod
    def start(self, at: Point, on: Landscape) -> Any: ...

    @abstractmethod
    def step(self, at: Point, state: Any, on: Landscape) -> tuple[Point, Any]: ...

    def descend(self, objective: Objective, batch: Batch, progress: Progress) -> list[Trace]:
        return loop.descend(objective, self, batch, progress)

    def gap(self, at: Point, state: Any, on: Landscape) -> Array:
        return _promise(at, state.move, on.penalty)

    def block_length(self, objective: Objective, runs: int) -> int:
        return 1


@fused
def tried(at: Point, trial: Point, move: Array, penalty: Penalty, noise: float) -> tuple[Point, Array]:
    """The point to go on from, and whether it is the trial. Where costs drown in rounding, the slope tells."""
    falls = trial.cost <= at.cost * (1 + noise) + 1e-4 * penalty.rise(at.gradient, at.weights, move)
    still_falls = (penalty.rise(trial.gradient, at.weights, move) < 0) & (trial.cost < np.inf)
    taken = falls | still_falls
    point = Point(
        np.where(taken[:, None], trial.weights, at.weights),
        np.where(taken, trial.cost, at.cost),
        np.where(taken[:, None], trial.gradient, at.gradient),
    )
    return point, taken


@fused
def _promise(at: Point, move: Array, penalty: Penalty) -> Array:
    """What is left to gain, generously: a hundred times what the next move promises."""
    return -100 * penalty.rise(at.gradient, at.weights, move)
