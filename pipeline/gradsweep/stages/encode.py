"""Stage 2: give each column its type, choose the model, and turn categories into codes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gradsweep.errors import InputError
from gradsweep.portable import cells
from gradsweep.portable.preparation import Column
from gradsweep.settings import Data, spell
from gradsweep.stages import totals
from gradsweep.stages.column_types import Evidence, explain, resolve
from gradsweep.stages.load import Table

MAX_CLASSES = 100
NEGATIVE_WORDS = ("no", "not", "non", "false", "negative", "none", "normal", "否")


@dataclass(frozen=True)
class Encoded:
    typed: pd.DataFrame  # the rows that have a target, indexed by line number
    y: np.ndarray  # numbers, or class codes
    columns: list[Column]  # with every level of each category
    target: Column
    header: list[str]
    missing: list[str]
    dropped: list[str]  # by data.drop: no features, but a split may go by them
    numeric: list[str]  # by data.numeric: never taken for identifiers
    set_aside: dict[str, str]  # column → why
    digest: str
    notes: list[str]


def encode(table: Table, data: Data, model: str) -> Encoded:
    raw, missing, notes = table.cells, list(data.missing), list(table.notes)
    header = list(raw)
    dropped, categorical, numeric = (
        [resolve(name, header, f"data.{key}") for name in getattr(data, key)]
        for key in ("drop", "categorical", "numeric")
    )
    ordinal = {resolve(_position(name), header, "data.ordinal"): levels for name, levels in data.ordinal}
    candidates = [name for name in header if name not in dropped] or header
    target_name = candidates[-1] if data.target is None else resolve(data.target, header, "data.target")
    if target_name in dropped:
        raise InputError(f"The target {target_name!r} is also in data.drop.")
    if data.check_totals:
        totals.check_labels(raw)

    evidence = Evidence(raw, table.separator, data)

    def column_of(name: str) -> Column:
        if name in ordinal:
            return Column(name, "ordinal", levels={cells.key(level): level for level in ordinal[name]})
        if name in categorical:
            return Column(name, "category")
        return Column(name, "number", evidence.decimal(name)) if name in numeric else evidence.column(name)

    columns, values, set_aside = {}, {}, {}
    for name in header:
        try:
            column = column_of(name)
            if evidence.is_ambiguous_date(column):
                set_aside[name] = "dates that could be day-first or month-first; set data.day_first to use them"
            else:
                columns[name], values[name] = column, _read(column, raw[name], data, name == target_name)
        except InputError:
            if name not in dropped:
                raise
            columns[name], values[name] = Column(name, "category"), cells.categories(raw[name], missing)
    if data.check_totals:
        totals.check_sums({name: values[name] for name, c in columns.items() if c.kind == "number"}, raw.index)

    if target_name in set_aside or columns[target_name].kind == "date":
        raise InputError(f"The target {target_name!r} holds dates. Choose another with data.target.")
    target, y = _target(columns.pop(target_name), values.pop(target_name), raw, evidence, model)
    for name, column in columns.items():
        if column.kind == "category":
            columns[name] = replace(column, levels=_labels(raw[name], values[name]))
    known = ~np.isnan(y)
    typed = pd.DataFrame(values, raw.index, copy=False)
    if not known.all():
        first, count = raw.index[known.argmin()], int((~known).sum())
        notes.append(f"Left out {count:,} row{'s' * (count > 1)} with no target, from line {first}.")
        typed, y = typed[known], y[known]
    y = y.astype(np.int64) if target.levels else y
    return Encoded(
        typed, y, list(columns.values()), target, header, missing, dropped, numeric, set_aside, table.digest, notes
    )


def _position(name: str) -> str | int:
    return int(name) if name.isdecimal() else name


def _read(column: Column, raw: pd.Series, data: Data, is_target: bool) -> Any:
    try:
        return column.read(raw, list(data.missing))
    except cells.UnreadableCell as error:
        as_gap = spell("data.missing", [*data.missing, error.cell.strip()])
        hint = f'Mend it, or if it means "missing", set {as_gap}.'
        if column.kind != "ordinal":
            as_category = spell("data.categorical", [*data.categorical, column.name])
            hint += f" If the column holds {'classes' if is_target else 'categories'}, set {as_category}."
        raise explain(error, f"{hint} To leave the row out, set 'data.skip_lines=[{error.row}]'.") from None


def _labels(raw: pd.Series, keys: pd.Categorical) -> dict[str, str]:
    """Each key that occurs, with its commonest spelling."""
    codes, spellings = pd.factorize(raw, use_na_sentinel=False)
    key_of = np.empty(len(spellings), int)
    key_of[codes] = keys.codes
    order = np.argsort(np.bincount(codes), kind="stable")  # the commonest comes last, and so stays
    found = dict(zip(keys.categories[key_of[order]].tolist(), spellings[order].tolist(), strict=True))
    return {key: _label(key, found[key]) for key in sorted(found)}


def _label(key: str, spelling: object) -> str:
    text = " ".join(str(spelling).split())
    return "(missing)" if not key else key if text == f"{key}.0" else text


def _target(
    column: Column, values: Any, raw: pd.DataFrame, evidence: Evidence, model: str
) -> tuple[Column, np.ndarray]:
    """The target's column, and its numbers or class codes with NaN for gaps."""
    name, data = column.name, evidence.data
    if column.kind == "category":
        labels = _labels(raw[name], values)
        for gap in ["", *_gap_labels(values, raw, evidence)]:
            labels.pop(gap, None)
        if model == "linear" and labels:
            raise InputError(f"model=linear needs numbers, but the target {name!r} holds classes. Use model=auto.")
    else:
        distinct = np.unique(values[~np.isnan(values)])
        if len(distinct) > 1 and (model == "linear" or (model == "auto" and len(distinct) > 2 and not column.levels)):
            if data.positive is not None:
                raise InputError(f"data.positive needs two classes, but the target {name!r} holds numbers.")
            return Column(name, "number", column.decimal), values
        if column.kind == "ordinal":
            labels = {key: label for i, (key, label) in enumerate(column.levels.items()) if i in distinct}
            values = cells.categories(raw[name], data.missing)
        else:
            labels = {key: key for key in map(cells.key, distinct[: MAX_CLASSES + 1].tolist())}
            values = cells.categories(pd.Series(values))

    if len(labels) < 2:
        found = f"the single value {next(iter(labels.values()))!r}" if labels else "no values"
        raise InputError(f"The target {name!r} has {found}, so there is nothing to learn. Check data.target.")
    if len(labels) > MAX_CLASSES or (len(labels) > 10 and len(labels) * 2 > len(raw)):
        raise InputError(
            f"The target {name!r} has too many different values to be classes (the limit is {MAX_CLASSES}, and half "
            f"the rows), such as {', '.join(map(repr, list(labels.values())[:3]))}. Check data.target and model."
        )
    order = _class_order(labels, data.positive, name)
    codes = pd.Index(order).get_indexer(values.categories)[values.codes]
    target = Column(name, "category", column.decimal, levels={key: labels[key] for key in order})
    return target, np.where(codes < 0, np.nan, codes)


def _gap_labels(keys: pd.Categorical, raw: pd.DataFrame, evidence: Evidence) -> list[str]:
    """`NA` is no class if the table uses it for gaps among numbers, or it is the rarest label and under 5%."""
    counts = pd.Series(keys).value_counts().drop("")
    gaps = []
    for word in set(counts.index) & set(cells.GAP_WORDS) - {"none"}:
        in_numbers = any((raw[name].astype("str").str.strip().str.lower() == word).any() for name in evidence.marks)
        if len(counts) > 2 and (in_numbers or counts.min() == counts[word] < 0.05 * len(keys)):
            gaps.append(word)
    return gaps


def _class_order(labels: dict[str, str], positive: str | None, name: str) -> list[str]:
    """Sorted, with the positive class second of two."""
    order = list(labels)
    if positive is None:
        return order[::-1] if len(order) == 2 and order[1].replace("_", " ").split()[0] in NEGATIVE_WORDS else order
    if len(order) != 2 or cells.key(positive) not in order:
        raise InputError(
            f"data.positive must be one of two classes, but it is {positive!r} and "
            f"the classes of {name!r} are {', '.join(map(repr, labels.values()))}."
        )
    return sorted(order, key=lambda key: key == cells.key(positive))
