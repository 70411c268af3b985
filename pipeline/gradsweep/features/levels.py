"""Which of a category's levels get a weight, and what stands for the others."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from gradsweep.features.treatment import CONSTANT, Treatment, set_aside
from gradsweep.portable.column import Column
from gradsweep.settings import Encode

FEW_LEVELS = 30  # a category with no more than this keeps its rare levels
PRODUCT_LEVELS = 100  # that a category keeps where `encode.degree` multiplies them


class Counts(NamedTuple):
    rows: pd.Series  # of each level that has any, commonest first
    lines: int  # that they take in the table, whatever their weights

    def merge(self, other: "Counts") -> "Counts":
        rows = self.rows.add(other.rows, fill_value=0).sort_index().sort_values(ascending=False, kind="stable")
        return Counts(rows, self.lines + other.lines)


def counted(values: pd.Series, weights: np.ndarray | None) -> Counts:
    """Weights that average below 1 are scaled up to that."""
    each = None if weights is None else weights / min(1.0, weights.mean())
    keys = values.cat.categories
    counts = pd.Series(np.bincount(values.cat.codes, each, len(keys)).round(9), keys).sort_values(
        ascending=False, kind="stable"
    )
    return Counts(counts[counts > 0], len(values))


def kept_count(found: Counts, options: Encode) -> int:
    """How many of its commonest levels a category keeps."""
    counts = found.rows
    is_scattered = len(counts) > FEW_LEVELS or len(counts) > max(5, counts.sum() / 2)
    filled = int((counts >= (options.min_count if is_scattered else 1)).sum())
    if not isinstance(options.max_levels, str):
        return min(filled, options.max_levels)
    return filled if options.degree == 1 else min(filled, PRODUCT_LEVELS)


def learn(column: Column, found: Counts, keep: int) -> tuple[Column | None, Treatment]:
    """The commonest level is the reference. A gap is a level like any other.

    A level that was never seen counts as rare or, where none is rare, as the training rows' average.
    """
    counts, lines = found
    if len(counts) == 1:
        return None, CONSTANT
    rows, kept, rare = counts.sum(), counts.index[:keep].tolist(), len(counts) - keep
    is_unique = len(counts) > max(FEW_LEVELS, 0.95 * lines) and rows > lines  # which weights must not hide
    if not kept or is_unique or (rare > 0.5 * rows and counts.iloc[:keep].sum() < 0.1 * rows):
        return None, set_aside(f"an identifier or free text ({len(counts):,} different values)")
    reference, *others = kept[0], *sorted(kept[1:])
    levels = {key: column.levels[key] for key in [reference, *others]}
    unseen = [0.0] * len(others) + [1.0] if rare else (counts[others] / rows).tolist()
    what = f"{keep:,} {'level' if keep == 1 else 'levels'}, reference {levels[reference]}"
    if rare:
        what += f", {rare:,} rare ones pooled"
    return replace(column, levels=levels, has_pool=bool(rare), unseen=unseen), Treatment(what, True, not rare)
