"""When a run has arrived, and when it has failed."""

import numpy as np

from gradsweep.core.device import Array
from gradsweep.core.objective import Objective

AT_OPTIMUM = 1e-9  # a run that ends this near has converged, even if it was asked to go on
BLOW_UP = 1e10  # times the cost at the start
PATIENCE = 100  # steps


def finest(objective: Objective) -> float:
    """The smallest tolerance that the precision can certify."""
    return 1e-14 if objective.precision == "float64" else 1e-10


def goal(objective: Objective, tolerance: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """A run at this cost ends when J − J* is certain to be at most this."""
    return np.where(tolerance > 0, np.maximum(tolerance, finest(objective)) * _unit(objective, cost), -np.inf)


def near(objective: Objective, cost: Array) -> Array:
    """The gap within which a run whose steps ran out has converged all the same."""
    return max(AT_OPTIMUM, objective.noise) * _unit(objective, cost)


def failures(costs: np.ndarray, steps: np.ndarray, live: np.ndarray, baseline: float) -> np.ndarray:
    """Where a cost blew up, or has stayed above step 0's without falling: (steps, live). `costs` is all the history."""
    start, latest = costs[0, live], costs[steps[0] : steps[-1] + 1, live]
    failed = ~np.isfinite(latest) | (latest > BLOW_UP * np.maximum(start, baseline))
    for i in np.flatnonzero((steps % PATIENCE == 0) & (steps > PATIENCE)):
        window = costs[steps[i] + 1 - 2 * PATIENCE : steps[i] + 1, live]
        earlier, recent = window.reshape(2, PATIENCE, -1).min(axis=1)
        failed[i] |= is_above(recent, start, baseline) & (recent >= earlier)
    return failed


def is_above(cost: Array, start: Array, baseline: float) -> Array:
    """By more than rounding."""
    return cost > start * (1 + 1e-6) + 1e-12 * baseline


def _unit(objective: Objective, cost: Array) -> Array:
    """What a tolerance is a share of: the baseline's cost, or less where a fit of numbers is all but perfect.

    The default tolerance then leaves a gap of at most a millionth of the cost, unless that is lost in rounding.
    """
    if objective.family.has_classes or objective.precision != "float64" or not objective.baseline:
        return objective.baseline or 1.0
    if objective.family.link == "log":
        floor = 1e-9 * objective.baseline
    else:
        floor = 1e-13 * objective.typical_curvature * objective.mean_square
    return np.fmin(objective.baseline, np.maximum(1e6 * cost, floor))
