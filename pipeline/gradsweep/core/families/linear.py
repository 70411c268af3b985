"""Least squares."""

from gradsweep.core.device import Array
from gradsweep.core.families.base import Family


class Linear(Family):
    title = "linear"
    curvature_bound = 1.0
    is_quadratic = True
    has_likelihood = True

    @staticmethod
    def formula(z: Array, y: Array) -> tuple[Array, ...]:
        """½(z − y)²."""
        error = z - y
        return 0.5 * error * error, error, 1.0
