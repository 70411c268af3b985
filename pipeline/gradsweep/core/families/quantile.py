"""The value that a given share of the rows stays below."""

from dataclasses import dataclass

import numpy as np

from gradsweep.core.design.dataset import Rows
from gradsweep.core.device import Array
from gradsweep.core.families.base import Family


@dataclass(frozen=True)
class Quantile(Family):
    quantile: float
    title = "quantile"
    is_smooth = False
    baseline_name = "quantile"
    metrics = ("pinball_loss", "coverage")

    @staticmethod
    def formula(z: Array, y: Array, tau: float) -> tuple[Array, ...]:
        """The pinball loss: τ for each unit that z is too low, and 1 − τ for each that it is too high."""
        slope = 1.0 * (z > y) - tau
        return slope * (z - y), slope, 0.0

    def intercept_only(self, rows: Rows) -> np.ndarray:
        return np.array([rows.quantile(self.quantile)])

    def typical_curvature(self, baseline_cost: float) -> float:
        """Over many rows the corners add up to the density of the errors at 0, which is of about this size."""
        return 2 * self.quantile * (1 - self.quantile) / (baseline_cost or 1.0)

    def smoothed(self, width: float) -> Family:
        return SmoothedQuantile(self.quantile, width)


@dataclass(frozen=True)
class SmoothedQuantile(Family):
    quantile: float
    width: float
    title = "smoothed quantile"

    @staticmethod
    def formula(z: Array, y: Array, tau: float, width: float) -> tuple[Array, ...]:
        """The pinball loss is (½ − τ)·r + ½|r| for an error r. Here √(r² + width²) stands for |r|."""
        error = z - y
        size = np.sqrt(error * error + width * width)
        inverse = 1 / size
        sharpness = width * inverse
        return (0.5 - tau) * error + 0.5 * size, 0.5 - tau + 0.5 * error * inverse, 0.5 * inverse * sharpness**2
