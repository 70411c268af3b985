"""A grid of settings over arrays or a DataFrame, trained as one batch."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gradsweep.api import matrices
from gradsweep.core.device import is_on_gpu, to_host
from gradsweep.core.outcome import Outcome
from gradsweep.errors import InputError
from gradsweep.ranking import grouped, rank
from gradsweep.records import IDENTITY, ROWS_DIGEST, Run
from gradsweep.settings import DEFAULTS, RULES, Settings, as_given, text, update
from gradsweep.stages.encode import encode
from gradsweep.stages.load import from_frame
from gradsweep.sweep import plan
from gradsweep.sweep.batches import results
from gradsweep.training.batches import Group, loss_tags
from gradsweep.workspace.project import Project


def grid_sweep(X: Any, y: Any, grid: Mapping[str, Any], *, track: bool = False, **settings: Any) -> pd.DataFrame:
    """Train every combination in `grid`, and return a row for each, best first.

    X is an array, a sparse matrix, or a DataFrame that may have text and gaps; y is an array, or a column's name.
    The keys of `grid` and `settings` are the pipeline's, and `train.` may be left off. A list, tuple, range or
    array in `grid` is swept, and any other value is fixed. `track=True` logs the sweep to MLflow.

    Each row has the swept values, `outcome`, `steps`, `cost`, the metrics, `cost_history` and a `model` whose
    `predict` takes raw rows. Only rows with the same `group` can be compared. A swept `model` is in the column
    `family`.
    """
    axes = {key: list(values) for key, values in grid.items() if isinstance(values, list | tuple | range | np.ndarray)}
    fixed = {key: value for key, value in (dict(grid) | settings).items() if key not in axes}
    choices = [dict(zip(axes, picked, strict=True)) for picked in itertools.product(*axes.values())]
    if not choices:
        raise InputError("A key of the grid has no values.")
    frame, target = _frame(X, y)
    base = update(DEFAULTS, {"data.path": "(in memory)", "data.target": target} | _dotted(fixed))
    base = replace(base, device="gpu") if is_on_gpu(X) and base.device in ("auto", "cpu") else base
    runs = as_given([update(base, _dotted(choice)) for choice in choices], [*axes, *fixed])

    project, table = Project.find(), from_frame(frame)
    if not matrices.is_matrix(X):
        groups = plan.plan(runs, project, table)
    elif track and is_on_gpu(X):
        raise InputError("Tracking needs the table on the host. Pass X.get(), with device='gpu'.")
    else:
        alike = grouped(runs, plan.preparation_key)
        groups = [matrices.group(X, encode(table, each[0].data, each[0].model), each) for each in alike]
    found = _tracked(groups, project) if track else _untracked(groups)

    return _ranked_rows(groups, found, dict(zip(runs, choices, strict=True)))


def _ranked_rows(groups: Sequence[Group], found: Mapping[str, Any], choices: Mapping[Settings, dict]) -> pd.DataFrame:
    rows: list[dict[str, Any]] = []
    runs = []  # as the leaderboard takes them, each with its place among the rows as its ID
    for group in groups:
        prepared = group.prepared()
        for job in group.jobs:
            trained, columns = found[job.identity]
            fit = trained.fit
            scores = {"steps": len(fit.costs) - 1, "cost": fit.costs[-1], **columns}
            tags = {"outcome": fit.outcome, ROWS_DIGEST: prepared.rows_digest, **loss_tags(prepared, trained)}
            params = {key: text(job.params[key]) for key in ("model", "rank_by", "encode.log_target")}
            runs.append(Run("", job.name, params, scores, tags, id=str(len(rows))))
            swept = {"family" if key == "model" else key: value for key, value in choices[job.settings].items()}
            swept |= {key: fit.l1 for key in ("l1", "train.l1") if key in swept}  # a percentage as its number
            model = None if fit.outcome == Outcome.DIVERGED else trained.model(prepared)
            rows.append(swept | {"outcome": str(fit.outcome), **scores, "cost_history": fit.costs, "model": model})
    boards = enumerate(rank(runs), 1)
    return pd.DataFrame([rows[int(run.id)] | {"group": number} for number, board in boards for run in board.runs])


def _dotted(values: Mapping[str, Any]) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else value

    return {f"train.{key}" if f"train.{key}" in RULES else key: plain(value) for key, value in values.items()}


def _frame(X: Any, y: Any) -> tuple[pd.DataFrame, str]:
    """The table and its target's name. Of a sparse matrix or an array on the GPU it holds the target alone."""
    if isinstance(X, pd.DataFrame) and isinstance(y, str):
        return X, y
    if np.ndim(X) != 2 or np.shape(y) != np.shape(X)[:1]:
        raise InputError(f"X must be (rows, features) and y (rows,), not {np.shape(X)} and {np.shape(y)}.")
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(None if matrices.is_matrix(X) else X).add_prefix("x")
    name = "target"
    while name in frame:
        name += "_"
    return frame.assign(**{name: np.asarray(to_host(y))}), name


def _untracked(groups: Sequence[Group]) -> dict[str, Any]:
    return {job.identity: (trained, scores) for batch in results(groups) for job, trained, scores in batch}


def _tracked(groups: Sequence[Group], project: Project) -> dict[str, Any]:
    from gradsweep.sweep.tracked import track
    from gradsweep.tracking import open_store
    from gradsweep.tracking.entries import restore

    store, parts = open_store(project.root), ("train_", "validation_", "test_")
    return {
        run.tags[IDENTITY]: (
            restore(store, run).trained,
            {name: value for name, value in run.metrics.items() if name.startswith(parts)} | {"run_id": run.id},
        )
        for board in track(groups, project, store).boards
        for run in board.runs
    }
