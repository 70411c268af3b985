"""The numbers behind the plots of predictions, which the pictures and the page share."""

from typing import NamedTuple

import numpy as np

from gradsweep.analysis.sampling import evenly
from gradsweep.core.design.dataset import Dataset
from gradsweep.core.families import family_named
from gradsweep.portable.model import Model, decide, log_probabilities
from gradsweep.report.text import number
from gradsweep.scoring.auc import ranking
from gradsweep.scoring.sums import confusion
from gradsweep.stages.scale import Prepared

POINTS = 2000
GROUP_ROWS = 10  # the fewest whose mean is shown


class ClassCurve(NamedTuple):
    """One class against the rest, as the threshold falls."""

    label: int
    false_rate: np.ndarray
    recall: np.ndarray
    precision: np.ndarray
    auc: float
    chosen: tuple[float, float]  # the false rate and recall of the model's own decisions


class Check(NamedTuple):
    name: str
    title: str
    x_label: str
    y_label: str
    x: list[float]
    y: list[float]
    levels: list[float]  # of horizontal lines to read it against; with none, it is read against the diagonal


def shown_part(prepared: Prepared) -> tuple[str, Dataset]:
    name = next(name for name in ("test", "validation", "train") if name in prepared.parts)
    return name.replace("train", "training"), prepared.parts[name].sample


def examples(prepared: Prepared, model: Model, most: int) -> list[list[str]]:
    """A header, and some predictions beside the true values."""
    name, part = shown_part(prepared)
    classes, part = prepared.target.classes, part.take(np.arange(min(most, part.count)))
    predicted = model.outputs(part.predictor(model.weights)).itertuples(index=False)
    header = [f"{name} line", "actual", "predicted"]
    rows = [[*header, "probability"] if classes else header]
    for line, actual, (guess, *chances) in zip(part.lines, part.y, predicted, strict=False):
        if classes:
            rows.append([str(line), classes[actual], str(guess), f"{chances[classes.index(str(guess))]:.3f}"])
        else:
            rows.append([str(line), number(actual), number(guess)])
    return rows


def predictions(model: Model, rows: Dataset) -> np.ndarray:
    return model.outputs(rows.predictor(model.weights))["prediction"].to_numpy()


def group_means(by: np.ndarray, rows: Dataset, *values: np.ndarray) -> list[list[float]]:
    """The weighted means of the values in up to ten equal groups of the rows, in the order of `by`."""
    groups, weights = (
        np.array_split(np.argsort(by), max(1, min(10, len(by) // GROUP_ROWS))),
        rows.weighted(np.ones(len(by))),
    )
    return [[float(np.average(each[group], weights=weights[group])) for group in groups] for each in values]


def check(model: Model, rows: Dataset) -> Check | None:
    """The plot that shows whether a family of numbers does what it promises."""
    target = model.preparation.target
    name, metrics = target.column.name, family_named(target.family).metrics
    if not metrics:
        return None
    predicted = predictions(model, rows)
    if "deviance" in metrics and rows.count >= 3 * GROUP_ROWS:
        rate = predicted if rows.offset is None else predicted / np.exp(rows.offset)
        x, y = group_means(rate, rows, predicted, rows.y)
        return Check("calibration", "Calibration", f"mean predicted {name}", f"mean actual {name}", x, y, [])
    if "coverage" in metrics and rows.count >= 3 * GROUP_ROWS:
        x, y = group_means(predicted, rows, predicted, rows.y <= predicted)
        labels = f"mean predicted {name}", "share at or below the prediction"
        return Check("coverage", "Coverage by prediction", *labels, x, y, [model.parameters["quantile"]])
    if "huber_loss" in metrics:
        kept, delta = evenly(rows.count, POINTS), model.parameters["delta"]
        errors = target.fitted(rows.y[kept]) - rows.take(kept).predictor(model.weights[0])
        labels = f"predicted {name}", "actual − predicted" + ("" if target.log_shift is None else ", in logs")
        title = f"Errors, and δ = {delta:g}"
        return Check("outliers", title, *labels, predicted[kept].tolist(), errors.tolist(), [-delta, delta])
    return None


def confusion_matrix(z: np.ndarray, rows: Dataset, threshold: float) -> np.ndarray:
    return confusion(decide(z, threshold)[None], rows.y, max(2, len(z)), rows.weights)[0]


def class_curves(z: np.ndarray, rows: Dataset, threshold: float) -> list[ClassCurve]:
    """Of the positive class, or of each class, where the rows have it and another."""
    scores = {1: z[0]} if len(z) == 1 else dict(enumerate(log_probabilities(z)))
    counts, found = confusion_matrix(z, rows, threshold), []
    for label, score in scores.items():
        truth = rows.y == label
        if 0 < truth.sum() < rows.count:
            _, true, false = ranking(score, truth, rows.weights)
            false_rate, recall = np.append(0, false / false[-1]), np.append(0, true / true[-1])
            precision, kept = np.append(1, true / (true + false)), evenly(len(recall), 500)
            hits = counts[label, label]
            chosen = float((counts[:, label].sum() - hits) / false[-1]), float(hits / true[-1])
            auc = float(np.trapezoid(recall, false_rate))
            found.append(ClassCurve(label, false_rate[kept], recall[kept], precision[kept], auc, chosen))
    return found
