"""Typed rows as the core takes them."""

import numpy as np
import pandas as pd

from gradsweep.core.design.dataset import Dataset
from gradsweep.core.design.dense import Dense
from gradsweep.core.device import Array
from gradsweep.portable.preparation import Preparation


def dataset(preparation: Preparation, typed: pd.DataFrame, y: np.ndarray, x: Array = None) -> Dataset:
    """y stays in the target's own units. `x` is the rows' matrix, where that is at hand."""
    target, design = preparation.target, Dense(preparation.matrix(typed) if x is None else x)
    return Dataset(design, y, target.row_weights(typed), target.offset(typed), typed.index.to_numpy())
