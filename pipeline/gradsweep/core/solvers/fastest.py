"""The quickest way to the optimum, which is also how every run's outcome is judged."""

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
    """The exact solution where that is quick. Otherwise L-BFGS, and Newton's method from where that is slow."""

    name = "fastest"
    faster = ""

    def solve(self, objective: Objective, batch: Batch, progress: Progress) -> list[Trace]:
        is_exact = objective.is_reduced & (batch.l1 == 0)
        return either(is_exact, Exact().solve, super().solve)(objective, batch, progress)

    def descend(self, objective: Objective, batch: Batch, progress: Progress) -> list[Trace]:
        if Newton().refusal(objective.family, objective.rows.features, 0):
            return Lbfgs().descend(objective, batch, progress)
        patience = 100 + objective.parameters // 5  # steps that cost about as much as Newton's method would
        budget = np.where(batch.tolerance > 0, np.minimum(batch.budget, patience), batch.budget)
        traces = Lbfgs().descend(objective, batch._replace(budget=budget), progress)
        slow = np.flatnonzero([trace.outcome == Outcome.STOPPED for trace in traces] & (budget < batch.budget))
        if slow.size:
            starts = np.array([traces[run].path[-1] for run in slow])
            rest = batch.take(slow)._replace(start=starts, budget=np.minimum(batch.budget - budget, NEWTON_STEPS)[slow])
            for run, later in zip(slow, Newton().descend(objective, rest, progress), strict=True):
                is_endless = len(later.costs) > NEWTON_STEPS
                traces[run] = traces[run].then(later)._replace(optimizer="lbfgs+newton", is_judged=is_endless)
        return traces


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
