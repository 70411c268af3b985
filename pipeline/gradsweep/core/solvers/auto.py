"""The default: Nesterov's descent where that arrives quickly, since it has a curve to show, and else the fastest."""

import numpy as np

from gradsweep.core import stopping
from gradsweep.core.batch import Batch, Progress
from gradsweep.core.history import Trace
from gradsweep.core.objective import Objective
from gradsweep.core.outcome import Outcome
from gradsweep.core.solvers.base import Solver
from gradsweep.core.solvers.fastest import Fastest, ends
from gradsweep.core.solvers.first_order import Nesterov

QUICK_STEPS = 500
QUICK_SIZE = 500_000  # rows × weights, or the same for a triangle, above which it is not waited for


class Auto(Solver):
    name = "auto"

    def solve(self, objective: Objective, batch: Batch, progress: Progress) -> list[Trace]:
        size = objective.work if objective.is_reduced else objective.rows.count * objective.parameters
        if size > QUICK_SIZE or objective.family.curvature_bound is None:
            return Fastest().solve(objective, batch, progress)
        # The second half goes on along the same trajectories, to the optimum that Nesterov is judged against.
        both = batch.twice(tolerance=np.full(batch.runs, stopping.finest(objective)))
        solved = Fastest().solve(objective, both, progress)
        quick = batch._replace(budget=np.full(batch.runs, QUICK_STEPS))
        tried = Nesterov().towards(*ends(solved[batch.runs :]), objective, quick, progress)
        return [
            descent if descent.outcome == Outcome.CONVERGED and len(descent.costs) <= QUICK_STEPS else fastest
            for descent, fastest in zip(tried, solved, strict=False)
        ]
