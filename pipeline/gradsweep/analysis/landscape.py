"""The cost over two parameters, by exhaustive search, and what scaling does to it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gradsweep.core import fit as core
from gradsweep.core.design.dense import Dense
from gradsweep.core.hyperparameters import Hyperparameters
from gradsweep.core.objective import Objective
from gradsweep.core.penalties import Penalty
from gradsweep.core.solvers.fastest import optimum
from gradsweep.errors import InputError
from gradsweep.portable.preparation import Preparation, find
from gradsweep.settings import Settings
from gradsweep.stages import train
from gradsweep.stages.scale import Prepared

MAX_POINTS = 250_000
MAX_NUMBERS = 5e7  # grid points × parameters
GRID_WORK = 2e10  # multiply-adds for one grid, past which any loss but least squares is taken on a sample of the rows
GD_STEPS = 100_000
GD_TOLERANCE = 1e-6


class Axis(NamedTuple):
    output: int
    feature: int  # the last is the intercept
    name: str


@dataclass(frozen=True)
class Grid:
    x: np.ndarray
    y: np.ndarray
    cost: np.ndarray  # (y, x)
    rows: int  # that the cost was taken on


def choose_axes(
    preparation: Preparation, weights: np.ndarray, intercept: bool, x: str | None, y: str | None
) -> list[Axis]:
    """By default the largest standardised weight, against the next one or the intercept. There may be only one."""
    names, classes = [*preparation.names, "intercept"] if intercept else preparation.names, preparation.target.classes
    sizes = np.abs(weights[:, :-1]) * preparation.deviations / preparation.scales
    output = int(sizes.max(axis=1).argmax())
    wanted = {}
    for option, name in (("--x", x), ("--y", y)):
        if name is not None:
            if (found := find(name, names)) is None:
                listed = ", ".join(names[:30]) + (" …" if len(names) > 30 else "")
                raise InputError(f"{option} takes one of {listed}; not {name!r}.")
            wanted[option] = names.index(found)
    if len(set(wanted.values())) < len(wanted):
        raise InputError("--x and --y must differ.")
    by_size = [*np.argsort(-sizes[output]).tolist(), *range(len(preparation.names), len(names))]
    others = (i for i in by_size if i not in wanted.values())
    picked = [wanted[option] if option in wanted else next(others, None) for option in ("--x", "--y")]
    suffix = f" ({classes[output]})" if len(weights) > 1 else ""
    return [
        Axis(output, i, (f"weight of {names[i]}" if i < len(preparation.names) else names[i]) + suffix)
        for i in picked
        if i is not None
    ]


def span(values: np.ndarray, fitted: float, unit: float, points: int) -> np.ndarray:
    """Centred on the fitted value, and wide enough for all of `values`."""
    reach = 1.25 * max(np.abs(values - fitted).max(), 0.3 * unit) or 1.0
    return np.linspace(fitted - reach, fitted + reach, points)


def stated_span(start: float, stop: float, step: float) -> np.ndarray:
    if not (step > 0 and 1 <= (stop - start) / step <= MAX_POINTS):
        raise InputError(f"A range goes FROM a number up TO another, in at most {MAX_POINTS:,} STEPs above 0.")
    return start + step * np.arange(int((stop - start) / step + 1e-9) + 1)


def search(
    prepared: Prepared, settings: Settings, held: np.ndarray, fit: core.Fit, axes: list[Axis], spans: list[np.ndarray]
) -> Grid:
    """Every grid point is one run of one batch. The other parameters stay at their `held` values."""
    x, y = [*spans, np.zeros(1)][:2]
    limit = int(min(MAX_POINTS, MAX_NUMBERS // _grid_weights(held)))
    if len(x) * len(y) > limit:
        raise InputError(
            f"That grid has {len(x) * len(y):,} points, and this model's limit is {limit:,}. Use larger steps."
        )
    sample = _sampled(prepared, settings, GRID_WORK / (len(x) * len(y)), len(held) + 2)
    rows, outputs = train.fitted_rows(sample, settings.train).sample, len(held)
    # The grid's model has a feature for each axis, and one for each output that holds all its other weights.
    others, directions = held.copy(), np.zeros((len(axes), held.shape[1]))
    weights = np.tile(np.eye(outputs, outputs + len(axes)), (len(y), len(x), 1, 1))
    slopes = np.zeros((len(y), len(x), len(axes)))
    for i, (axis, values) in enumerate(zip(axes, (x[None, :], y[:, None]), strict=False)):
        others[axis.output, axis.feature], directions[i, axis.feature] = 0, 1
        weights[..., axis.output, outputs + i] = values
        slopes[..., i] = values if axis.feature < rows.features else 0
    features = replace(rows, offset=None).predictor(np.vstack([others, directions])).T
    objective = Objective(replace(rows, design=Dense(features)), train.family_of(sample, settings.train), False)
    with np.errstate(all="ignore"):
        loss = objective.loss(weights.reshape(len(y) * len(x), -1))[0].reshape(len(y), len(x))
        cost = loss + _penalty(slopes, fit) + _penalty(others[:, :-1].ravel(), fit)
    return Grid(x, y, cost, sample.sizes["train"])


def default_points(weights: np.ndarray) -> int:
    return 81 if _grid_weights(weights) <= 1000 else 31


def _grid_weights(weights: np.ndarray) -> int:
    return len(weights) * (len(weights) + 2)


def _penalty(slopes: np.ndarray, fit: core.Fit) -> np.ndarray:
    return Penalty(np.full(slopes.shape[-1], fit.l1), fit.l2).added(slopes, 0.0, 0.0)[0]


@dataclass(frozen=True)
class Descent:
    """Plain gradient descent from zeros at its automatic rate."""

    fit: core.Fit
    grid: Grid


def before_and_after(prepared: Prepared, settings: Settings, run: core.Fit, axes: list[Axis]) -> list[Descent]:
    """On the features as they are in the table, and standardised."""
    prepared = _sampled(prepared, settings, GRID_WORK / 5000, prepared.preparation.size)
    preparation, part = prepared.preparation, prepared.parts["train"].sample
    centres, scales = np.array(preparation.centres), np.array(preparation.scales)
    standard = (
        np.multiply(preparation.means, settings.train.intercept),
        np.where(preparation.deviations, preparation.deviations, 1),
    )
    found = []
    for own_centres, own_scales in ((0.0, 1.0), standard):
        design = part.design.scaled((own_centres - centres) / scales, own_scales / scales)
        problem = replace(prepared, parts={"train": replace(part, design=design)})
        objective = train.objective(problem, settings)
        budget = int(float(f"{np.clip(GRID_WORK / 5 / _cost_of_step(objective), 100, GD_STEPS):.1g}"))
        (fit,) = core.fit(
            objective, [Hyperparameters("gd", l1=run.l1, l2=run.l2, iterations=budget, tolerance=GD_TOLERANCE)]
        )
        best = core.as_weights(optimum(objective, np.array([run.l1]), np.array([run.l2]))[0], objective)
        # Both axes have one scale, or the valley's shape would be lost.
        reach = max(np.abs(fit.path - best)[:, axis.output, axis.feature].max() for axis in axes)
        spans = [span(np.array(centre + reach), centre, 0, 41) for centre in (best[0][axis[:2]] for axis in axes)]
        found.append(Descent(fit, search(problem, settings, best[0], run, axes, spans)))
    return found


def _cost_of_step(objective: Objective) -> float:
    """In multiply-adds, with a step's overhead counted as some."""
    return objective.work + (40_000 if objective.family.is_quadratic else 200_000)


def _sampled(prepared: Prepared, settings: Settings, work: float, features: int) -> Prepared:
    """Least squares needs the rows only once, so it keeps them all."""
    part, family = prepared.parts["train"].sample, train.family_of(prepared, settings.train)
    rows = max(500, int(work / ((features + 30) * family.outputs)))
    if family.is_quadratic or rows >= part.count:
        return prepared
    kept = np.argsort(part.y, kind="stable")[np.linspace(0, len(part.y) - 1, rows).astype(int)]  # in proportion
    return replace(prepared, parts={"train": part.take(kept)})
