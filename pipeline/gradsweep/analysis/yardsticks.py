"""Scores that a run's are read against."""

from dataclasses import replace

import numpy as np

from gradsweep.core.design.base import hashed
from gradsweep.core.design.dataset import Dataset
from gradsweep.scoring.metrics import measure_one
from gradsweep.scoring.sums import Models
from gradsweep.stages.scale import Prepared
from gradsweep.stages.train import Trained


def baseline(prepared: Prepared, trained: Trained) -> dict[str, float]:
    """The metrics of the run's family with an intercept alone, such as the training rows' mean."""
    family, train = trained.family(prepared), prepared.parts["train"]
    target = prepared.target if family.has_units else replace(prepared.target, log_shift=None)
    intercepts = family.intercept_only(train.changed(lambda part: replace(part, y=target.fitted(part.y))))
    weights = np.column_stack([np.zeros((family.outputs, train.features)), intercepts])
    models = Models(target, family, weights[None], np.array([[0.5]]))
    return {
        f"{part}_{metric}": value
        for part, rows in prepared.parts.items()
        for metric, value in measure_one(models, rows).items()
    }


def without_repeats(prepared: Prepared, trained: Trained) -> tuple[int, dict[str, float]]:
    """How many test rows are also training rows, in every feature and the target, and the metrics of the others."""
    train, test = prepared.parts["train"], prepared.parts.get("test")
    if not isinstance(test, Dataset):
        return 0, {}
    is_new = ~np.isin(_signatures(test), _signatures(train.sample))
    if is_new.all() or not is_new.any():
        return int((~is_new).sum()), {}
    models = Models(
        prepared.target, trained.family(prepared), trained.fit.weights[None], np.array([[trained.threshold]])
    )
    return int((~is_new).sum()), measure_one(models, test.take(is_new))


def _signatures(rows: Dataset) -> np.ndarray:
    """A hash of each row's features, target and offset."""
    return rows.design.hashes() * np.uint64(3) + hashed(np.column_stack([rows.y, rows.shifted(np.zeros(rows.count))]))
