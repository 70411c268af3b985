"""`gradsweep report`: the interactive page of a run or a sweep."""

import argparse
import contextlib
import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from gradsweep.analysis import diagnose
from gradsweep.analysis.study import study
from gradsweep.cli.subject import meant_run, restored, restored_descent
from gradsweep.cli.terminal import say
from gradsweep.core.design.dataset import Rows
from gradsweep.core.outcome import Outcome
from gradsweep.errors import InputError
from gradsweep.features.datasets import dataset
from gradsweep.files import write
from gradsweep.portable.model import Model
from gradsweep.portable.preparation import Preparation
from gradsweep.ranking import Leaderboard
from gradsweep.records import SWEEP, Run
from gradsweep.report.page import SweepRun, render
from gradsweep.stages.evaluate import evaluate
from gradsweep.stages.load import BUNDLED, Table, digest, load
from gradsweep.stages.scale import Prepared
from gradsweep.sweep.artifacts import drawn
from gradsweep.sweep.plan import plan
from gradsweep.tables.encoded import Chosen
from gradsweep.tracking import open_store
from gradsweep.tracking.client import Store
from gradsweep.tracking.entries import Stored
from gradsweep.workspace import memory
from gradsweep.workspace.lookup import find_sweep
from gradsweep.workspace.ownership import check_output
from gradsweep.workspace.project import Project


class _NoRows(Exception):
    """Why the rows that a run was trained on can't be had."""


def main(options: argparse.Namespace) -> None:
    project = Project.find()
    store = open_store(project.root)
    notes: list[str] = []
    title, run, board = _subject(project, store, options, notes)
    (stored, model), output = restored(project, store, run), Path(options.output)
    check_output(output, project, store.files(), [stored.settings.data.path])
    if output.is_file() and output.stat().st_size and not _is_page(output):
        raise InputError(f"--output {output} would overwrite a file that is no web page. Choose another file.")
    fit, sweep_runs = stored.trained.fit, []
    for each in drawn(board) if board else ():
        theirs = restored_descent(project, store, each)
        sweep_runs.append(SweepRun(each, theirs.trained.fit, theirs.preparation == stored.preparation))
    if fit.outcome == Outcome.DIVERGED:
        notes.append(diagnose.divergence(fit, stored.settings, model.preparation.target))
    elif fit.outcome == Outcome.STOPPED:
        notes.append(diagnose.shortfall(fit, stored.settings))

    findings, settings = None, stored.trained.resolving(stored.settings)
    try:
        prepared = _rows(project, stored, model)
    except _NoRows as why:
        notes.append(f"{why}, so the page leaves out what needs its rows.")
        say(notes[-1])
    else:
        others = [each.fit for each in sweep_runs if each.shares_landscape]
        findings = study(prepared, settings, fit, others, (options.x, options.y), (options.x_range, options.y_range))
    write(output, render(title, run, model, fit, findings, notes, board, sweep_runs))
    say(f"Wrote {options.output}. Open it in a browser.")


def _subject(
    project: Project, store: Store, options: argparse.Namespace, notes: list[str]
) -> tuple[str, Run, Leaderboard | None]:
    """A sweep, if one is named or was the last thing trained here; else a run."""
    sweep = options.sweep
    if options.run and sweep:
        raise InputError("Give --run or --sweep, not both.")
    if options.run and (named := store.get(options.run)):
        sweep = named.tags.get(SWEEP)
    if not sweep and (options.run or memory.recall(project, "kind") != "sweep"):
        run = meant_run(project, store, options.run, usable=False)
        return f"Gradient descent on {run.params['data.target']}", run, None
    name, boards = find_sweep(project, store, sweep)
    if len(boards) > 1:
        notes.append(f"This is the first of the sweep's {len(boards)} groups, which differ in rows, target or loss.")
    run = boards[0].runs[0]
    say(f"Using sweep {name}, and its run {run.id} ({run.name}).")
    return f"Sweep {name}", run, boards[0]


def _is_page(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() in (".html", ".htm") or file.read(14).lower() == b"<!doctype html"


def _rows(project: Project, stored: Stored, model: Model) -> Prepared:
    path = stored.settings.data.path
    try:
        has_changed = not path.startswith(BUNDLED) and digest(project.table(path)) != stored.digest
    except InputError:
        raise _NoRows(f"The table {path} is no longer there") from None
    if has_changed:
        raise _NoRows(f"The table {path} has changed since this run")
    if project.table(path).is_dir() and stored.settings.engine == "ray":
        raise _NoRows("The table was read on a cluster")
    with contextlib.suppress(ValueError):  # this release may refuse what the run's release read
        (group,) = plan([replace(stored.trained.resolving(stored.settings), device="cpu", engine="local")], project)
        prepared = group.prepared()
        if prepared.preparation == model.preparation:
            return prepared
        if prepared.classes == len(model.preparation.target.classes):
            prepared = _prepared_as(model.preparation, prepared, load(project.table(path), stored.settings.data))
            if _has_the_scores(prepared, stored):
                return prepared
    raise _NoRows("This release reads the table differently from the one that trained the run")


def _prepared_as(preparation: Preparation, prepared: Prepared, table: Table) -> Prepared:
    """The same rows under the run's own preparation, which another release made."""
    typed = preparation.read(
        table.cells.loc[np.concatenate([part.sample.lines for part in prepared.parts.values()])], True
    )
    parts: dict[str, Rows] = {
        name: dataset(preparation, Chosen.all(typed.loc[part.sample.lines]), part.sample.y)
        for name, part in prepared.parts.items()
    }
    return replace(prepared, preparation=preparation, parts=parts, folds=[])


def _has_the_scores(prepared: Prepared, stored: Stored) -> bool:
    (scores,) = evaluate(prepared, [stored.trained])
    return math.isclose(scores.get("train_cost", 0), stored.scores.get("train_cost", 0), rel_tol=1e-6, abs_tol=1e-20)
