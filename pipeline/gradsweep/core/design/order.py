"""Quantiles in which a row of weight n counts as n rows."""

import numpy as np


def quantile(values: np.ndarray, share: float, weights: np.ndarray | None = None) -> float:
    """The value with that share of the weight below it. Where that falls between two values, it is their mean."""
    if weights is None:
        return float(np.quantile(values, share, method="averaged_inverted_cdf"))
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    ends = np.searchsorted(below, share * below[-1] * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(values[order[np.minimum(ends, len(order) - 1)]].mean())
