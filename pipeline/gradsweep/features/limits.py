"""How large a matrix of features may be."""

import psutil

from gradsweep.errors import InputError

MAX_FEATURES = 5000


def check_size(features: int, rows: int) -> None:
    if features > MAX_FEATURES:
        raise InputError(
            f"That makes more than the limit of {MAX_FEATURES:,} features. "
            "Lower encode.degree or encode.max_levels, or leave columns out with data.drop."
        )
    needed, free = 2 * 8 * rows * features, psutil.virtual_memory().available
    if needed > free:
        raise InputError(
            f"{rows:,} rows of {features:,} features need {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free. "
            "Use fewer features, or a folder of Parquet files with engine=ray."
        )
