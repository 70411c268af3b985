"""Metrics of many models at once. An undefined metric is NaN here, and left out of what is logged."""

import numpy as np

from gradsweep.core.device import Array, like, to_host
from gradsweep.portable.model import decide, log_probabilities, logits
from gradsweep.portable.preparation import Target

Metrics = dict[str, np.ndarray]  # each (runs,)


def logits_of(weights: np.ndarray, x: Array) -> np.ndarray:
    """The logits, computed where the rows are."""
    return to_host(logits(like(x, weights), x))


def measure(z: np.ndarray, y: np.ndarray, target: Target, thresholds: np.ndarray) -> Metrics:
    """From logits (runs, outputs, rows)."""
    with np.errstate(all="ignore"):
        if not target.classes:
            error = target.restored(z[:, 0]) - y
            variance = y.var() if np.ptp(y) else 0.0
            return regression(np.vecdot(error, error) / len(y), np.abs(error, out=error).mean(axis=1), variance)
        log_p = log_probabilities(z)
        log_loss = -log_p[:, y, np.arange(len(y))].mean(axis=1)
        ranked = [(z[:, 0], y == 1)] if z.shape[1] == 1 else [(log_p[:, c], y == c) for c in range(z.shape[1])]
        auc = np.mean([_roc_auc(score, truth) for score, truth in ranked], axis=0)
        return classification(log_loss, confusion(decide(z, thresholds[:, None]), y, len(target.classes)), auc)


def joined(chunks: list[Metrics]) -> Metrics:
    return {metric: np.concatenate([chunk[metric] for chunk in chunks]) for metric in chunks[0]}


def regression(mse: np.ndarray, mae: np.ndarray, variance: float) -> Metrics:
    r2 = 1 - mse / (variance or np.nan)
    return {"cost": mse / 2, "mse": mse, "rmse": np.sqrt(mse), "mae": mae, "r2": r2}


def classification(log_loss: np.ndarray, counts: np.ndarray, auc: np.ndarray) -> Metrics:
    """Of the positive class where there are two; otherwise averaged over the classes that occur."""
    hits, actual, predicted = np.einsum("kcc->kc", counts), counts.sum(axis=2), counts.sum(axis=1)
    each = {"precision": hits / predicted, "recall": hits / actual, "f1": 2 * hits / (actual + predicted)}
    if counts.shape[1] == 2:
        averaged = {name: values[:, 1] for name, values in each.items()}
    else:
        occurring = (actual + predicted > 0).sum(axis=1)
        averaged = {name: np.nansum(values, axis=1) / occurring for name, values in each.items()}
    accuracy = hits.sum(axis=1) / actual.sum(axis=1)
    return {"cost": log_loss, "log_loss": log_loss, "accuracy": accuracy, **averaged, "roc_auc": auc}


def confusion(predicted: np.ndarray, y: np.ndarray, classes: int) -> np.ndarray:
    """(runs, actual class, predicted class)."""
    counts = [np.bincount(y * classes + each, minlength=classes**2) for each in predicted]
    return np.reshape(counts, (-1, classes, classes))


def ranking(score: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct score from the top, with the true and false positives that score at least that."""
    order = np.argsort(-score)
    last = np.flatnonzero(np.append(np.diff(score[order]) != 0, True))
    true = np.cumsum(truth[order])[last]
    return score[order][last], true, last + 1 - true


def _roc_auc(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The chance that a positive row scores above a negative one, with ties as half."""
    positives, negatives = np.sort(scores[:, truth]), np.sort(scores[:, ~truth])
    wins = [
        np.searchsorted(below, above, "left").sum() + np.searchsorted(below, above, "right").sum()
        for above, below in zip(positives, negatives, strict=True)
    ]
    return np.array(wins) / (2.0 * truth.sum() * (~truth).sum())
