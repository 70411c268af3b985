"""The quickest way to the optimum, which is also how every run's outcome is judged."""

from collections.abc import Callable

import numpy as np

from gradsweep.core import stopping
from gradsweep.core.batch import Batch, Progress, unwatched
from gradsweep.core.history import Trace
from gradsweep.core.objective import Objective
from gradsweep.core.outcome import Outcome
from gradsweep.core.solvers.base import either
from gradsweep.core.solvers.exact import Exact
from gradsweep.core.solvers.lbfgs import Lbfgs
from gradsweep.core.solvers.newton import Newton
from gradsweep.core.solvers.second_order import SecondOrder

SEARCH_STEPS = 3000
NEWTON_STEPS = 200  # more are needed only where the cost falls for ever, as with separable classes


class Fastest(SecondOrder):
    """The exact solution where that is quick. Otherwise L-BFGS, then with a better Hessian, then Newton's method."""

    name = "fastest"
    faster = ""

    def solve(self, objective: Objective, batch: Batch, progress: Progress) -> list[Trace]:
        is_exact = objective.is_reduced & (batch.l1 == 0)
        return either(is_exact, Exact().solve, super().solve)(objective, batch, progress)

    def descend(self, objective: Objective, batch: Batch, progress: Progress) -> list[Trace]:
        """Each way is given about as many steps as it would cost to set up the next."""
        if Newton().refusal(objective.family, objective.rows.features, 0):
            return Lbfgs().descend(objective, batch, progress)
        quick, patience = 12 + objective.parameters // 20, 100 + objective.parameters // 5
        # Rare levels are what the typical Hessian misjudges most.
        has_levels = objective.is_narrow and objective.rows.sample.design.has_entries
        has_one_likelihood = objective.family.has_likelihood and objective.outputs == 1
        can_sharpen = has_levels and has_one_likelihood and not objective.is_reduced

        def sharpened(rest: Batch) -> list[Trace]:
            return Lbfgs().descend(_near_the_optimum(objective, quick), rest, progress)

        def by_newton(rest: Batch) -> list[Trace]:
            later = Newton().descend(objective, rest, progress)
            return [each._replace(optimizer="lbfgs+newton", is_judged=len(each.costs) > NEWTON_STEPS) for each in later]

        first = np.minimum(batch.budget, quick if can_sharpen else patience)
        traces = Lbfgs().descend(
            objective, batch._replace(budget=np.where(batch.tolerance > 0, first, batch.budget)), progress
        )
        if can_sharpen:
            _go_on(traces, batch, patience - quick, sharpened)
        _go_on(traces, batch, NEWTON_STEPS, by_newton)
        return traces


def _go_on(traces: list[Trace], batch: Batch, most: int, descend: Callable[[Batch], list[Trace]]) -> None:
    """Lengthen the traces of the runs that stopped with steps to spare."""
    left = batch.budget - [trace.steps[-1] for trace in traces]
    slow = np.flatnonzero([trace.outcome == Outcome.STOPPED for trace in traces] & (left > 0))
    if slow.size:
        starts = np.array([traces[run].path[-1] for run in slow])
        rest = batch.take(slow)._replace(start=starts, budget=np.minimum(left, most)[slow])
        for run, later in zip(slow, descend(rest), strict=True):
            traces[run] = traces[run].then(later)


def _near_the_optimum(objective: Objective, steps: int) -> Objective:
    """With the Hessian near the optimum as its typical one. All runs share that of one faint penalty."""
    one, start = np.ones(1, int), objective.baseline_weights[None]
    search = Batch(start, np.nan * one, 0.0 * one, one / objective.rows.total_weight, steps * one, 1e-6 * one)
    return objective.near(Lbfgs().descend(objective, search, unwatched)[0].path[-1])


def optimum(objective: Objective, l1: np.ndarray, l2: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights and cost at the minimum for each penalty. The cost is NaN where the search didn't settle."""
    penalties, position = np.unique(np.column_stack([l1, l2]), axis=0, return_inverse=True)
    each = np.ones(len(penalties), int)
    zeros, tolerance = np.zeros((len(each), objective.parameters)), stopping.finest(objective) * each
    search = Batch(zeros, np.nan * each, penalties[:, 0], penalties[:, 1], SEARCH_STEPS * each, tolerance)
    weights, costs = ends(Fastest().solve(objective, search, unwatched))
    return weights[position], costs[position]


def ends(traces: list[Trace]) -> tuple[np.ndarray, np.ndarray]:
    """Each run's last weights, and its last cost if it converged."""
    costs = [trace.costs[-1] if trace.outcome == Outcome.CONVERGED else np.nan for trace in traces]
    return np.array([trace.path[-1] for trace in traces]), np.array(costs)
