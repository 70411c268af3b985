"""The arithmetic that the CPU's and the GPU's kernels share. Least squares needs none: see `factor`."""

import numpy as np

from gradsweep.core.device import Array


def logistic(margin: Array, decay: Array) -> tuple[Array, Array, Array]:
    """log(1 + e^−margin) = excess + log(total), and its slope, given decay = e^−|margin|.

    The margin is the logit, negated for class 0. Callers take the exp and the log, each in its fastest way.
    Numba compiles it, and `cuda.trace` turns it into C, so it has no branch.
    """
    total = np.float32(1) + decay  # a plain 1 would widen float32 in compiled code
    excess = np.maximum(-margin, np.float32(0))
    slope = -np.maximum(decay, margin < 0) / total
    return excess, total, slope


def exp2_terms(precision: str) -> list[float]:
    """A polynomial that gives 2^f for |f| ≤ ½ to about this precision, from its highest power down."""
    fit = np.polynomial.Chebyshev.interpolate(np.exp2, 6 if precision == "float32" else 11, [-0.5, 0.5])
    return fit.convert(kind=np.polynomial.Polynomial).coef[::-1].tolist()
