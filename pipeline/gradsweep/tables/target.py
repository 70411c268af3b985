"""The target: numbers, or classes and their order."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gradsweep.errors import InputError
from gradsweep.portable import cells
from gradsweep.portable.column import Column, Kind
from gradsweep.settings import Data

MAX_CLASSES = 100
NEGATIVE_WORDS = ("no", "not", "non", "false", "negative", "none", "normal", "否")


def read_target(
    column: Column, values: Any, numbers: pd.DataFrame, data: Data, model: str, wants_numbers: bool
) -> tuple[Column, np.ndarray]:
    """The target's column, and its numbers or class codes with NaN for gaps. `numbers` holds such columns' cells."""
    name = column.name
    if column.kind == Kind.CATEGORY:
        gaps = ["", *_gap_labels(values, numbers)]
        labels = {key: label for key, label in column.levels.items() if key not in gaps}
        if wants_numbers and labels:
            raise InputError(f"model={model} needs numbers, but the target {name!r} holds classes. Use model=auto.")
    else:
        distinct = np.unique(values[~np.isnan(values)])
        if len(distinct) > 1 and (wants_numbers or (model == "auto" and len(distinct) > 2 and not column.levels)):
            if data.positive is not None:
                raise InputError(f"data.positive needs two classes, but the target {name!r} holds numbers.")
            return replace(column, kind=Kind.NUMBER, levels={}), values
        if column.kind == Kind.ORDINAL:
            labels = {key: label for i, (key, label) in enumerate(column.levels.items()) if i in distinct}
            values = pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), list(column.levels))
        else:
            labels = {key: key for key in map(cells.key, distinct[: MAX_CLASSES + 1].tolist())}
            values = cells.categories(pd.Series(values))

    if len(labels) < 2:
        found = f"the single value {next(iter(labels.values()))!r}" if labels else "no values"
        raise InputError(f"The target {name!r} has {found}, so there is nothing to learn. Check data.target.")
    if len(labels) > MAX_CLASSES or (len(labels) > 10 and len(labels) * 2 > len(values)):
        raise InputError(
            f"The target {name!r} has too many different values to be classes (the limit is {MAX_CLASSES}, and half "
            f"the rows), such as {', '.join(map(repr, list(labels.values())[:3]))}. Check data.target and model."
        )
    order = _class_order(labels, data.positive, column)
    codes = np.append(pd.Index(order).get_indexer(values.categories), -1)[values.codes]
    target = Column(
        name, Kind.CATEGORY, column.decimal, levels={key: labels[key] for key in order}, verbatim=column.verbatim
    )
    return target, np.where(codes < 0, np.nan, codes)


def _gap_labels(keys: pd.Categorical, numbers: pd.DataFrame) -> list[str]:
    """`NA` is no class if the table uses it for gaps among numbers, or it is the rarest label and under 5%."""
    counts = pd.Series(keys).value_counts().drop("")
    gaps, spelt = [], numbers.select_dtypes(exclude="number").astype("str")
    for word in set(counts.index) & {*cells.GAP_WORDS, "null"} - {"none"}:
        in_numbers = any((text.str.strip().str.lower() == word).any() for _, text in spelt.items())
        if len(counts) > 2 and (in_numbers or counts.min() == counts[word] < 0.05 * len(keys)):
            gaps.append(word)
    return gaps


def _class_order(labels: dict[str, str], positive: str | None, column: Column) -> list[str]:
    """Sorted, with the positive class second of two."""
    order = list(labels)
    if positive is None:
        is_negative_last = len(order) == 2 and order[1].lower().replace("_", " ").split()[0] in NEGATIVE_WORDS
        return order[::-1] if is_negative_last else order
    wanted = cells.key(positive, column.verbatim)
    if len(order) != 2 or wanted not in order:
        raise InputError(
            f"data.positive must be one of two classes, but it is {positive!r} and "
            f"the classes of {column.name!r} are {', '.join(map(repr, labels.values()))}."
        )
    return sorted(order, key=lambda key: key == wanted)
