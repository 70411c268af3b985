"""The weighted sums over a part of the rows from which every metric follows, for many models at once."""

from typing import NamedTuple

import numpy as np

from gradsweep.core.design.dataset import Dataset
from gradsweep.core.device import Array, dot, like, to_host
from gradsweep.core.families.base import Family
from gradsweep.portable.model import decide, log_probabilities
from gradsweep.portable.preparation import Target
from gradsweep.scoring import auc
from gradsweep.scoring.thresholds import by_row

Sums = dict[str, np.ndarray]  # each with the runs on its first axis

FEW_ROWS = 2**14  # the host measures a run on this many in less time than a GPU's launches take
LOGITS_AT_ONCE = 2**20


class Models(NamedTuple):
    target: Target
    family: Family
    weights: np.ndarray  # (runs, outputs, features + 1)
    thresholds: np.ndarray  # (runs, 1), or (runs, PARTS) for a threshold for each part of the rows

    def take(self, runs: slice) -> "Models":
        return self._replace(weights=self.weights[runs], thresholds=self.thresholds[runs])


def logits_of(weights: np.ndarray, rows: Dataset) -> Array:
    """With the offsets, in float64, computed where the rows are. They stay there unless the rows are few."""
    z = rows.logits(weights)
    return to_host(z) if rows.count < FEW_ROWS else z


def sums(models: Models, is_whole: bool, rows: Dataset) -> Sums:
    """If these rows are not the whole, the AUC is left as histograms."""
    # Measuring takes several arrays the size of the logits, and those should stay smaller than a GPU's table.
    at_once = max(LOGITS_AT_ONCE, rows.design.cells // 16) if rows.design.device.is_gpu else LOGITS_AT_ONCE
    size = max(1, at_once // (rows.count * models.family.outputs))
    chunks = (models.take(slice(first, first + size)) for first in range(0, len(models.weights), size))
    with np.errstate(all="ignore"):
        return joined(
            [_of_classes(each, rows, is_whole) if each.target.classes else _of_numbers(each, rows) for each in chunks]
        )


def joined(chunks: list[Sums]) -> Sums:
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def confusion(predicted: Array, y: Array, classes: int, weights: Array) -> np.ndarray:
    """(runs, actual class, predicted class)."""
    if weights is not None:
        predicted, y = to_host(predicted), to_host(y)
    counts = [np.bincount(y * classes + each, weights, classes**2) for each in predicted]
    return to_host(np.stack(counts)).reshape(-1, classes, classes)


def _total(values: Array, rows: Dataset) -> np.ndarray:
    return to_host(values.sum(axis=1) if rows.weights is None else values.dot(like(values, rows.weights)))


def _squares(values: Array, rows: Dataset) -> np.ndarray:
    return to_host(dot(values, values)) if rows.weights is None else _total(values * values, rows)


def _of_numbers(models: Models, rows: Dataset) -> Sums:
    target, family, z = models.target, models.family, logits_of(models.weights, rows)[:, 0]
    predicted, y = target.restored(z), like(z, rows.y)
    error = predicted - y
    found = {"mse": _squares(error, rows), "mae": _total(np.abs(error, out=error), rows)}
    found["msle"] = np.full(len(z), np.nan)
    if rows.y.min() >= 0:  # a negative prediction counts as 0
        np.log1p(np.maximum(predicted, 0, out=error), out=error)
        error -= np.log1p(y)
        found["msle"] = _squares(error, rows)
    if family.is_quadratic:
        return found | {"cost": found["mse"] / 2}
    in_own_units = target.log_shift is not None and not family.has_units
    terms = family.terms(predicted, y) if in_own_units else family.terms(z, like(z, target.fitted(rows.y)))
    if "coverage" in family.metrics:
        found["coverage"] = _total(1.0 * (y <= predicted), rows)
    return found | {"cost": _total(terms.loss, rows)}


def _of_classes(models: Models, rows: Dataset, is_whole: bool) -> Sums:
    z, classes = logits_of(models.weights, rows), len(models.target.classes)
    log_p, y = log_probabilities(z), like(z, rows.y)
    decided = decide(z, like(z, by_row(models.thresholds, rows.count)))
    found = {
        "cost": -_total(np.take_along_axis(log_p, y[None, None], axis=1)[:, 0], rows),
        "confusion": confusion(decided, y, classes, rows.weights),
    }
    if classes == 2:
        ranked = [(z[:, 0], y == 1)]
    else:
        scores = log_p if is_whole else log_p - np.log1p(-np.exp(log_p) * (1 - 1e-15))
        ranked = [(scores[:, c], y == c) for c in range(classes)]
    name, of_class = ("auc", auc.exact) if is_whole else ("histograms", auc.histograms)
    return found | {name: np.stack([of_class(score, truth, rows.weights) for score, truth in ranked], axis=1)}
