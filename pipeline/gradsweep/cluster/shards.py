"""Prepared rows that stay on the cluster: one more objective for the loop, and metrics from merged sums."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gradsweep.cluster.connection import connect, gather, submit
from gradsweep.core import objectives
from gradsweep.core.factor import triangle
from gradsweep.portable.model import decide, log_probabilities, logits
from gradsweep.portable.preparation import Target
from gradsweep.settings import Settings
from gradsweep.stages import metrics
from gradsweep.stages.scale import Moments, Part
from gradsweep.stages.thresholds import by_row

AUC_BINS = 2**14


@dataclass(frozen=True)
class Shards:
    parts: list[Any]  # references to Parts
    target: Target
    y: Moments  # of the target, or of each class's indicator

    @classmethod
    def of(cls, parts: list[Any], target: Target) -> "Shards | None":
        seen = list(gather([submit(_target_moments, part, len(target.classes)) for part in parts]))
        kept = [part for part, moments in zip(parts, seen, strict=True) if moments]
        return cls(kept, target, functools.reduce(Moments.merge, filter(None, seen))) if kept else None

    def objective(self, settings: Settings, features: int) -> objectives.Objective:
        """Least squares merges one triangle a shard, once. A log loss sums the shards' gradients at each step."""
        intercept, precision = settings.train.intercept, settings.precision
        if not self.target.classes:
            upper = _merged(self._each(_triangle, intercept, self.target, None))
            return objectives.least_squares(upper, self.y.count, intercept)
        counts = np.rint(self.y.mean * self.y.count)
        shares = objectives.row_shares(counts, settings.train.class_weight == "balanced")
        losses = [submit(_log_loss, part, shares, intercept, precision) for part in self.parts]

        def loss(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            shared = connect().put(weights) if weights.nbytes > 10**5 else weights
            cost, gradient = _summed(gather([submit(_call, each, shared) for each in losses]))
            return cost, gradient

        def factorise() -> np.ndarray:
            return _merged(self._each(_triangle, intercept, self.target, shares))

        return objectives.classification(loss, factorise, counts, shares, features, intercept, precision)

    def measure(self, target: Target, weights: np.ndarray, thresholds: np.ndarray) -> metrics.Metrics:
        size, found = max(1, 64 // weights.shape[1]) if self.target.classes else len(weights), []
        for first in range(0, len(weights), size):
            chosen = slice(first, first + size)
            sums = _summed(self._each(_sums, target, weights[chosen], thresholds[chosen]))
            with np.errstate(all="ignore"):
                if not self.target.classes:
                    mse, mae, msle = (each / self.y.count for each in sums)
                    found.append(metrics.regression(mse, mae, msle, self.y.variance[0]))
                    continue
                negative, positive = sums[2][..., 0, :], sums[2][..., 1, :]
                wins = (positive * (negative.cumsum(axis=-1) - negative / 2)).sum(axis=-1)
                auc = metrics.defined_mean((wins / positive.sum(axis=-1) / negative.sum(axis=-1)).T)
                found.append(metrics.classification(sums[0] / self.y.count, sums[1], auc))
        return metrics.joined(found)

    def _each(self, function: Any, *arguments: Any) -> Iterable[Any]:
        return gather([submit(function, part, *arguments) for part in self.parts])


def _summed(results: Iterable[tuple]) -> tuple:
    return functools.reduce(lambda total, each: tuple(a + b for a, b in zip(total, each, strict=True)), results)


def _merged(triangles: Iterable[Any]) -> np.ndarray:
    return functools.reduce(lambda upper, each: np.linalg.qr(np.vstack([upper, each]), mode="r"), triangles)


def _target_moments(part: Part, classes: int) -> Moments | None:
    y = part.y[:, None]
    return Moments.of((y == np.arange(classes)) * 1.0 if classes else y) if len(y) else None


def _triangle(part: Part, intercept: bool, target: Target, shares: np.ndarray | None) -> np.ndarray:
    if shares is None:
        return triangle(part.x, intercept, target.fitted(part.y))
    return triangle(part.x, intercept, row_weights=shares[part.y])


def _log_loss(part: Part, shares: np.ndarray, intercept: bool, precision: str) -> objectives.Loss:
    return objectives.log_loss(part.x, part.y, shares, intercept, precision)


def _call(loss: objectives.Loss, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return loss(weights)


def _sums(part: Part, target: Target, weights: np.ndarray, thresholds: np.ndarray) -> tuple:
    """Squared, absolute and squared log errors; or the log loss, the confusion matrix and histograms of the scores."""

    def of_run(run: np.ndarray, threshold: Any) -> tuple:
        z, classes = logits(run, part.x), len(target.classes)
        if not classes:
            predicted = target.restored(z[0])
            error = predicted - part.y
            logs = metrics.squared_log_errors(predicted, part.y) if part.y.min() >= 0 else np.nan
            return error @ error, np.abs(error).sum(), logs
        log_p = log_probabilities(z)
        odds = z if classes == 2 else log_p - np.log1p(-np.exp(log_p) * (1 - 1e-15))
        bins = ((odds / (1 + np.abs(odds)) + 1) / 2 * (AUC_BINS - 1)).astype(int)
        truths = [part.y == label for label in range(classes == 2, classes)]
        counts = [
            np.bincount(b + AUC_BINS * t, minlength=2 * AUC_BINS).reshape(2, -1)
            for b, t in zip(bins, truths, strict=True)
        ]
        confusion = metrics.confusion(decide(z, by_row(threshold, len(part.y)))[None], part.y, classes)[0]
        return -log_p[part.y, np.arange(len(part.y))].sum(), confusion, counts

    return tuple(np.array(each) for each in zip(*map(of_run, weights, thresholds), strict=True))
