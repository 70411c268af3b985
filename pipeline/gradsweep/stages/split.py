"""Stage 3: pick the training, validation and test rows."""

import math
from dataclasses import dataclass

import numpy as np

from gradsweep.errors import InputError
from gradsweep.settings import Split
from gradsweep.stages import strata
from gradsweep.tables.encoded import Encoded
from gradsweep.tables.names import resolve


@dataclass(frozen=True)
class Selection:
    """Positions in the encoded table."""

    parts: dict[str, np.ndarray]  # train, and validation and test where they have rows
    folds: list[dict[str, np.ndarray]]  # train and validation
    group: str | None  # the column that the split kept together, which is then no feature


def split(encoded: Encoded, settings: Split) -> Selection:
    if settings.time is not None and settings.group is not None:
        raise InputError("Set split.time or split.group, not both.")
    key, wanted = ("split.group", settings.group) if settings.time is None else ("split.time", settings.time)
    name = None if wanted is None else resolve(wanted, encoded.header, key)
    units = None if name is None else _units(encoded, name, key)
    stratified = settings.stratify and bool(encoded.target.classes)

    def hold_out(rows: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
        if not share or len(rows) < 2:
            return rows, rows[:0]
        if units is None:
            return (
                _by_class(rows, encoded.y, share, settings.seed)
                if stratified
                else strata.shuffled(rows, share, settings.seed)
            )
        if settings.time is None:
            held = np.isin(units[rows], strata.shuffled(np.unique(units[rows]), share, settings.seed)[1])
        else:  # rows of one moment stay together
            held = units[rows] >= np.sort(units[rows])[-math.ceil(share * len(rows))]
        return rows[~held], rows[held]

    train, test = hold_out(np.arange(len(encoded.y)), settings.test_size)
    train, validation = hold_out(train, 0 if settings.folds else settings.validation_size)
    _check(encoded, train, "split.test_size=0 split.validation_size=0")
    folds = _folds(train, encoded, units, settings, stratified) if settings.folds else []
    for fold in folds:
        _check(encoded, fold["train"], "split.folds=0")
    parts = {"train": train, "validation": validation, "test": test}
    return Selection(
        {part: rows for part, rows in parts.items() if len(rows)},
        folds,
        name if key == "split.group" else None,
    )


def _units(encoded: Encoded, name: str, key: str) -> np.ndarray:
    """Each row's moment or group."""
    if name not in encoded.typed:
        raise InputError(f"{key} can't use {name!r}: it holds {encoded.set_aside.get(name, 'the target')}.")
    column = encoded.typed[name]
    is_category = column.dtype == "category"
    if is_category and key == "split.time":
        raise InputError(f"split.time needs dates or numbers, but {name!r} holds text.")
    gaps = column == "" if is_category else column.isna()
    if gaps.any():
        raise InputError(f"{key} needs a value in every row, but {name!r} has none on line {gaps.idxmax()}.")
    return (column.cat.codes if is_category else column).to_numpy()


def _by_class(rows: np.ndarray, y: np.ndarray, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    alone = np.bincount(y[rows])[y[rows]] == 1  # a class's only row stays in training
    pool = rows[~alone]
    held = math.ceil(share * len(pool))
    if min(held, len(pool) - held) < max(1, len(np.unique(y[pool]))):  # too few rows to have every class
        kept, out = strata.shuffled(pool, share, seed)
    else:
        kept, out = strata.stratified(pool, y[pool], share, seed)
    return np.concatenate([kept, rows[alone]]), out


def _folds(
    rows: np.ndarray, encoded: Encoded, units: np.ndarray | None, settings: Split, stratified: bool
) -> list[dict[str, np.ndarray]]:
    y, count = encoded.y[rows], settings.folds
    distinct, unit = (rows, np.arange(len(rows))) if units is None else np.unique(units[rows], return_inverse=True)
    by_class, by_time = stratified and units is None, settings.time is not None
    if count + by_time > (np.bincount(y).max() if by_class else len(distinct)):
        raise InputError(f"There are too few rows, groups or dates for split.folds={count}.")
    if by_time:  # each fold is trained on all that comes before it
        fold = count - 1 - (len(distinct) - 1 - unit) // (len(distinct) // (count + 1))
    elif by_class:
        fold = strata.stratified_folds(count, y, settings.seed)
    else:
        fold = strata.folds(count, len(distinct), settings.seed)[unit]
    return [{"train": rows[fold < k if by_time else fold != k], "validation": rows[fold == k]} for k in range(count)]


def _check(encoded: Encoded, train: np.ndarray, remedy: str) -> None:
    if len(train) < 2:
        raise InputError(
            f"Too few rows to split: of {len(encoded.y)}, {len(train)} would be left for training. Set {remedy}."
        )
    if classes := encoded.target.classes:
        counts = np.bincount(encoded.y[train], minlength=len(classes))
        if not counts.all():
            raise InputError(
                f"No training row has the class {classes[counts.argmin()]!r}. "
                f"Use a stratified split or another split.seed, or set {remedy}."
            )
