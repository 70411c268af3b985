"""Typed rows as the core takes them."""

from collections.abc import Sequence

import numpy as np

from gradsweep.core.design.base import Design
from gradsweep.core.design.coded import NARROW
from gradsweep.core.design.dataset import Dataset
from gradsweep.core.design.dense import Dense
from gradsweep.features.designs import Stored
from gradsweep.portable.preparation import Preparation
from gradsweep.tables.encoded import Chosen

SMALL = 2**19  # cells of a matrix that is written out in less time than sparse matrices take to import

Fold = tuple[Preparation, dict[str, np.ndarray]]  # with the positions of each part among the training rows


def dataset(preparation: Preparation, typed: Chosen, y: np.ndarray, design: Design | None = None) -> Dataset:
    """y stays in the target's own units."""
    target, design = preparation.target, design or design_of(preparation, typed)
    return Dataset(design, y, target.row_weights(typed), target.offset(typed), typed.index.to_numpy())


def design_of(preparation: Preparation, typed: Chosen) -> Design:
    if is_written_out(preparation, len(typed.table)) or not preparation.has_categories:
        return Dense(preparation.matrix(typed))
    design = Stored(typed, [preparation]).design(preparation)
    assert design is not None
    return design


def with_folds(
    preparation: Preparation, train: Chosen, y: np.ndarray, folds: Sequence[Fold]
) -> tuple[Dataset, list[dict[str, Dataset]]]:
    """The training rows, and each fold's parts, which read the same numbers and codes wherever they can."""
    can_share = (
        folds and not is_written_out(preparation, len(train.table)) and not any(each.products for each, _ in folds)
    )
    stored = Stored(train, [preparation, *(each for each, _ in folds)]) if can_share else None

    def part(own: Preparation, name: str, rows: np.ndarray) -> Dataset:
        return dataset(own, train.take(rows), y[rows], stored.design(own, rows, name == "train") if stored else None)

    design: Design | None = None
    if stored:
        design = stored.design(preparation, None, True) if preparation.has_categories else Dense(stored.numbers)
    parts = [{name: part(own, name, rows) for name, rows in positions.items()} for own, positions in folds]
    return dataset(preparation, train, y, design), parts


def is_written_out(preparation: Preparation, rows: int) -> bool:
    """Whether a table of that many rows has a number for every feature, categories included."""
    return bool(preparation.products) or (preparation.size <= NARROW and rows * preparation.size <= SMALL)
