"""Metrics of many models at once. An undefined metric is NaN here, and left out of what is logged."""

import numpy as np

from gradsweep.core.device import Array, dot, like, to_host
from gradsweep.portable.model import decide, log_probabilities, logits
from gradsweep.portable.preparation import Target

Metrics = dict[str, np.ndarray]  # each (runs,)

FEW_ROWS = 2**14  # the host measures a run on this many in less time than a GPU's launches take


def logits_of(weights: np.ndarray, x: Array) -> Array:
    """The logits in float64, computed where the rows are. They stay there unless the rows are few."""
    z = logits(like(x, weights.astype(x.dtype, copy=False)), x).astype(np.float64, copy=False)
    return to_host(z) if len(x) < FEW_ROWS else z


def measure(z: Array, y: np.ndarray, target: Target, thresholds: np.ndarray) -> Metrics:
    """From logits (runs, outputs, rows), on their device. The thresholds are (runs,), or (runs, rows)."""
    with np.errstate(all="ignore"):
        if not target.classes:
            predicted, actual = target.restored(z[:, 0]), like(z, y)
            msle = to_host(squared_log_errors(predicted, actual)) if y.min() >= 0 else np.full(len(z), np.nan)
            error = predicted - actual
            mse, mae = dot(error, error) / len(y), np.abs(error, out=error).mean(axis=1)
            return regression(to_host(mse), to_host(mae), msle / len(y), y.var() if np.ptp(y) else 0.0)
        log_p, y = log_probabilities(z), like(z, y)
        log_loss = -np.take_along_axis(log_p, y[None, None], axis=1).mean(axis=(1, 2))
        ranked = [(z[:, 0], y == 1)] if z.shape[1] == 1 else [(log_p[:, c], y == c) for c in range(z.shape[1])]
        auc = defined_mean(np.array([_roc_auc(score, truth) for score, truth in ranked]))
        counts = confusion(decide(z, like(z, thresholds.reshape(len(z), -1))), y, len(target.classes))
        return classification(to_host(log_loss), counts, auc)


def squared_log_errors(predicted: Array, actual: Array) -> Array:
    """Summed over the rows, for each run. A negative prediction counts as 0."""
    error = np.maximum(predicted, 0)
    np.log1p(error, out=error)
    error -= np.log1p(actual)
    return dot(error, error)


def defined_mean(values: np.ndarray) -> np.ndarray:
    """Over the classes or folds, on the first axis, for which the metric is defined."""
    return np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0)


def joined(chunks: list[Metrics]) -> Metrics:
    return {metric: np.concatenate([chunk[metric] for chunk in chunks]) for metric in chunks[0]}


def regression(mse: np.ndarray, mae: np.ndarray, msle: np.ndarray, variance: float) -> Metrics:
    r2 = 1 - mse / (variance or np.nan)
    return {"cost": mse / 2, "mse": mse, "rmse": np.sqrt(mse), "mae": mae, "r2": r2, "rmsle": np.sqrt(msle)}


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


def confusion(predicted: Array, y: Array, classes: int) -> np.ndarray:
    """(runs, actual class, predicted class)."""
    counts = [np.bincount(y * classes + each, minlength=classes**2) for each in predicted]
    return to_host(np.stack(counts)).reshape(-1, classes, classes)


def ranking(score: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each distinct score from the top, with the true and false positives that score at least that."""
    order = np.argsort(-score)
    last = np.flatnonzero(np.append(np.diff(score[order]) != 0, True))
    true = np.cumsum(truth[order])[last]
    return score[order][last], true, last + 1 - true


def _roc_auc(scores: Array, truth: Array) -> np.ndarray:
    """The chance that a positive row scores above a negative one, with ties as half."""
    positives, negatives = scores[:, truth], scores[:, ~truth]
    wins = [
        np.searchsorted(below, above, "left").sum() + np.searchsorted(below, above, "right").sum()
        for above, below in zip(map(np.sort, positives), map(np.sort, negatives), strict=True)
    ]
    return to_host(np.stack(wins)) / (2.0 * positives.shape[1] * negatives.shape[1])
