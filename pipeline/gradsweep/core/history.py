"""What is kept of a descent: every cost, and the weights at some of the steps."""

from typing import NamedTuple

import numpy as np

from gradsweep.core.device import Array, to_host
from gradsweep.core.outcome import Outcome

PATH_POINTS = 200
PATH_NUMBERS = 2**16  # in a path, unless its first and last weights alone are more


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


def path_steps(last: int, parameters: int) -> np.ndarray:
    """The steps whose weights are kept: each of the first 50, then one every 2%. A large model's are further apart."""
    points = PATH_NUMBERS // parameters
    growth = 1.02 if points >= PATH_POINTS else 10_000 ** (1 / max(1, points - 2))
    steps = [0]
    while steps[-1] < last and points > 2:
        steps.append(int(steps[-1] * growth) + 1)
    return np.array(steps)


def curve_steps(last: int) -> np.ndarray:
    """The steps whose costs are shown, which are those of a small model's path."""
    steps = path_steps(last, 1)
    steps = steps[steps < last]
    return np.append(steps[thinned(steps, PATH_POINTS - 1)], last)


def thinned(steps: np.ndarray, most: int) -> np.ndarray:
    """The places of that many of the steps: the first quarter of them in a row, and the rest spread up to the last."""
    if len(steps) <= most:
        return np.arange(len(steps))
    first = (most + 1) // 4  # with none, the spread starts at the first step
    return np.r_[:first, np.linspace(first, len(steps) - 1, most - first).astype(int)]


class History:
    """Of every trajectory in a batch."""

    def __init__(self, budget: int, trajectories: int, parameters: int) -> None:
        self.steps = path_steps(budget, parameters)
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
        kept = thinned(self.steps[: np.searchsorted(self.steps, end)], PATH_POINTS - 1)
        path = np.concatenate([self.path[kept, trajectory], weights[None]])
        costs = self.costs[: end + 1, trajectory].copy()
        return Trace(optimizer, outcome, costs, np.append(self.steps[kept], end), path)
