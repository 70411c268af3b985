"""Quantiles in which a row of weight n counts as n rows."""

import numpy as np


def quantile(values: np.ndarray, share: float, weights: np.ndarray | None = None) -> float:
    """The value with that share of the weight below it. Where that falls between two values, it is their mean."""
    if weights is None:
        place = min(int(share * len(values)), len(values) - 1)
        ordered = np.sort(values)  # faster than np.quantile, and than np.partition where many are equal
        return float(ordered[place - 1 : place + 1].mean() if 0 < place == share * len(values) else ordered[place])
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    ends = np.searchsorted(below, share * below[-1] * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(values[order[np.minimum(ends, len(order) - 1)]].mean())
