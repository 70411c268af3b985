"""How large a model may be."""

import psutil

from gradsweep.core.design.base import MAX_SQUARE
from gradsweep.errors import InputError
from gradsweep.portable.column import Kind
from gradsweep.portable.preparation import Preparation
from gradsweep.settings import MAX_LEVELS

MAX_FEATURES = 2_000_000
WEIGHT_BYTES = 400  # that training holds for each weight


def check_levels(kept: dict[str, int]) -> None:
    """Before any work is done on that many levels of each category."""
    remedy = "Raise encode.min_count, set encode.max_levels, or leave columns out with data.drop."
    for name, levels in kept.items():
        if levels > MAX_LEVELS:
            raise InputError(f"{name!r} has {levels:,} levels, and the limit is {MAX_LEVELS:,}. {remedy}")
    check_features(sum(kept.values()) - len(kept), remedy)


def check_features(features: int, remedy: str = "Leave some out.") -> None:
    if features > MAX_FEATURES:
        raise InputError(f"That makes {features:,} features, and the limit is {MAX_FEATURES:,}. {remedy}")


def check_products(features: int) -> None:
    if features > MAX_SQUARE:
        raise InputError(
            f"That makes more than the limit of {MAX_SQUARE:,} features for encode.degree above 1. "
            "Lower encode.degree or encode.max_levels, or leave columns out with data.drop."
        )


def check_memory(preparation: Preparation, rows: int, fold_rows: int) -> None:
    """Only products need the folds' rows written out."""
    features, classes = preparation.size, len(preparation.target.classes)
    cells = sum(1 if column.kind == Kind.CATEGORY else column.size for column in preparation.columns)
    table = 2 * 8 * (rows + fold_rows) * features if preparation.products else 8 * rows * cells
    table *= 1 if preparation.has_categories or preparation.products else 2  # plain numbers are laid out in tiles too
    needed, free = table + WEIGHT_BYTES * features * (classes if classes > 2 else 1), psutil.virtual_memory().available
    if needed > free:
        raise InputError(
            f"{rows:,} rows of {features:,} features need {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free. "
            "Use fewer features, or a folder of Parquet files with engine=ray."
        )
