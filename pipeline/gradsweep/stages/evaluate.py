"""Stage 6: measure every run on the training, validation and test rows."""

import math
from collections.abc import Sequence

import numpy as np

from gradsweep.core.outcome import Outcome
from gradsweep.scoring.metrics import Metrics, defined_mean, measure
from gradsweep.scoring.sums import Models
from gradsweep.scoring.thresholds import PARTS
from gradsweep.stages.scale import Prepared
from gradsweep.stages.train import Trained


def evaluate(prepared: Prepared, runs: Sequence[Trained]) -> list[dict[str, float]]:
    """Each run's finite metrics. A diverged run has none. The runs must have one loss."""
    results: list[dict[str, float]] = [{} for _ in runs]
    family = runs[0].family(prepared)

    def measured(problem: Prepared, part: str, weights: list[np.ndarray], thresholds: list[list[float]]) -> Metrics:
        return measure(Models(problem.target, family, np.array(weights), np.array(thresholds)), problem.parts[part])

    def record(chosen: list[int], name: str, values: np.ndarray) -> None:
        for run, value in zip(chosen, values.tolist(), strict=True):
            if math.isfinite(value):
                results[run][name] = value

    usable = [i for i, run in enumerate(runs) if run.fit.outcome != Outcome.DIVERGED]
    for part in prepared.parts if usable else ():
        thresholds = [[runs[i].threshold] for i in usable]
        if part == "validation" and any(runs[i].fair_thresholds for i in usable):
            thresholds = [runs[i].fair_thresholds or [runs[i].threshold] * PARTS for i in usable]
        for metric, values in measured(prepared, part, [runs[i].fit.weights for i in usable], thresholds).items():
            record(usable, f"{part}_{metric}", values)
    if folded := [i for i in usable if runs[i].fold_weights]:
        folds = [
            measured(
                fold,
                "validation",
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
