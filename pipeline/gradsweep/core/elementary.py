"""The exp and log of a family's formula. Each backend compiles them to a form that has no branch."""

import numpy as np

from gradsweep.core.device import Array

DECAY_FLOOR = -60.0  # which keeps slow subnormal numbers out of BLAS


def exp(x: Array) -> Array:
    return np.exp(x)


def decay(x: Array) -> Array:
    """e^x for x ≤ 0, and flat below the floor."""
    return np.exp(np.maximum(DECAY_FLOOR, x))


def log(x: Array) -> Array:
    """For x above 0."""
    return np.log(x)


def exp2_terms(precision: str) -> list[float]:
    """A polynomial that gives 2^f for |f| ≤ ½ to about this precision, from its highest power down."""
    fit = np.polynomial.Chebyshev.interpolate(np.exp2, 6 if precision == "float32" else 11, [-0.5, 0.5])
    return fit.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist()
