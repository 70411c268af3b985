"""From settings to results: starts, automatic rates, the optimum to aim at, and batches that fit memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gradsweep.core.device import to_host
from gradsweep.core.loop import Batch, Progress, Trace, descend, path_steps, unwatched
from gradsweep.core.objectives import Objective
from gradsweep.core.optimizers import OPTIMIZERS, STABLE_RATES, lbfgs
from gradsweep.errors import InputError

TOLERANCE = 1e-12
AT_OPTIMUM = 1e-9  # a run that ends this near has converged, even if it was asked to go on
BATCH_BYTES = 2**28
QUICK_STEPS = 500  # within which `auto` lets Nesterov arrive
QUICK_WORK = 500_000  # multiply-adds in one product, above which it doesn't wait for that


@dataclass(frozen=True)
class Setting:
    optimizer: str = "nesterov"  # or auto: Nesterov if that arrives quickly, otherwise the fastest solver
    learning_rate: float | None = None  # None is a safe step from the curvature
    l2: float = 0.0
    iterations: int = 10_000
    tolerance: float = TOLERANCE
    init: str | float | tuple[float, ...] = "zeros"
    seed: int = 0


@dataclass(frozen=True)
class Fit:
    optimizer: str
    outcome: str  # converged, stopped or diverged
    costs: np.ndarray  # at step 0, 1, … the last
    steps: np.ndarray  # the steps of the path
    path: np.ndarray  # (steps, outputs, features + 1): the weights, then the intercept
    learning_rate: float | None  # None where the optimizer has none
    l2: float
    gap: float | None  # (J − J*) / the intercept-only model's cost, if J* is known
    stable_rate: float | None  # given where the run did not converge

    @property
    def weights(self) -> np.ndarray:
        return self.path[-1]


def fit(objective: Objective, settings: Sequence[Setting], progress: Progress = unwatched) -> list[Fit]:
    """Train every setting; those with one optimizer train together."""
    fits: dict[int, Fit] = {}
    for runs in batches(settings, objective.parameters):

        def advance(share: float, size: int = len(runs)) -> None:
            progress((len(fits) + share * size) / len(settings))

        chosen = [settings[run] for run in runs]
        results = (_fit_auto if chosen[0].optimizer == "auto" else _fit_batch)(objective, chosen, advance)
        fits.update(zip(runs, results, strict=True))
    return [fits[run] for run in range(len(settings))]


def batches(settings: Sequence[Setting], parameters: int) -> Iterator[list[int]]:
    """Positions of settings that can train together, with histories of at most BATCH_BYTES."""
    for optimizer in dict.fromkeys(setting.optimizer for setting in settings):
        runs = [run for run, setting in enumerate(settings) if setting.optimizer == optimizer]
        budget = max(settings[run].iterations for run in runs)
        size = max(1, BATCH_BYTES // (8 * (budget + (len(path_steps(budget)) + 150) * parameters)))
        yield from (runs[first : first + size] for first in range(0, len(runs), size))


def optimum(objective: Objective, l2: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights and cost at the minimum for each l2. The cost is NaN where the search didn't settle."""
    l2, position = np.unique(l2, return_inverse=True)
    if objective.target is not None:
        weights = objective.factor.least_squares(objective.target, l2)
        return weights[position], cost(objective, weights, l2)[position]
    zeros, each = np.zeros((len(l2), objective.parameters)), np.ones(len(l2), int)
    goal = _finest(objective) * objective.baseline
    traces = descend(objective, lbfgs, Batch(zeros, 0.0 * each, l2, 3000 * each, goal * each, zeros))
    costs = [trace.costs[-1] if trace.outcome == "converged" else np.nan for trace in traces]
    return np.array([trace.path[-1] for trace in traces])[position], np.array(costs)[position]


def cost(objective: Objective, weights: np.ndarray, l2: np.ndarray) -> np.ndarray:
    """J at each row of `weights`, in one call."""
    loss = to_host(objective.loss(objective.device.put(weights))[0])
    return loss + 0.5 * (objective.penalties(l2) * weights**2).sum(axis=1)


def to_parameters(weights: np.ndarray, intercept: bool) -> np.ndarray:
    """(…, outputs, features + 1) with the intercept last, to the core's flat layout."""
    ordered = np.roll(weights, 1, axis=-1)[..., 1 - intercept :]
    return ordered.reshape(*weights.shape[:-2], -1)


def from_parameters(parameters: np.ndarray, objective: Objective) -> np.ndarray:
    ordered = parameters.reshape(len(parameters), objective.outputs, objective.inputs)
    intercept = ordered[..., :1] if objective.intercept else np.zeros_like(ordered[..., :1])
    return np.concatenate([ordered[..., int(objective.intercept) :], intercept], axis=-1)


def start(setting: Setting, outputs: int, features: int, intercept: bool) -> np.ndarray:
    """The parameters at step 0."""
    shape = outputs, features + intercept
    if setting.init == "normal":
        weights = np.random.default_rng(setting.seed).normal(size=shape)
    elif setting.init == "uniform":
        weights = np.random.default_rng(setting.seed).uniform(-1, 1, shape)
    elif not isinstance(setting.init, tuple):
        weights = np.full(shape, 0.0 if setting.init == "zeros" else float(setting.init))
    elif len(setting.init) == outputs * shape[1]:
        weights = np.array(setting.init, float).reshape(shape)
    else:
        raise InputError(
            f"train.init has {len(setting.init)} numbers, but this model needs {outputs * shape[1]}: "
            f"{features} for the weights{', then the intercept' * intercept}"
            f"{f', for each of {outputs} classes' * (outputs > 1)}."
        )
    return np.roll(weights, int(intercept), axis=1).ravel()


def check(setting: Setting, classes: int, features: int, intercept: bool) -> None:
    """Refuse a setting that can't train this model."""
    if setting.optimizer == "exact" and classes:
        raise InputError("train.optimizer=exact solves least squares only. Use train.optimizer=lbfgs.")
    if isinstance(setting.init, tuple):
        start(setting, classes if classes > 2 else 1, features, intercept)


def _finest(objective: Objective) -> float:
    """The smallest tolerance that the precision can certify."""
    return 1e-14 if objective.noise < 1e-10 else 1e-10


def _rate(objective: Objective, setting: Setting) -> float:
    if setting.optimizer in ("exact", "lbfgs"):
        return 0.0
    if setting.learning_rate is not None:
        return setting.learning_rate
    curvature = objective.curvature + setting.l2 or 1.0
    if setting.optimizer == "adam":  # its steps are in the weights' units, not the gradient's
        reach = 1.0 if objective.target is None else float(np.linalg.norm(objective.target))
        return 0.05 * reach / curvature**0.5
    return 1 / curvature


def _fit_auto(objective: Objective, settings: Sequence[Setting], progress: Progress) -> list[Fit]:
    fits: dict[int, Fit] = {}
    if objective.work <= QUICK_WORK:
        tried = _fit_batch(
            objective, [replace(s, optimizer="nesterov", iterations=QUICK_STEPS) for s in settings], progress
        )
        fits = {
            run: fit for run, fit in enumerate(tried) if fit.outcome == "converged" and len(fit.costs) <= QUICK_STEPS
        }
    if slow := [run for run in range(len(settings)) if run not in fits]:
        fastest = "lbfgs" if objective.target is None else "exact"
        solved = _fit_batch(objective, [replace(settings[run], optimizer=fastest) for run in slow], progress)
        fits.update(zip(slow, solved, strict=True))
    return [fits[run] for run in range(len(settings))]


def _unit(objective: Objective, lowest: np.ndarray) -> np.ndarray:
    """What a tolerance is a share of: the intercept-only model's cost, or less where a fit can be all but perfect.

    The default tolerance then leaves a gap of at most a millionth of the lowest cost, unless that is lost in rounding.
    """
    unit = np.full(len(lowest), objective.baseline or 1.0)
    if objective.target is None or not objective.baseline:
        return unit
    return np.fmin(unit, np.maximum(1e6 * lowest, 1e-13 * objective.target @ objective.target))


def _fit_batch(objective: Objective, settings: Sequence[Setting], progress: Progress) -> list[Fit]:
    name = settings[0].optimizer
    features = objective.inputs - objective.intercept
    starts = np.array([start(s, objective.outputs, features, objective.intercept) for s in settings])
    rates = np.array([_rate(objective, s) for s in settings])
    l2 = np.array([s.l2 for s in settings], float)
    tolerance = np.array([max(s.tolerance, _finest(objective)) if s.tolerance else -np.inf for s in settings])

    # L-BFGS is how the optimum is found, so only a run of it that stops short needs to be told where that is.
    best, lowest = (starts, np.full(len(l2), np.nan)) if name == "lbfgs" else optimum(objective, l2)
    if name == "exact":
        costs = np.column_stack([cost(objective, starts, l2), lowest])
        paths = np.stack([starts, best], axis=1)
        traces = [Trace("converged", c, np.arange(2), path) for c, path in zip(costs, paths, strict=True)]
    else:
        goal = np.where(np.isfinite(lowest) | (name == "lbfgs"), tolerance * _unit(objective, lowest), -np.inf)
        batch = Batch(starts, rates, l2, np.array([s.iterations for s in settings]), goal, best)
        traces = descend(objective, OPTIMIZERS[name], batch, progress)
    short = np.array([trace.outcome == "stopped" for trace in traces])
    if name == "lbfgs" and short.any():
        lowest[short] = optimum(objective, l2[short])[1]

    fits = []
    near = max(AT_OPTIMUM, objective.noise) * _unit(objective, lowest)
    for trace, rate, penalty, floor, allowed in zip(traces, rates.tolist(), l2.tolist(), lowest, near, strict=True):
        gap = max(0.0, float(trace.costs[-1] - floor) / (objective.baseline or 1.0)) if np.isfinite(floor) else None
        there = trace.outcome == "stopped" and trace.costs[-1] - floor <= allowed
        outcome = "converged" if there else trace.outcome
        limit = None
        if outcome != "converged" and name in STABLE_RATES:
            limit = STABLE_RATES[name] / (objective.curvature + penalty)
        path = from_parameters(trace.path, objective)
        fits.append(Fit(name, outcome, trace.costs, trace.steps, path, rate or None, penalty, gap, limit))
    return fits
