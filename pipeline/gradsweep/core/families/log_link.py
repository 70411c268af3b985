"""What the models of counts and amounts share: they predict μ = e^z, and their loss is half the deviance."""

import numpy as np

from gradsweep.core.design.dataset import Rows
from gradsweep.core.device import Array
from gradsweep.core.families.base import Family


class LogLink(Family):
    link = "log"
    has_likelihood = True
    targets = "numbers from 0 up"
    metrics = ("deviance", "deviance_explained")

    @property
    def variance_power(self) -> float:
        """p, where the variance is in proportion to μ^p."""
        raise NotImplementedError

    def takes(self, y: np.ndarray) -> np.ndarray:
        return y >= 0

    def mean(self, z: Array) -> Array:
        return np.exp(z)

    def intercept_only(self, rows: Rows) -> np.ndarray:
        """e^b = Σ y·exposure^(1−p) / Σ exposure^(2−p)."""
        p = self.variance_power
        observed = rows.mean(lambda part: part.y * np.exp((1 - p) * part.shifted(0.0)))
        expected = rows.mean(lambda part: np.exp((2 - p) * part.shifted(0.0)))
        return np.log([observed / expected])

    def emphasis(self, z: np.ndarray, y: np.ndarray) -> np.ndarray | None:
        """The expected curvature μ^(2−p), with μ halfway from the baseline's to y."""
        return None if self.variance_power == 2 else ((np.exp(z) + y) / 2) ** (2 - self.variance_power)
