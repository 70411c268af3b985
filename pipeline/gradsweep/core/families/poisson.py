"""Counts."""

import numpy as np

from gradsweep.core.device import Array
from gradsweep.core.elementary import exp
from gradsweep.core.families.log_link import LogLink


class Poisson(LogLink):
    title = "Poisson"
    variance_power = 1.0
    dispersion = 1.0

    @staticmethod
    def formula(z: Array, y: Array) -> tuple[Array, ...]:
        """μ − y·log μ."""
        mean = exp(z)
        return mean - y * z, mean - y, mean

    def constant(self, y: Array) -> Array:
        return y * (np.log(np.maximum(y, 1e-300)) - 1)
