"""The one training loop. A single run is a batch of one.

Steps are taken in blocks, and only then are the costs read, so a GPU is not waited for on each step.
A run ends at the first step in the block that ends it, so the block's length changes no result.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gradsweep.core.device import Array, fused, to_host
from gradsweep.core.objectives import Objective
from gradsweep.core.optimizers import Landscape, Memory, Optimizer, Point, lbfgs, lbfgs_gap

BLOW_UP = 1e10  # times the cost at the start
PATIENCE = 100  # steps
PATH_POINTS = 200

Progress = Callable[[float], object]  # is told the share of the step budget that is spent


def unwatched(share: float) -> None:
    """Progress that nobody follows."""


class Batch(NamedTuple):
    """One entry for each run."""

    start: np.ndarray  # (runs, parameters)
    rate: np.ndarray
    l2: np.ndarray
    budget: np.ndarray
    goal: np.ndarray  # a run ends when J − J* is certain to be at most this; −∞ never ends it
    optimum: np.ndarray  # (runs, parameters): the weights at J*


class Trace(NamedTuple):
    outcome: str  # converged, stopped or diverged
    costs: np.ndarray  # at step 0, 1, … the last
    steps: np.ndarray  # about PATH_POINTS of them, with the first ones and the last
    path: np.ndarray  # the weights at those steps


def descend(objective: Objective, optimizer: Optimizer, batch: Batch, progress: Progress = unwatched) -> list[Trace]:
    # Runs that differ only in when they stop follow one trajectory.
    keys = np.column_stack([batch.rate, batch.l2, batch.start])
    leaders: dict[bytes, int] = {}
    leader_of = np.array([leaders.setdefault(key.tobytes(), run) for run, key in enumerate(keys)])
    first_runs, trajectory = np.unique(leader_of, return_inverse=True)

    record = _Record(int(batch.budget.max()), len(first_runs), objective.parameters)
    pending, live = np.arange(len(keys)), np.arange(len(first_runs))
    traces: dict[int, Trace] = {}
    watched = bool(np.isfinite(batch.goal).any())
    on, gap = _landscape(objective, optimizer, batch, first_runs)
    memory: Memory = ()
    step = 0
    with np.errstate(all="ignore"):  # a diverging run overflows
        at = on.visit(objective.device.put(batch.start[first_runs]))
        while pending.size:
            length = min(_block_length(objective, optimizer, len(live)), batch.budget[pending].max() - step)
            weights, costs, gaps = [at.weights], [at.cost], [gap(at, memory)] if watched else []
            for _ in range(length):
                at, memory = optimizer(at, memory, on)
                weights.append(at.weights)
                costs.append(at.cost)
                if watched:
                    gaps.append(gap(at, memory))
            steps = np.arange(step, step + length + 1)
            step += length
            seen = to_host(np.stack(costs + gaps))  # (steps, then as many gaps if watched; live)
            record.add(steps, live, seen[: len(steps)], weights)

            place = np.searchsorted(live, trajectory[pending])
            failed = record.failures(steps, live, objective.baseline)[:, place]
            arrived = seen[len(steps) :, place] <= batch.goal[pending] if watched else np.zeros_like(failed)
            over = failed | arrived | (steps[:, None] >= batch.budget[pending])
            ended = over.any(axis=0)
            fetched: dict[int, np.ndarray] = {}  # the weights at each step where a run ended
            for i in np.flatnonzero(ended):
                run, end = pending[i], over[:, i].argmax()
                outcome = "diverged" if failed[end, i] else "converged" if arrived[end, i] else "stopped"
                if end and not np.isfinite(seen[end, place[i]]):
                    end -= 1  # keep the finite history
                if end not in fetched:
                    fetched[end] = to_host(weights[end])
                last = fetched[end][place[i]]
                traces[run] = record.trace(outcome, trajectory[run], steps[end], last, objective.baseline)

            pending, needed = pending[~ended], np.unique(place[~ended])
            if 0 < len(needed) < len(live):  # finished trajectories leave the batch
                live, keep = live[needed], objective.device.put(needed)
                at, memory = Point(*(part[keep] for part in at)), tuple(part[keep] for part in memory)
                on, gap = _landscape(objective, optimizer, batch, first_runs[live])
            progress(1 - (batch.budget[pending] - step).sum() / max(1, batch.budget.sum()))
    return [traces[run] for run in range(len(keys))]


def path_steps(last: int) -> np.ndarray:
    """The steps whose weights are kept: each of the first 50, then one every 2%."""
    steps = [0]
    while steps[-1] < last:
        steps.append(int(steps[-1] * 1.02) + 1)
    return np.array(steps)


def _block_length(objective: Objective, optimizer: Optimizer, runs: int) -> int:
    """Long enough to hide the bookkeeping, and short enough to waste little after a run's end."""
    if objective.device.is_gpu:
        return 4 if optimizer is lbfgs else 32
    return 1 if optimizer is lbfgs else int(np.clip(5e7 // (objective.work * runs), 1, 100))


def _landscape(
    objective: Objective, optimizer: Optimizer, batch: Batch, runs: np.ndarray
) -> tuple[Landscape, Callable[[Point, Memory], Array]]:
    """What the optimizer sees of these runs, and a measure of J − J*."""
    put, l2 = objective.device.put, batch.l2[runs]
    penalties = put(objective.penalties(l2)) if l2.any() else None
    optimum = put(batch.optimum[runs])
    if optimizer is lbfgs:
        bases, gains = zip(*objective.factor.inverses(objective.bound, l2), strict=True)
        basis, gain = put(np.vstack(bases)), put(np.repeat(np.hstack(gains), objective.outputs, axis=0))

    def visit(weights: Array) -> Point:
        at = Point(weights, *objective.loss(weights))
        return at if penalties is None else _penalised(at, penalties)

    def precondition(gradient: Array) -> Array:
        flat = gradient.reshape(-1, objective.inputs)
        return (flat.dot(basis.T) * gain).dot(basis).reshape(gradient.shape)

    def convexity_gap(at: Point, memory: Memory) -> Array:
        return _convexity_gap(at, optimum)

    rate = put(np.repeat(batch.rate[runs, None], objective.parameters, axis=1))
    return Landscape(visit, rate, precondition, objective.noise), lbfgs_gap if optimizer is lbfgs else convexity_gap


@fused
def _penalised(at: Point, penalties: Array) -> Point:
    pull = penalties * at.weights
    return Point(at.weights, at.cost + 0.5 * np.vecdot(pull, at.weights), at.gradient + pull)


@fused
def _convexity_gap(at: Point, optimum: Array) -> Array:
    """J − J* ≤ ∇J·(w − w*), which doesn't drown in rounding as the difference of two costs does."""
    return np.vecdot(at.gradient, at.weights - optimum)


class _Record:
    """Every trajectory's costs, and its weights at the path's steps."""

    def __init__(self, budget: int, trajectories: int, parameters: int) -> None:
        self.steps = path_steps(budget)
        self.costs = np.empty((budget + 1, trajectories))
        self.path = np.empty((len(self.steps), trajectories, parameters))

    def add(self, steps: np.ndarray, live: np.ndarray, costs: np.ndarray, weights: list[Array]) -> None:
        self.costs[steps[0] : steps[-1] + 1, live] = costs
        low, high = np.searchsorted(self.steps, [steps[0], steps[-1] + 1])
        if high > low:
            kept = [weights[step - steps[0]] for step in self.steps[low:high]]
            self.path[low:high, live] = to_host(np.stack(kept))

    def failures(self, steps: np.ndarray, live: np.ndarray, baseline: float) -> np.ndarray:
        """Where a cost blew up, or has stayed above step 0's without falling: (steps, live)."""
        start, costs = self.costs[0, live], self.costs[steps[0] : steps[-1] + 1, live]
        failed = ~np.isfinite(costs) | (costs > BLOW_UP * np.maximum(start, baseline))
        for i in np.flatnonzero((steps % PATIENCE == 0) & (steps > PATIENCE)):
            window = self.costs[steps[i] + 1 - 2 * PATIENCE : steps[i] + 1, live]
            earlier, recent = window.reshape(2, PATIENCE, -1).min(axis=1)
            failed[i] |= _above(recent, start, baseline) & (recent >= earlier)
        return failed

    def trace(self, outcome: str, trajectory: int, end: int, weights: np.ndarray, baseline: float) -> Trace:
        costs = self.costs[: end + 1, trajectory].copy()
        if outcome == "stopped" and _above(costs[-1], costs[0], baseline):
            outcome = "diverged"
        kept = np.arange(np.searchsorted(self.steps, end))
        if len(kept) >= PATH_POINTS:
            kept = np.r_[:50, np.linspace(50, kept[-1], PATH_POINTS - 51).astype(int)]
        path = np.concatenate([self.path[kept, trajectory], weights[None]])
        return Trace(outcome, costs, np.append(self.steps[kept], end), path)


def _above(cost: Array, start: Array, baseline: float) -> Array:
    return cost > start * (1 + 1e-6) + 1e-12 * baseline  # by more than rounding
