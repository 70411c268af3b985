"""Quantiles in which a row of weight n counts as n rows."""

import numpy as np


def quantile(values: np.ndarray, share: float, weights: np.ndarray | None = None) -> float:
    """The value with that share of the weight below it. Where that falls between two values, it is their mean."""
    if weights is None:
        place = min(int(share * len(values)), len(values) - 1)
        parted = np.partition(values, place)  # several times faster than np.quantile
        return float((parted[:place].max() + parted[place]) / 2 if 0 < place == share * len(values) else parted[place])
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    ends = np.searchsorted(below, share * below[-1] * np.array([1 - 1e-12, 1 + 1e-12]))
    return float(values[order[np.minimum(ends, len(order) - 1)]].mean())
