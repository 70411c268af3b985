"""Which of a category's levels get a weight, and what stands for the others."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from gradsweep.features.treatment import CONSTANT, Treatment, set_aside
from gradsweep.portable.column import Column
from gradsweep.settings import Encode

FEW_LEVELS = 30  # a category with no more than this keeps its rare levels
SURE_LEVELS = 100  # well-filled levels that a category keeps, however large the table
MATRIX_CELLS = 4 * 10**8  # further levels are kept while rows × features stays below this


def counted(values: pd.Series, weights: np.ndarray | None) -> pd.Series:
    """The rows of each level that has any, commonest first. Weights that average below 1 are scaled up to that."""
    each = None if weights is None else weights / min(1.0, weights.mean())
    keys = values.cat.categories
    counts = pd.Series(np.bincount(values.cat.codes, each, len(keys)).round(9), keys).sort_values(
        ascending=False, kind="stable"
    )
    return counts[counts > 0]


def kept_counts(counts: Mapping[str, pd.Series], options: Encode, room: int, rows: int) -> dict[str, int]:
    """How many of its commonest levels each category keeps. With `auto`, the fullest get the `room` for features."""
    filled = {name: _well_filled(each, options.min_count) for name, each in counts.items()}
    if not isinstance(options.max_levels, str):
        return {name: min(len(each), options.max_levels) for name, each in filled.items()}
    kept = {name: min(len(each), SURE_LEVELS) for name, each in filled.items()}
    spare = min(room, MATRIX_CELLS // rows) - sum(kept.values()) if options.degree == 1 else 0
    further = [(count, name) for name, each in filled.items() for count in each[SURE_LEVELS:].tolist()]
    for _, name in sorted(further, key=lambda level: -level[0])[: max(0, spare)]:
        kept[name] += 1
    return kept


def learn(column: Column, counts: pd.Series, keep: int, lines: int) -> tuple[Column | None, Treatment]:
    """The commonest level is the reference. A gap is a level like any other.

    A level that was never seen counts as rare or, where none is rare, as the training rows' average.
    The training rows take that many `lines`, whatever their weights.
    """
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


def _well_filled(counts: pd.Series, least: int) -> np.ndarray:
    is_scattered = len(counts) > FEW_LEVELS or len(counts) > max(5, counts.sum() / 2)
    return counts[counts >= (least if is_scattered else 1)].to_numpy()
