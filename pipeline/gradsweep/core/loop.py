"""The one training loop. A single run is a batch of one.

Steps are taken in blocks, and only then are the costs read, so a GPU is not waited for on each step.
A run ends at the first step in the block that ends it, so the block's length changes no result.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from gradsweep.core import stopping
from gradsweep.core.batch import Batch, Progress, unwatched
from gradsweep.core.device import Array, each_array, like, to_host
from gradsweep.core.history import History, Trace
from gradsweep.core.landscape import Landscape, Point
from gradsweep.core.objective import Objective
from gradsweep.core.outcome import Outcome


class Stepper(Protocol):
    """A solver that takes steps. Its state is nested tuples of arrays, each with the runs on its first axis."""

    name: str

    def start(self, at: Point, on: Landscape) -> Any: ...

    def step(self, at: Point, state: Any, on: Landscape) -> tuple[Point, Any]: ...

    def gap(self, at: Point, state: Any, on: Landscape) -> Array:
        """A bound on J − J*, or a generous estimate."""

    def block_length(self, objective: Objective, runs: int) -> int:
        """Long enough to hide the bookkeeping, and short enough to waste little after a run's end."""


class _Block(NamedTuple):
    """Some steps of the live trajectories, from the last of the block before."""

    steps: np.ndarray
    weights: list[Array]
    costs: np.ndarray  # (steps, live)
    gaps: np.ndarray  # the same, or empty


def descend(
    objective: Objective, solver: Stepper, batch: Batch, progress: Progress = unwatched, optimum: Array = None
) -> list[Trace]:
    """`optimum` holds each run's weights at J*, for a solver whose gap needs them."""
    first_runs, trajectory_of = batch.trajectories()
    history = History(int(batch.budget.max()), len(first_runs), objective.parameters)
    pending, live = np.arange(batch.runs), np.arange(len(first_runs))
    traces: dict[int, Trace] = {}

    def landscape(runs: np.ndarray) -> Landscape:
        return Landscape(objective, batch.take(runs), None if optimum is None else optimum[runs])

    on, step, is_watched = landscape(first_runs), 0, bool(batch.tolerance.any())
    with np.errstate(all="ignore"):  # a diverging run overflows
        at = on.visit(objective.device.put(on.batch.start))
        state = solver.start(at, on)
        while pending.size:
            length = min(solver.block_length(objective, len(live)), batch.budget[pending].max() - step)
            at, state, block = _take_steps(solver, at, state, on, np.arange(step, step + length + 1), is_watched)
            step += length
            history.add(block.steps, live, block.costs, block.weights)
            column = np.searchsorted(live, trajectory_of[pending])
            goes_on = np.ones(len(pending), bool)
            for i, outcome, end, weights in _endings(objective, batch, pending, column, block, history, live):
                traces[pending[i]] = history.trace(solver.name, outcome, live[column[i]], end, weights)
                goes_on[i] = False

            pending, needed = pending[goes_on], np.unique(column[goes_on])
            if 0 < len(needed) < len(live):  # finished trajectories leave the batch
                live, (at, state) = live[needed], _of_runs((at, state), needed)
                on = landscape(first_runs[live])
            progress(1 - (batch.budget[pending] - step).sum() / max(1, batch.budget.sum()))
    return [traces[run] for run in range(batch.runs)]


def _take_steps(
    solver: Stepper, at: Point, state: Any, on: Landscape, steps: np.ndarray, is_watched: bool
) -> tuple[Point, Any, _Block]:
    weights, costs, gaps = [], [], []
    for i in range(len(steps)):
        if i:
            at, state = solver.step(at, state, on)
        weights.append(at.weights)
        costs.append(at.cost)
        if is_watched:
            gaps.append(solver.gap(at, state, on))
    seen = to_host(np.stack(costs + gaps))
    return at, state, _Block(steps, weights, seen[: len(steps)], seen[len(steps) :])


def _endings(
    objective: Objective,
    batch: Batch,
    runs: np.ndarray,
    column: np.ndarray,  # of each run in the block
    block: _Block,
    history: History,
    live: np.ndarray,
) -> Iterator[tuple[int, Outcome, int, np.ndarray]]:
    """For each run that ends in this block: its place among the runs, its outcome, and its last step and weights."""
    costs = block.costs[:, column]
    failed = stopping.failures(history.costs, block.steps, live, objective.baseline)[:, column]
    arrived = np.zeros_like(failed)
    if len(block.gaps):
        arrived = block.gaps[:, column] <= stopping.goal(objective, batch.tolerance[runs], costs)
    over = failed | arrived | (block.steps[:, None] >= batch.budget[runs])
    fetched: dict[int, np.ndarray] = {}
    for i in np.flatnonzero(over.any(axis=0)).tolist():
        end = int(over[:, i].argmax())
        if arrived[end, i] and not failed[end, i]:
            outcome = Outcome.CONVERGED
        elif failed[end, i] or stopping.is_above(costs[end, i], history.costs[0, live[column[i]]], objective.baseline):
            outcome = Outcome.DIVERGED
        else:
            outcome = Outcome.STOPPED
        if end and not np.isfinite(costs[end, i]):
            end -= 1  # keep the finite history
        if end not in fetched:
            fetched[end] = to_host(block.weights[end])
        yield i, outcome, block.steps[end], fetched[end][column[i]]


def _of_runs(arrays: Any, runs: np.ndarray) -> Any:
    return each_array(lambda array: array[like(array, runs)], arrays)
