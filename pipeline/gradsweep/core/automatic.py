"""Hyperparameters that come from the rows."""

import numpy as np

from gradsweep.core.design.dataset import Dataset, Rows
from gradsweep.core.design.order import quantile
from gradsweep.core.device import to_host
from gradsweep.core.families.huber import Huber
from gradsweep.core.fit import fit
from gradsweep.core.hyperparameters import Hyperparameters
from gradsweep.core.objective import Objective

DELTA_IN_DEVIATIONS = 1.345  # for normal errors, Huber's fit is then 95% as efficient as least squares
MEDIAN_ERROR = 0.6745  # of normal errors, in standard deviations
DELTA_ROUNDS = 8


def huber_delta(rows: Rows, intercept: bool) -> float:
    """From the errors of Huber fits, each with the δ of the one before, until it stops falling. It has two digits."""
    sample = rows.sample
    delta = _delta(sample, sample.y - sample.quantile(0.5)) or 1.0
    if sample.total_weight <= 2 * (sample.features + 1):  # a fit's errors would say little
        return delta
    floor, run = 1e-6 * delta, Hyperparameters("fastest", tolerance=1e-9)
    for _ in range(DELTA_ROUNDS):
        (weights,) = fit(Objective(sample, Huber(delta), intercept), [run])[0].weights
        before, delta = delta, max(floor, _delta(sample, sample.y - sample.predictor(weights)))
        if delta > 0.7 * before:
            break
        run = run._replace(init=tuple(weights[: sample.features + intercept]))
    return delta


def largest_l1(objective: Objective) -> float:
    """The l1 from which every weight is 0: the loss's steepest slope in any weight, at the baseline."""
    _, gradient = objective.loss(objective.device.put(objective.baseline_weights[None]))
    return float(np.abs(objective.gram.centred_gradient(to_host(gradient))[0, objective.is_penalised]).max())


def _delta(rows: Dataset, errors: np.ndarray) -> float:
    sizes = np.abs(errors)
    typical = quantile(sizes, 0.5, rows.weights) or rows.mean(lambda _: sizes)
    return float(f"{DELTA_IN_DEVIATIONS * typical / MEDIAN_ERROR:.2g}")
