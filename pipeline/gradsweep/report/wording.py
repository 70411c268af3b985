"""A model in words, for the summary and the page."""

import numpy as np

from gradsweep.portable.model import Model
from gradsweep.report.text import some
from gradsweep.scoring.losses import family_for


def model_name(model: Model) -> str:
    """Such as "Tweedie regression with power 1.5"."""
    target = model.preparation.target
    title = family_for(target, model.parameters).title
    words = f"{title} regression" if target.log_shift is None else f"{title} regression on its logarithm"
    settings = ", ".join(f"{name} {value:g}" for name, value in model.parameters.items())
    return f"{words} with {settings}" if settings else words


def sparsity(model: Model) -> str:
    """What an l1 penalty left of it."""
    preparation, is_used = model.preparation, np.count_nonzero(model.weights[:, :-1], axis=0) > 0
    factors = [
        i for product, used in zip(preparation.products[::-1], is_used[::-1], strict=False) if used for i in product
    ]
    sources = preparation.sources
    kept = {sources[i] for i in [*np.flatnonzero(is_used), *factors]}
    dropped = [column.name for column in preparation.columns if column.name not in kept]
    columns = f"drops {some(dropped, 60)}" if dropped else "drops no whole column"
    return f"keeps {is_used.sum():,} of {len(is_used):,} features, and {columns}"
