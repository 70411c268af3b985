"""Stage 6: measure every run on the training, validation and test rows."""

import math
from collections.abc import Sequence

import numpy as np

from gradsweep.core.device import is_on_gpu
from gradsweep.portable.preparation import Target
from gradsweep.stages.metrics import Metrics, defined_mean, joined, logits_of, measure
from gradsweep.stages.scale import Part, Prepared
from gradsweep.stages.thresholds import PARTS, by_row
from gradsweep.stages.train import Trained

LOGITS_AT_ONCE = 2**20


def evaluate(prepared: Prepared, runs: Sequence[Trained]) -> list[dict[str, float]]:
    """Each run's finite metrics. A diverged run has none."""
    results: list[dict[str, float]] = [{} for _ in runs]
    target = prepared.preparation.target

    def record(chosen: list[int], name: str, values: np.ndarray) -> None:
        for run, value in zip(chosen, values.tolist(), strict=True):
            if math.isfinite(value):
                results[run][name] = value

    usable = [i for i, run in enumerate(runs) if run.fit.outcome != "diverged"]
    for name, part in prepared.parts.items() if usable else ():
        weights = [runs[i].fit.weights for i in usable]
        thresholds = [[runs[i].threshold] for i in usable]
        if name == "validation" and any(runs[i].fair_thresholds for i in usable):
            thresholds = [runs[i].fair_thresholds or [runs[i].threshold] * PARTS for i in usable]
        for metric, values in _measure(part, target, weights, thresholds).items():
            record(usable, f"{name}_{metric}", values)
    if folded := [i for i in usable if runs[i].fold_weights]:
        folds = [
            _measure(
                fold.parts["validation"],
                fold.preparation.target,
                [runs[i].fold_weights[k] for i in folded],
                [runs[i].fair_thresholds[k : k + 1] or [runs[i].threshold] for i in folded],
            )
            for k, fold in enumerate(prepared.folds)
        ]
        for metric in folds[0]:
            values = np.array([fold[metric] for fold in folds])
            with np.errstate(all="ignore"):
                mean, count = defined_mean(values), np.isfinite(values).sum(axis=0)
                deviation = np.sqrt(defined_mean((values - mean) ** 2) * count / (count - 1))
            record(folded, f"validation_{metric}", mean)
            record(folded, f"validation_{metric}_std", deviation)
    return results


def baseline(prepared: Prepared) -> dict[str, float]:
    """The metrics of predicting the training rows' mean, or their classes' shares."""
    train, classes = prepared.parts["train"], prepared.classes
    if train.shards:
        mean = train.shards.y.mean
    else:
        mean = np.bincount(train.y, minlength=classes) / len(train.y) if classes else train.y.mean(keepdims=True)
    constant = mean if not classes else np.log(mean[1:] / mean[0]) if classes == 2 else np.log(mean)
    weights = np.column_stack([np.zeros((len(constant), train.x.shape[1])), constant])
    return {
        f"{name}_{metric}": value.item()
        for name, part in prepared.parts.items()
        for metric, value in _measure(part, Target(prepared.preparation.target.column), [weights], [[0.5]]).items()
        if np.isfinite(value)
    }


def without_repeats(prepared: Prepared, trained: Trained) -> tuple[int, dict[str, float]]:
    """How many test rows are also training rows, in every feature and the target, and the metrics of the others."""
    train, test = prepared.parts["train"], prepared.parts.get("test")
    if test is None or test.shards:
        return 0, {}
    is_new = ~np.isin(_signatures(test), _signatures(train))
    if is_new.all() or not is_new.any():
        return int((~is_new).sum()), {}
    others = Part(test.x[is_new], test.y[is_new], test.lines[is_new])
    found = _measure(others, prepared.preparation.target, [trained.fit.weights], [[trained.threshold]])
    return int((~is_new).sum()), {name: value.item() for name, value in found.items() if np.isfinite(value)}


def _signatures(part: Part) -> np.ndarray:
    """A hash of each row's bits."""
    signatures = part.y.astype(float).view(np.uint64)
    for column in part.x.T:
        signatures *= np.uint64(0x9E3779B97F4A7C15)
        signatures ^= signatures >> np.uint64(32)
        signatures += column.view(np.uint64)
    return signatures


def _measure(part: Part, target: Target, weights: list[np.ndarray], thresholds: list[list[float]]) -> Metrics:
    if part.shards:
        return part.shards.measure(target, np.array(weights), np.array(thresholds))
    # Measuring takes several arrays the size of the logits, and those should stay smaller than a GPU's table.
    at_once = max(LOGITS_AT_ONCE, part.x.nbytes // 128) if is_on_gpu(part.x) else LOGITS_AT_ONCE
    size = max(1, at_once // (len(part.y) * len(weights[0])))
    chunks = []
    for first in range(0, len(weights), size):
        z = logits_of(np.array(weights[first : first + size]), part.x)
        chunks.append(measure(z, part.y, target, by_row(np.array(thresholds[first : first + size]), len(part.y))))
    return joined(chunks)
