"""The estimators' features from a DataFrame with text, categories or gaps. Dtypes decide, and nothing is scaled."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gradsweep.core.design.base import Design
from gradsweep.core.design.order import quantile
from gradsweep.errors import InputError
from gradsweep.features import levels
from gradsweep.features.datasets import design_of
from gradsweep.features.limits import check_levels
from gradsweep.portable.column import Column, Kind
from gradsweep.portable.preparation import Preparation, Target
from gradsweep.settings import Encode
from gradsweep.tables.encoded import Chosen
from gradsweep.tables.frames import unique

NUMBERS = (
    "integer",
    "floating",
    "mixed-integer-float",
    "decimal",
    "boolean",
)  # as pandas describes a column of objects


def needs_preparing(x: object) -> bool:
    if not isinstance(x, pd.DataFrame) or x.empty:
        return False
    return not all(map(pd.api.types.is_numeric_dtype, set(x.dtypes))) or bool(x.isna().to_numpy().any())


def learn(frame: pd.DataFrame, weights: np.ndarray | None, min_count: int) -> tuple[Preparation, Design]:
    """Every level that is not rare has a weight, so that a penalty treats them all alike."""
    frame = frame.set_axis(unique(list(map(str, frame.columns))), axis=1)
    bare = [_bare(name, frame[name]) for name in frame]
    typed = pd.DataFrame({column.name: column.read(frame[column.name], ()) for column in bare}, copy=False)
    counts = {c.name: levels.counted(typed[c.name], weights) for c in bare if c.kind == Kind.CATEGORY}
    kept = {name: levels.kept_count(each, Encode(min_count=min_count)) for name, each in counts.items()}
    check_levels(kept)
    columns = [
        _with_levels(c, counts[c.name].rows, kept[c.name])
        if c.name in counts
        else _with_fill(c, typed[c.name], weights)
        for c in bare
    ]
    size = sum(column.size for column in columns)
    target = Target(Column("", Kind.NUMBER))
    preparation = Preparation(target, columns, list(frame), [], [], [], centres=[0.0] * size, scales=[1.0] * size)
    return preparation, design_of(preparation, Chosen.all(typed))


def prepared(preparation: Preparation, frame: pd.DataFrame) -> Design:
    return design_of(preparation, Chosen.all(preparation.read(frame.set_axis(preparation.header, axis=1))))


def _bare(name: str, values: pd.Series) -> Column:
    if values.dtype.kind in "mMc":
        raise InputError(f"Column {name!r} holds {values.dtype}. Turn it into numbers, or use grid_sweep for dates.")
    if pd.api.types.is_numeric_dtype(values) or pd.api.types.infer_dtype(values) in NUMBERS:
        return Column(name, Kind.NUMBER)
    return Column(name, Kind.CATEGORY, verbatim=True, has_reference=False)


def _with_levels(column: Column, counts: pd.Series, keep: int) -> Column:
    kept, has_pool = counts.iloc[:keep].sort_index(), keep < len(counts)
    unseen = [0.0] * keep + [1.0] if has_pool else (kept / kept.sum()).tolist()
    labels = {key: key or "(missing)" for key in kept.index.tolist()}
    return replace(column, levels=labels, has_pool=has_pool, unseen=unseen)


def _with_fill(column: Column, values: pd.Series, weights: np.ndarray | None) -> Column:
    known = values.notna().to_numpy() & (True if weights is None else weights > 0)
    if not known.any():
        return column
    return replace(column, fill=quantile(values.to_numpy()[known], 0.5, None if weights is None else weights[known]))
