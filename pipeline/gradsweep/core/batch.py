"""Runs that train together, as arrays."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Progress = Callable[[float], object]  # is told the share of the step budget that is spent

STOPPING = ("budget", "tolerance")  # the fields that say only where a run ends


def unwatched(share: float) -> None:
    """Progress that nobody follows."""


class Batch(NamedTuple):
    """One entry for each run."""

    start: np.ndarray  # (runs, parameters)
    rate: np.ndarray  # NaN leaves it to the solver
    l1: np.ndarray
    l2: np.ndarray
    budget: np.ndarray  # of steps
    tolerance: np.ndarray  # 0 takes every step

    @property
    def runs(self) -> int:
        return len(self.start)

    def take(self, runs: np.ndarray) -> "Batch":
        return Batch(*(field[runs] for field in self))

    def twice(self, **second: np.ndarray) -> "Batch":
        """Each run, then each again with these fields changed."""
        return Batch(*map(np.concatenate, zip(self, self._replace(**second), strict=True)))

    def trajectories(self) -> tuple[np.ndarray, np.ndarray]:
        """Runs that differ only in where they end follow one trajectory. Its first run, and each run's trajectory."""
        keys = np.column_stack([field for name, field in self._asdict().items() if name not in STOPPING])
        firsts: dict[bytes, int] = {}
        return np.unique([firsts.setdefault(key.tobytes(), run) for run, key in enumerate(keys)], return_inverse=True)
