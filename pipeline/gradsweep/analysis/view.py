"""The fitted line, plane, curve or boundary over one or two columns, with the others held at their means."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gradsweep.analysis.landscape import Axis
from gradsweep.portable.column import DAY_2000, YEAR, Column, Kind
from gradsweep.portable.preparation import Preparation
from gradsweep.stages.scale import Prepared


class Dimension(NamedTuple):
    name: str
    mesh: np.ndarray  # where the model is drawn
    points: np.ndarray  # where the sampled rows are
    ticks: list[str]  # the levels, if it has any


@dataclass(frozen=True)
class View:
    dimensions: list[Dimension]
    y: np.ndarray  # of the sampled rows
    is_partial: bool  # the model has other columns too
    free: list[int]  # the features that vary over the mesh or have a slider; the intercept is one
    mesh: np.ndarray  # (points, free), with the first dimension varying fastest
    held: np.ndarray  # (features + 1,): the scaled values of the other features, and 0 for the free ones


def view(prepared: Prepared, weights: np.ndarray, axes: list[Axis], rows: np.ndarray) -> View:
    preparation, part = prepared.preparation, prepared.parts["train"].sample.take(rows)
    sources, by_name = preparation.sources, {column.name: column for column in preparation.columns}
    sizes = (np.abs(weights[:, :-1]) * preparation.deviations / preparation.scales).max(axis=0)
    order = [*(axis.feature for axis in axes if axis.feature < len(sources)), *np.argsort(-sizes).tolist()]
    names = list(dict.fromkeys(sources[i] for i in order if sources[i] in by_name))
    columns = [by_name[name] for name in names[: 2 if prepared.classes or len(names) == 2 else 1]]

    raw = part.x * preparation.scales + preparation.centres
    points = 200 if len(columns) == 1 else 60 if prepared.classes else 25
    dimensions = [_dimension(c, raw[:, [source == c.name for source in sources]], points) for c in columns]
    corners = [each.ravel() for each in np.meshgrid(*(dimension.mesh for dimension in dimensions))]
    mesh = _features(preparation, columns, corners)
    free = sorted({*np.flatnonzero(np.ptp(mesh, axis=0)).tolist(), *(axis.feature for axis in axes), len(sources)})
    held = mesh[0].copy()
    held[free] = 0

    target, y = preparation.target, part.y
    if not prepared.classes:  # take the exposure and the other columns' effects out of each row
        placed = _features(preparation, columns, [dimension.points for dimension in dimensions])
        others = part.shifted((part.x - placed[:, :-1]) @ weights[0, :-1] if len(columns) < len(names) else 0.0)
        y = y * np.exp(-others) if target.link == "log" else target.restored(target.fitted(y) - others)
    return View(dimensions, y, len(columns) < len(names), free, mesh[:, free], held)


def _dimension(column: Column, features: np.ndarray, points: int) -> Dimension:
    """A column's values, recovered from its features. Levels are numbered, and dates are years."""
    if column.kind == Kind.CATEGORY:
        ticks = column.labels
        return Dimension(column.name, np.arange(len(ticks)), np.rint(features @ np.arange(1, len(ticks))), ticks)
    if column.kind == Kind.ORDINAL:
        return Dimension(column.name, np.arange(len(column.levels)), features[:, 0], list(column.levels.values()))
    values = features[:, 0] + 2000 if column.kind == Kind.DATE else features[:, 0]
    margin = 0.03 * np.ptp(values) or 1.0
    return Dimension(column.name, np.linspace(values.min() - margin, values.max() + margin, points), values, [])


def _features(preparation: Preparation, columns: list[Column], values: list[np.ndarray]) -> np.ndarray:
    """Scaled features, and a last one of 1, for rows that are average but for these columns."""
    sources = preparation.sources
    x = np.tile([*preparation.means, 1.0], (len(values[0]), 1))
    for column, each in zip(columns, values, strict=True):
        made = list(column.expanded((each - 2000) * YEAR + DAY_2000 if column.kind == Kind.DATE else each))
        x[:, np.flatnonzero([source == column.name for source in sources])] = np.transpose(made)
    preparation.multiply(x[:, :-1])
    shown = {column.name for column in columns}
    for i, factors in enumerate(preparation.products, len(sources) - len(preparation.products)):
        if not any(sources[factor] in shown for factor in factors):
            x[:, i] = preparation.means[i]
    preparation.scaled(x[:, :-1])
    return x
