"""What is kept of a descent: every cost, and the weights at some of the steps."""

from typing import NamedTuple

import numpy as np

from gradsweep.core.device import Array, to_host
from gradsweep.core.outcome import Outcome

PATH_POINTS = 200


class Trace(NamedTuple):
    """One run, as its solver leaves it."""

    optimizer: str
    outcome: Outcome
    costs: np.ndarray  # at step 0, 1, … the last
    steps: np.ndarray  # about PATH_POINTS of them, with the first ones and the last
    path: np.ndarray  # the weights at those steps
    lowest: float = np.nan  # J*, if it is known
    is_judged: bool = False  # a search for J* has been made, or could not change the outcome
    learning_rate: float | None = None
    stable_rate: float | None = None

    @classmethod
    def of(cls, optimizer: str, outcome: Outcome, costs: Array, path: Array, lowest: float = np.nan) -> "Trace":
        """From the weights at every step."""
        return cls(
            optimizer, outcome, np.array(costs), np.arange(len(costs)), np.array(path), lowest, not np.isnan(lowest)
        )

    def then(self, later: "Trace") -> "Trace":
        """With the steps of a descent that starts where this one ends."""
        return later._replace(
            costs=np.concatenate([self.costs, later.costs[1:]]),
            steps=np.concatenate([self.steps, later.steps[1:] + self.steps[-1]]),
            path=np.concatenate([self.path, later.path[1:]]),
        )


def path_steps(last: int) -> np.ndarray:
    """The steps whose weights are kept: each of the first 50, then one every 2%."""
    steps = [0]
    while steps[-1] < last:
        steps.append(int(steps[-1] * 1.02) + 1)
    return np.array(steps)


class History:
    """Of every trajectory in a batch."""

    def __init__(self, budget: int, trajectories: int, parameters: int) -> None:
        self.steps = path_steps(budget)
        self.costs = np.empty((budget + 1, trajectories))
        self.path = np.empty((len(self.steps), trajectories, parameters))

    def add(self, steps: np.ndarray, live: np.ndarray, costs: np.ndarray, weights: list[Array]) -> None:
        self.costs[steps[0] : steps[-1] + 1, live] = costs
        low, high = np.searchsorted(self.steps, [steps[0], steps[-1] + 1])
        if high > low:
            kept = [weights[step - steps[0]] for step in self.steps[low:high]]
            self.path[low:high, live] = to_host(np.stack(kept))

    def trace(self, optimizer: str, outcome: Outcome, trajectory: int, end: int, weights: np.ndarray) -> Trace:
        """Up to the step `end`, which had these weights."""
        kept = np.arange(np.searchsorted(self.steps, end))
        if len(kept) >= PATH_POINTS:
            kept = np.r_[:50, np.linspace(50, kept[-1], PATH_POINTS - 51).astype(int)]
        path = np.concatenate([self.path[kept, trajectory], weights[None]])
        costs = self.costs[: end + 1, trajectory].copy()
        return Trace(optimizer, outcome, costs, np.append(self.steps[kept], end), path)
