"""What the solvers with a learning rate share: a safe rate, and an outcome that is judged against the true optimum."""

from abc import abstractmethod
from typing import Any

import numpy as np

from gradsweep.core import loop, stopping
from gradsweep.core.batch import Batch, Progress
from gradsweep.core.device import Array, fused
from gradsweep.core.history import Trace
from gradsweep.core.landscape import Landscape, Point
from gradsweep.core.objective import Objective
from gradsweep.core.outcome import Outcome
from gradsweep.core.penalties import Penalty
from gradsweep.core.solvers.base import Solver, either
from gradsweep.core.solvers.fastest import optimum

SHORT_RUN = 100  # steps, beside which a search for the optimum would weigh


class Rated(Solver):
    usual_passes = 200
    faster = "nesterov"
    stability: float | None = None  # least squares with curvature L is stable below this rate, times 1/L

    @abstractmethod
    def start(self, at: Point, on: Landscape) -> Any:
        """The state before the first step."""

    @staticmethod
    @abstractmethod
    def update(at: Point, state: Any, rate: Array, penalty: Penalty) -> tuple[Array, Any]:
        """A fused formula for the next weights and state."""

    def automatic_rate(self, objective: Objective, curvature: np.ndarray) -> np.ndarray:
        return 1 / curvature

    def step(self, at: Point, state: Any, on: Landscape) -> tuple[Point, Any]:
        weights, state = self.update(at, state, on.rate, on.penalty)
        return on.visit(weights), state

    def gap(self, at: Point, state: Any, on: Landscape) -> Array:
        return _convexity_gap(at, on.optimum, on.penalty)

    def block_length(self, objective: Objective, runs: int) -> int:
        return 32 if objective.device.is_gpu else int(np.clip(5e7 // (objective.work * runs), 1, 100))

    def solve(self, objective: Objective, batch: Batch, progress: Progress) -> list[Trace]:
        is_closed_form = objective.is_reduced & (batch.l1 == 0)
        return either((batch.budget < SHORT_RUN) & ~is_closed_form, self._briefly, self._judged)(
            objective, batch, progress
        )

    def towards(
        self, best: np.ndarray | None, lowest: np.ndarray, objective: Objective, batch: Batch, progress: Progress
    ) -> list[Trace]:
        """With the optimum's weights and cost known. A run never uses them to move."""
        rates, unset = batch.rate.copy(), np.isnan(batch.rate)
        if unset.any():
            rates[unset] = self.automatic_rate(objective, _curvature(objective, batch.take(unset)))
        batch = batch._replace(rate=rates, tolerance=np.where(np.isfinite(lowest), batch.tolerance, 0))
        traces = loop.descend(objective, self, batch, progress, best)
        return [
            trace._replace(
                lowest=lowest[run],
                is_judged=True,
                learning_rate=float(rates[run]),
                stable_rate=None if trace.outcome == Outcome.CONVERGED else self._limit(objective, batch.l2[run]),
            )
            for run, trace in enumerate(traces)
        ]

    def _judged(self, objective: Objective, batch: Batch, progress: Progress) -> list[Trace]:
        return self.towards(*optimum(objective, batch.l1, batch.l2), objective, batch, progress)

    def _briefly(self, objective: Objective, batch: Batch, progress: Progress) -> list[Trace]:
        """A run that one more step would clearly improve was never at the optimum, which then needn't be found."""
        both = batch.twice(budget=batch.budget + 1)
        traces = self.towards(None, np.full(both.runs, np.nan), objective, both, progress)
        traces, longer = traces[: batch.runs], traces[batch.runs :]
        least = np.array([trace.costs.min() for trace in traces])
        margin = np.maximum(stopping.goal(objective, batch.tolerance, least), stopping.near(objective, least))
        is_short = least - [trace.costs[-1] for trace in longer] > 2 * margin
        unsure = np.flatnonzero(~is_short & [trace.outcome != Outcome.DIVERGED for trace in traces])
        if unsure.size:
            for run, trace in zip(unsure, self._judged(objective, batch.take(unsure), progress), strict=True):
                traces[run] = trace
        return traces

    def _limit(self, objective: Objective, l2: float) -> float | None:
        if self.stability is None or objective.family.curvature_bound is None:
            return None
        return self.stability / (objective.typical_curvature * objective.gram.largest_eigenvalue + float(l2) or 1.0)


def _curvature(objective: Objective, batch: Batch) -> np.ndarray:
    """L for each run. Without a bound, it is twice the larger of the typical curvature and that at the start."""
    largest = np.full(batch.runs, objective.typical_curvature * objective.gram.largest_eigenvalue)
    if objective.family.curvature_bound is None and objective.family.is_smooth:
        starts, position = np.unique(batch.start, axis=0, return_inverse=True)
        with np.errstate(all="ignore"):
            at_start = [objective.largest_curvature(start) for start in starts]
        largest = 2 * np.maximum(largest, np.array(at_start)[position])
    return np.where(largest + batch.l2 > 0, largest + batch.l2, 1.0)


@fused
def _convexity_gap(at: Point, optimum: Array, penalty: Penalty) -> Array:
    """J − J* ≤ ∇J·(w − w*), which doesn't drown in rounding as the difference of two costs does."""
    return -penalty.rise(at.gradient, at.weights, optimum - at.weights)
