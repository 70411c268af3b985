"""Amounts whose spread grows in proportion to their size."""

import numpy as np

from gradsweep.core.device import Array
from gradsweep.core.elementary import exp
from gradsweep.core.families.log_link import LogLink


class Gamma(LogLink):
    title = "gamma"
    variance_power = 2.0
    targets = "numbers above 0"

    @staticmethod
    def formula(z: Array, y: Array) -> tuple[Array, ...]:
        """y/μ + log μ."""
        ratio = y * exp(-z)
        return ratio + z, 1 - ratio, ratio

    def constant(self, y: Array) -> Array:
        return -1 - np.log(y)

    def takes(self, y: np.ndarray) -> np.ndarray:
        return y > 0
