"""Metrics of many models at once. An undefined metric is NaN here, and left out of what is logged."""

import functools

import numpy as np

from gradsweep.core.design.dataset import Rows
from gradsweep.core.families.base import Family
from gradsweep.scoring import auc
from gradsweep.scoring.sums import Models, Sums, joined, sums
from gradsweep.settings import CLASS_METRICS, REGRESSION_METRICS

Metrics = dict[str, np.ndarray]  # each (runs,)

HISTOGRAMS = 64  # that a cluster's worker sends at once


def names(family: Family | type[Family]) -> tuple[str, ...]:
    """The family's own come first, after the cost."""
    cost, *common = CLASS_METRICS if family.has_classes else REGRESSION_METRICS
    return cost, *family.metrics, *common


def measure(models: Models, rows: Rows) -> Metrics:
    runs, is_whole = len(models.weights), rows.sample is rows
    size = runs if is_whole or not models.family.has_classes else max(1, HISTOGRAMS // models.family.outputs)
    chunks = []
    for first in range(0, runs, size):
        total: Sums = {}
        for part in rows.map(functools.partial(sums, models.take(slice(first, first + size)), is_whole)):
            total = {name: total.get(name, 0) + value for name, value in part.items()}
        with np.errstate(all="ignore"):
            chunks.append(
                _of_classes(total, rows) if models.family.has_classes else _of_numbers(total, rows, models.family)
            )
    return joined(chunks)


def measure_one(models: Models, rows: Rows) -> dict[str, float]:
    """The defined metrics of a single model."""
    return {name: value.item() for name, value in measure(models, rows).items() if np.isfinite(value)}


def defined_mean(values: np.ndarray) -> np.ndarray:
    """Over the classes or folds, on the first axis, for which the metric is defined."""
    return np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0)


def _of_numbers(total: Sums, rows: Rows, family: Family) -> Metrics:
    found = {name: value / rows.total_weight for name, value in total.items()}
    mean, cost = rows.mean(lambda part: part.y), found["cost"]
    variance = rows.mean(lambda part: (part.y - mean) ** 2)
    is_constant = variance <= 1e-28 * mean**2
    found["r2"] = 1 - found["mse"] / (np.nan if is_constant else variance)
    found |= {"rmse": np.sqrt(found["mse"]), "rmsle": np.sqrt(found["msle"])}
    if "deviance" in family.metrics:
        explained = cost * np.nan if is_constant else family.explained(cost, rows)
        found |= {"deviance": 2 * cost, "deviance_explained": explained}
    return {name: found.get(name, cost) for name in names(family)}  # any other is the family's name for its cost


def _of_classes(total: Sums, rows: Rows) -> Metrics:
    """Of the positive class where there are two; otherwise averaged over the classes that occur."""
    counts, cost = total["confusion"], total["cost"] / rows.total_weight
    hits, actual, predicted = np.einsum("kcc->kc", counts), counts.sum(axis=2), counts.sum(axis=1)
    each = {"precision": hits / predicted, "recall": hits / actual, "f1": 2 * hits / (actual + predicted)}
    if counts.shape[1] == 2:
        averaged = {name: values[:, 1] for name, values in each.items()}
    else:
        occurring = (actual + predicted > 0).sum(axis=1)
        averaged = {name: np.nansum(values, axis=1) / occurring for name, values in each.items()}
    areas = total["auc"] if "auc" in total else auc.binned(total["histograms"])
    accuracy = hits.sum(axis=1) / actual.sum(axis=1)
    return {"cost": cost, "log_loss": cost, "accuracy": accuracy, **averaged, "roc_auc": defined_mean(areas.T)}
