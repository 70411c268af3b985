"""Some of many things, to show."""

import numpy as np


def evenly(count: int, most: int) -> np.ndarray:
    """Evenly spread positions, with the first and the last."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).astype(int))
