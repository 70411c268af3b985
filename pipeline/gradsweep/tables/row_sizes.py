"""The columns that say how much a row stands for: its weight and its exposure."""

import numpy as np
import pandas as pd

from gradsweep.errors import InputError
from gradsweep.portable.preparation import Target


def counting_rows(typed: pd.DataFrame, y: np.ndarray, target: Target) -> np.ndarray:
    """Which rows have a target and some weight and exposure. A weight or exposure that can't be one is refused."""
    counts = ~np.isnan(y)
    for key, column in (("data.weight", target.weight), ("data.exposure", target.exposure)):
        if column is None:
            continue
        values = typed[column.name].to_numpy()
        _refuse(typed, column.name, counts & ~(values >= 0), f"{key} needs a number from 0 up in every row")
        if key == "data.exposure":
            _refuse(typed, column.name, counts & (values == 0) & (y != 0), "a target that isn't 0 needs some exposure")
        counts &= values > 0
    return counts


def _refuse(typed: pd.DataFrame, name: str, is_wrong: np.ndarray, rule: str) -> None:
    if is_wrong.any():
        line, value = typed.index[is_wrong.argmax()], typed[name].iloc[is_wrong.argmax()]
        holds = "is empty" if np.isnan(value) else f"holds {value:g}"
        raise InputError(
            f"Line {line}, column {name!r} {holds}, but {rule}. "
            f"Mend it, or leave the row out with 'data.skip_lines=[{line}]'."
        )
