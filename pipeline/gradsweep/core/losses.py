"""The classification losses, point by point. Least squares needs none: see `factor`."""

import numpy as np

from gradsweep.core.device import Array


def logistic(margin: Array, decay: Array) -> tuple[Array, Array, Array]:
    """log(1 + e^−margin) = excess + log(total), and its slope, given decay = e^−|margin|.

    The margin is the logit, negated for class 0. Callers take the exp and the log, each in its fastest way.
    It runs on arrays, and compiles for scalars under Numba and CuPy, so it has no branch.
    """
    total = np.float32(1) + decay  # a plain 1 would widen float32 in compiled code
    excess = np.maximum(-margin, np.float32(0))
    slope = -np.maximum(decay, margin < 0) / total
    return excess, total, slope


def logistic_loss(margin: Array) -> tuple[Array, Array]:
    """The loss and its slope."""
    excess, total, slope = logistic(margin, np.exp(-np.abs(margin)))
    return excess + np.log(total), slope


def softmax_loss(logits: Array, truth: Array) -> tuple[Array, Array]:
    """log Σ e^z − z[class], and its slope. Logits are (runs, classes, rows); truth is one-hot."""
    shifted = logits - logits.max(axis=1, keepdims=True)
    odds = np.exp(shifted)
    total = odds.sum(axis=1, keepdims=True)
    return np.log(total[:, 0]) - (shifted * truth).sum(axis=1), odds / total - truth
