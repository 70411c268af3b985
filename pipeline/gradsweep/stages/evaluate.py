"""Stage 6: measure every run on the training, validation and test rows."""

import math
from collections.abc import Sequence

import numpy as np

from gradsweep.core.device import is_on_gpu
from gradsweep.portable.preparation import Target
from gradsweep.stages.metrics import Metrics, joined, logits_of, measure
from gradsweep.stages.scale import Part, Prepared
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
        for metric, values in _measure(part, target, weights, [runs[i].threshold for i in usable]).items():
            record(usable, f"{name}_{metric}", values)
    if folded := [i for i in usable if runs[i].fold_weights]:
        thresholds = [runs[i].threshold for i in folded]
        folds = [
            _measure(
                fold.parts["validation"],
                fold.preparation.target,
                [runs[i].fold_weights[k] for i in folded],
                thresholds,
            )
            for k, fold in enumerate(prepared.folds)
        ]
        for metric in folds[0]:
            record(folded, f"validation_{metric}", np.mean([fold[metric] for fold in folds], axis=0))
            record(folded, f"validation_{metric}_std", np.std([fold[metric] for fold in folds], axis=0, ddof=1))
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
        for metric, value in _measure(part, Target(prepared.preparation.target.column), [weights], [0.5]).items()
        if np.isfinite(value)
    }


def _measure(part: Part, target: Target, weights: list[np.ndarray], thresholds: list[float]) -> Metrics:
    if part.shards:
        return part.shards.measure(target, np.array(weights), np.array(thresholds))
    # Measuring takes several arrays the size of the logits, and those should stay smaller than a GPU's table.
    at_once = max(LOGITS_AT_ONCE, part.x.nbytes // 128) if is_on_gpu(part.x) else LOGITS_AT_ONCE
    size = max(1, at_once // (len(part.y) * len(weights[0])))
    return joined(
        [
            measure(
                logits_of(np.array(weights[i : i + size]), part.x), part.y, target, np.array(thresholds[i : i + size])
            )
            for i in range(0, len(weights), size)
        ]
    )
