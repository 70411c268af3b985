"""The numbers behind the plots of predictions, which the pictures and the page share."""

from typing import NamedTuple

import numpy as np

from gradsweep.portable.model import Model, decide, log_probabilities
from gradsweep.report.text import number
from gradsweep.stages.metrics import confusion, ranking
from gradsweep.stages.scale import Part, Prepared

POINTS = 2000


class ClassCurve(NamedTuple):
    """One class against the rest, as the threshold falls."""

    label: int
    false_rate: np.ndarray
    recall: np.ndarray
    precision: np.ndarray
    auc: float
    chosen: tuple[float, float]  # the false rate and recall of the model's own decisions


def shown_part(prepared: Prepared) -> tuple[str, Part]:
    name = next(name for name in ("test", "validation", "train") if name in prepared.parts)
    return name.replace("train", "training"), prepared.parts[name]


def examples(prepared: Prepared, model: Model, most: int) -> list[list[str]]:
    """A header, and some predictions beside the true values."""
    name, part = shown_part(prepared)
    classes, predicted = prepared.preparation.target.classes, model.outputs(part.x[:most]).itertuples(index=False)
    rows = [[f"{name} line", "actual", "predicted", *["probability"] * bool(classes)]]
    for line, actual, (guess, *chances) in zip(part.lines, part.y, predicted, strict=False):
        if classes:
            rows.append([str(line), classes[actual], str(guess), f"{chances[classes.index(str(guess))]:.3f}"])
        else:
            rows.append([str(line), number(actual), number(guess)])
    return rows


def sample(count: int, most: int = POINTS) -> np.ndarray:
    """Evenly spread positions, with the first and the last."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).astype(int))


def confusion_matrix(z: np.ndarray, y: np.ndarray, threshold: float) -> np.ndarray:
    return confusion(decide(z, threshold)[None], y, max(2, len(z)))[0]


def class_curves(z: np.ndarray, y: np.ndarray, threshold: float) -> list[ClassCurve]:
    """Of the positive class, or of each class, where the rows have it and another."""
    scores = {1: z[0]} if len(z) == 1 else dict(enumerate(log_probabilities(z)))
    predicted, found = decide(z, threshold), []
    for label, score in scores.items():
        truth = y == label
        if 0 < truth.sum() < len(y):
            _, true, false = ranking(score, truth)
            false_rate, recall = np.append(0, false / false[-1]), np.append(0, true / true[-1])
            precision, kept = np.append(1, true / (true + false)), sample(len(recall), 500)
            chosen = float((predicted[~truth] == label).mean()), float((predicted[truth] == label).mean())
            auc = float(np.trapezoid(recall, false_rate))
            found.append(ClassCurve(label, false_rate[kept], recall[kept], precision[kept], auc, chosen))
    return found
