"""The fitted line, plane, curve or boundary over one or two columns, with the others held at their means."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gradsweep.analysis.landscape import Axis
from gradsweep.analysis.sampling import evenly
from gradsweep.core.design.dataset import Dataset
from gradsweep.portable.column import DAY_2000, YEAR, Column, Kind
from gradsweep.portable.preparation import Preparation
from gradsweep.stages.scale import Prepared

SHOWN_ROWS = 1500
MOST_LEVELS = 101  # a category with more shows only its fullest
FULLEST = 30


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


def view(prepared: Prepared, weights: np.ndarray, axes: list[Axis]) -> View:
    preparation, part = prepared.preparation, prepared.parts["train"].sample
    sources, spans, size = preparation.sources, preparation.spans, preparation.size
    sizes = (np.abs(weights[:, :-1]) * preparation.deviations / preparation.scales).max(axis=0)
    by_size = sorted(preparation.columns, key=lambda column: -sizes[spans[column.name]].max())
    names = [sources[axis.feature] for axis in axes if axis.feature < size] + [column.name for column in by_size]
    ordered = [column for column in map(preparation.column, dict.fromkeys(names)) if column]
    columns = ordered[: 2 if prepared.classes or len(ordered) == 2 else 1]

    levels = {c.name: _shown_levels(preparation, c, axes) for c in columns if c.kind == Kind.CATEGORY}
    values = [_values(preparation, column, part) for column in columns]
    is_shown = [np.isin(each, levels[c.name]) for c, each in zip(columns, values, strict=True) if c.name in levels]
    rows = np.flatnonzero(np.all([*is_shown, np.ones(part.count, bool)], axis=0))
    rows = rows[evenly(len(rows), SHOWN_ROWS)]
    points = 200 if len(columns) == 1 else 60 if prepared.classes else 25
    dimensions = [
        _dimension(c, each[rows], levels.get(c.name), points) for c, each in zip(columns, values, strict=True)
    ]

    features = _Features(preparation, columns, levels, axes)
    mesh = features.at([each.ravel() for each in np.meshgrid(*(dimension.mesh for dimension in dimensions))])
    is_free = (np.ptp(mesh, axis=0) > 0) | np.isin(features.varied, [size, *(axis.feature for axis in axes)])
    held = features.held.copy()
    held[features.varied] = np.where(is_free, 0, mesh[0])

    target, part = preparation.target, part.take(rows)
    y = part.y
    if not prepared.classes:  # take the exposure and the other columns' effects out of each row
        placed = features.at([dimension.points for dimension in dimensions]) @ weights[0, features.varied]
        others = part.predictor(weights[0]) - placed - features.held @ weights[0]
        others = others if len(columns) < len(ordered) else part.shifted(0.0)
        y = y * np.exp(-others) if target.link == "log" else target.restored(target.fitted(y) - others)
    return View(dimensions, y, len(columns) < len(ordered), features.varied[is_free].tolist(), mesh[:, is_free], held)


def _shown_levels(preparation: Preparation, column: Column, axes: list[Axis]) -> np.ndarray:
    """Their places among the labels."""
    span = preparation.spans[column.name]
    if column.size < MOST_LEVELS or preparation.products:
        return np.arange(column.size + 1)
    on_axes = [axis.feature - span.start for axis in axes if span.start <= axis.feature < span.stop]
    fullest = np.argsort(-np.array(preparation.means[span]), kind="stable")[: FULLEST - 1]
    return np.unique([-1, *fullest, *on_axes]) + 1


def _values(preparation: Preparation, column: Column, rows: Dataset) -> np.ndarray:
    """A column's values, recovered from its features. Levels are numbered, and dates are years."""
    span, amounts = preparation.spans[column.name], np.zeros(preparation.size)
    amounts[span] = np.arange(1, column.size + 1) if column.kind == Kind.CATEGORY else np.eye(1, column.size)[0]
    values = rows.design.product(amounts * preparation.scales) + amounts @ preparation.centres
    return np.rint(values) if column.kind == Kind.CATEGORY else values + 2000 if column.kind == Kind.DATE else values


def _dimension(column: Column, values: np.ndarray, levels: np.ndarray | None, points: int) -> Dimension:
    if levels is not None:
        labels = column.labels
        name = column.name if len(levels) == len(labels) else f"{column.name} ({len(levels)} of {len(labels):,} levels)"
        return Dimension(name, np.arange(len(levels)), np.searchsorted(levels, values), [labels[i] for i in levels])
    if column.kind == Kind.ORDINAL:
        return Dimension(column.name, np.arange(len(column.levels)), values, list(column.levels.values()))
    margin = 0.03 * np.ptp(values) or 1.0
    return Dimension(column.name, np.linspace(values.min() - margin, values.max() + margin, points), values, [])


class _Features:
    """Scaled features, and a last one of 1, of rows that are average but for some columns."""

    def __init__(
        self, preparation: Preparation, columns: list[Column], levels: dict[str, np.ndarray], axes: list[Axis]
    ) -> None:
        self.preparation, self.columns, self.levels, size = preparation, columns, levels, preparation.size
        self.base, self.own = np.append(preparation.means, 1.0), {}
        for column in columns:
            span = preparation.spans[column.name]
            self.base[span] = 0
            self.own[column.name] = span.start + (
                levels[column.name][1:] - 1 if column.name in levels else np.arange(column.size)
            )
        chosen = [*self.own.values(), [size, *(axis.feature for axis in axes)]]
        self.varied = np.arange(size + 1) if preparation.products else np.unique(np.concatenate(chosen))
        self.centres, self.scales = np.append(preparation.centres, 0), np.append(preparation.scales, 1)
        self.held = (self.base - self.centres) / self.scales  # of the features that are not varied, and otherwise 0
        self.held[self.varied] = 0

    def at(self, values: list[np.ndarray]) -> np.ndarray:
        """The varied ones, where the columns have these values."""
        preparation, x = self.preparation, np.tile(self.base[self.varied], (len(values[0]), 1))
        for column, each in zip(self.columns, values, strict=True):
            if column.name in self.levels:
                made = each[:, None] == np.arange(1, len(self.levels[column.name]))
            else:
                made = np.transpose(
                    [*column.expanded((each - 2000) * YEAR + DAY_2000 if column.kind == Kind.DATE else each)]
                )
            x[:, np.searchsorted(self.varied, self.own[column.name])] = made
        preparation.multiply(x[:, :-1])
        for i, factors in enumerate(preparation.products, preparation.size - len(preparation.products)):
            if not any(preparation.sources[factor] in self.own for factor in factors):
                x[:, i] = self.base[i]
        return (x - self.centres[self.varied]) / self.scales[self.varied]
