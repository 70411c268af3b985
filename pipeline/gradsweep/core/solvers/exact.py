"""Least squares in closed form."""

from gradsweep.core.batch import Batch, Progress
from gradsweep.core.design.base import MAX_SQUARE
from gradsweep.core.families.base import Family
from gradsweep.core.history import Trace
from gradsweep.core.objective import Objective
from gradsweep.core.outcome import Outcome
from gradsweep.core.solvers.base import Solver


class Exact(Solver):
    name = "exact"
    usual_passes = 0

    def refusal(self, family: Family, features: int, l1: float) -> str:
        if not family.is_quadratic:
            return "solves least squares only"
        if features > MAX_SQUARE:
            return f"takes at most {MAX_SQUARE:,} features"
        return "has no formula for train.l1" if l1 else ""

    def solve(self, objective: Objective, batch: Batch, progress: Progress) -> list[Trace]:
        best = objective.factor.least_squares(objective.least_squares.target, batch.l2)
        first, last = (objective.cost(weights, batch.l1, batch.l2) for weights in (batch.start, best))
        return [
            Trace.of(self.name, Outcome.CONVERGED, [first[run], last[run]], [batch.start[run], best[run]], last[run])
            for run in range(batch.runs)
        ]
