"""What every solver offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from gradsweep.core.batch import Batch, Progress
from gradsweep.core.families.base import Family
from gradsweep.core.history import Trace
from gradsweep.core.objective import Objective

Solve = Callable[[Objective, Batch, Progress], list[Trace]]


class Solver(ABC):
    name: str
    usual_passes = 20  # over the rows, to converge
    faster = ""  # the solver to suggest where this one stops short

    def refusal(self, family: Family, features: int, l1: float) -> str:
        """Why it can't fit this model, if it can't."""
        return ""

    @abstractmethod
    def solve(self, objective: Objective, batch: Batch, progress: Progress) -> list[Trace]:
        """A run's result must not depend on the others in its batch."""


def either(chosen: np.ndarray, these: Solve, others: Solve) -> Solve:
    """One way for the chosen runs, and another for the rest."""

    def solve(objective: Objective, batch: Batch, progress: Progress) -> list[Trace]:
        traces: dict[int, Trace] = {}
        for runs, way in ((np.flatnonzero(chosen), these), (np.flatnonzero(~chosen), others)):
            if runs.size:
                traces.update(zip(runs.tolist(), way(objective, batch.take(runs), progress), strict=True))
        return [traces[run] for run in range(batch.runs)]

    return solve
