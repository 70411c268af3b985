"""Everything that the report says about a run and that needs its table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gradsweep.analysis import landscape
from gradsweep.analysis.inference import Inference, infer
from gradsweep.analysis.view import View, view
from gradsweep.core.fit import Fit
from gradsweep.core.outcome import Outcome
from gradsweep.settings import Settings
from gradsweep.stages.scale import Prepared
from gradsweep.stages.train import family_of


@dataclass(frozen=True)
class Study:
    prepared: Prepared
    axes: list[landscape.Axis]
    anchor: np.ndarray  # the weights that the grid and the view hold the other parameters at
    grid: landscape.Grid
    view: View
    scaling: list[landscape.Descent]
    inference: Inference


def study(
    prepared: Prepared,
    settings: Settings,
    fit: Fit,
    others: Sequence[Fit],
    names: Sequence[str | None],
    ranges: Sequence[Sequence[float] | None],
) -> Study:
    """`names` and `ranges` are the user's choices for the grid's two axes. `others` share the preparation."""
    inference = infer(prepared, settings, fit)
    anchor = inference.optimum if fit.outcome == Outcome.DIVERGED else fit.weights
    errors = inference.errors.values
    is_determined = True if errors is None else np.isfinite(errors).all(axis=0)  # any other makes a dull picture
    axes = landscape.choose_axes(
        prepared.preparation, inference.optimum * is_determined, settings.train.intercept, *names
    )
    paths = [
        each.path[: 3 if each is fit else 1] if each.outcome == Outcome.DIVERGED else each.path
        for each in (fit, *others)
    ]
    visited, spans = np.concatenate(paths), []
    for (output, feature, _), stated in zip(axes, ranges, strict=False):
        best, values = inference.optimum[output, feature], visited[:, output, feature]
        usual = landscape.span(values, best, abs(best), landscape.default_points(anchor))
        spans.append(landscape.stated_span(*stated) if stated else usual)
    grid = landscape.search(prepared, settings, anchor, fit, axes, spans)
    has_safe_rate = family_of(prepared, settings.train).curvature_bound is not None
    is_narrow = prepared.parts["train"].sample.design.is_narrow
    scaling = landscape.before_and_after(prepared, settings, fit, axes) if has_safe_rate and is_narrow else []
    return Study(prepared, axes, anchor, grid, view(prepared, anchor, axes), scaling, inference)
