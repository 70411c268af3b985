"""Least squares that outliers can't pull far."""

from dataclasses import dataclass

import numpy as np

from gradsweep.core.design.dataset import Rows
from gradsweep.core.device import Array
from gradsweep.core.families.base import Family


@dataclass(frozen=True)
class Huber(Family):
    delta: float
    title = "Huber"
    curvature_bound = 1.0
    has_units = True
    baseline_name = "median"
    metrics = ("huber_loss",)

    @staticmethod
    def formula(z: Array, y: Array, delta: float) -> tuple[Array, ...]:
        """½(z − y)² for errors up to δ, and straight beyond."""
        error = z - y
        slope = np.minimum(np.maximum(error, -delta), delta)
        return slope * (error - 0.5 * slope), slope, 1.0 * (np.abs(error) <= delta)

    def intercept_only(self, rows: Rows) -> np.ndarray:
        return np.array([rows.quantile(0.5)])
