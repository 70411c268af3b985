"""From hyperparameters to results, in batches that fit memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gradsweep.core import stopping
from gradsweep.core.batch import Batch, Progress, unwatched
from gradsweep.core.families.base import Family
from gradsweep.core.history import PATH_NUMBERS, PATH_POINTS, Trace, curve_steps, path_steps, thinned
from gradsweep.core.hyperparameters import Hyperparameters
from gradsweep.core.objective import Objective
from gradsweep.core.outcome import Outcome
from gradsweep.core.solvers import solver_named
from gradsweep.core.solvers.fastest import optimum
from gradsweep.errors import InputError

BATCH_BYTES = 2**28
WORKING = 80  # arrays the size of the weights that a solver holds


@dataclass(frozen=True)
class Fit:
    optimizer: str
    outcome: Outcome
    costs: np.ndarray  # at step 0, 1, … the last
    steps: np.ndarray  # the steps of the path
    path: np.ndarray  # (steps, outputs, features + 1), with an intercept of 0 where none is fitted
    learning_rate: float | None  # None where the optimizer has none
    l1: float
    l2: float
    gap: float | None  # (J − J*) / the intercept-only model's cost, if J* is known
    stable_rate: float | None  # given where the run did not converge

    @property
    def weights(self) -> np.ndarray:
        return self.path[-1]

    @property
    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Some steps and their costs."""
        is_short = PATH_NUMBERS // self.weights.size < PATH_POINTS
        steps = curve_steps(len(self.costs) - 1) if is_short else self.steps
        return steps, self.costs[steps]


def fit(objective: Objective, runs: Sequence[Hyperparameters], progress: Progress = unwatched) -> list[Fit]:
    """Train every run; those with one optimizer train together."""
    fits: dict[int, Fit] = {}
    for positions in batches(runs, objective.parameters):

        def advance(share: float, size: int = len(positions)) -> None:
            progress((len(fits) + share * size) / len(runs))

        fits.update(zip(positions, _fit_batch(objective, [runs[i] for i in positions], advance), strict=True))
    return [fits[position] for position in range(len(runs))]


def batches(runs: Sequence[Hyperparameters], parameters: int) -> Iterator[list[int]]:
    """Positions of runs that can train together, with histories of at most BATCH_BYTES."""
    for optimizer in dict.fromkeys(run.optimizer for run in runs):
        alike = [position for position, run in enumerate(runs) if run.optimizer == optimizer]
        budget = max(runs[position].iterations for position in alike)
        size = max(1, BATCH_BYTES // (8 * (budget + (len(path_steps(budget, parameters)) + WORKING) * parameters)))
        yield from (alike[first : first + size] for first in range(0, len(alike), size))


def check(run: Hyperparameters, family: Family, features: int, intercept: bool) -> None:
    """Refuse a run that can't train this model."""
    if refusal := solver_named(run.optimizer).refusal(family, features, run.l1):
        raise InputError(f"train.optimizer={run.optimizer} {refusal}. Use train.optimizer=auto.")
    if isinstance(run.init, tuple):
        start(run, family.outputs, features, intercept)


def start(run: Hyperparameters, outputs: int, features: int, intercept: bool) -> np.ndarray:
    """The parameters at step 0."""
    size = outputs * (features + intercept)
    if run.init == "normal":
        return np.random.default_rng(run.seed).normal(size=size)
    if run.init == "uniform":
        return np.random.default_rng(run.seed).uniform(-1, 1, size)
    if not isinstance(run.init, tuple):
        return np.full(size, 0.0 if run.init == "zeros" else float(run.init))
    if len(run.init) == size:
        return np.array(run.init, float)
    needs = f"{features} for the weights, then the intercept" if intercept else f"{features} for the weights"
    needs += f", for each of {outputs} classes" if outputs > 1 else ""
    raise InputError(f"train.init has {len(run.init)} numbers, but this model needs {size}: {needs}.")


def as_weights(parameters: np.ndarray, objective: Objective) -> np.ndarray:
    """(runs, parameters) → (runs, outputs, features + 1)."""
    weights = parameters.reshape(len(parameters), objective.outputs, objective.inputs)
    return weights if objective.intercept else np.pad(weights, ((0, 0), (0, 0), (0, 1)))


def _fit_batch(objective: Objective, runs: Sequence[Hyperparameters], progress: Progress) -> list[Fit]:
    batch = Batch(
        start=np.array([start(run, objective.outputs, objective.rows.features, objective.intercept) for run in runs]),
        rate=np.array([run.learning_rate for run in runs], float),
        l1=np.array([run.l1 for run in runs], float),
        l2=np.array([run.l2 for run in runs], float),
        budget=np.array([run.iterations for run in runs]),
        tolerance=np.array([run.tolerance for run in runs], float),
    )
    traces = solver_named(runs[0].optimizer).solve(objective, batch, progress)
    lowest = np.array([trace.lowest for trace in traces], float)
    unsure = np.array([trace.outcome == Outcome.STOPPED and not trace.is_judged for trace in traces])
    if unsure.any():
        lowest[unsure] = optimum(objective, batch.l1[unsure], batch.l2[unsure])[1]
    excess = [trace.costs[-1] for trace in traces] - lowest
    is_there = excess <= stopping.near(objective, lowest)
    gaps = np.maximum(excess, 0) / (objective.baseline or 1.0)
    return [_result(objective, *each) for each in zip(runs, traces, gaps.tolist(), is_there.tolist(), strict=True)]


def _result(objective: Objective, run: Hyperparameters, trace: Trace, gap: float, is_there: bool) -> Fit:
    outcome = Outcome.CONVERGED if trace.outcome == Outcome.STOPPED and is_there else trace.outcome
    kept = thinned(trace.steps, max(2, PATH_NUMBERS // objective.parameters))
    return Fit(
        trace.optimizer,
        outcome,
        trace.costs,
        trace.steps[kept],
        as_weights(trace.path[kept], objective),
        trace.learning_rate,
        float(run.l1),
        float(run.l2),
        gap if np.isfinite(gap) else None,
        None if outcome == Outcome.CONVERGED else trace.stable_rate,
    )
