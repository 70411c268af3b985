"""`gradsweep report`: the interactive page of a run or a sweep."""

import argparse
from dataclasses import replace
from pathlib import Path

from gradsweep.analysis.study import study
from gradsweep.cli.lookup import find_run, find_sweep
from gradsweep.cli.terminal import say
from gradsweep.errors import InputError
from gradsweep.project import Project, write
from gradsweep.ranking import Board
from gradsweep.records import CONTEST, PREPARATION, SWEEP, Run
from gradsweep.report.page import Rival, render
from gradsweep.stages import diagnose
from gradsweep.stages.load import BUNDLED, digest
from gradsweep.stages.scale import Prepared
from gradsweep.sweep.plan import plan
from gradsweep.sweep.showcase import drawn
from gradsweep.tracking import open_store
from gradsweep.tracking.client import Store
from gradsweep.tracking.entries import Stored, restore, restore_model


def main(options: argparse.Namespace) -> None:
    project = Project.find()
    store = open_store(project.root)
    notes: list[str] = []
    title, run, board = _subject(project, store, options, notes)
    stored = restore(store, run)
    model, fit = restore_model(store, run, stored), stored.trained.fit
    rivals = [
        Rival(each, restore(store, each).trained.fit, each.tags[PREPARATION] == run.tags[PREPARATION])
        for each in (drawn(board) if board else ())
    ]
    if fit.outcome == "diverged":
        notes.append(diagnose.divergence(fit, stored.settings, not model.preparation.target.classes))
    elif fit.outcome == "stopped":
        notes.append(diagnose.shortfall(fit, stored.settings))

    findings = None
    prepared = _rows(project, stored)
    if isinstance(prepared, Prepared) and (prepared.contest, prepared.preparation.names) != (
        run.tags[CONTEST],
        model.preparation.names,
    ):
        prepared = "This release prepares the table differently from the one that trained the run"
    if isinstance(prepared, str):
        notes.append(f"{prepared}, so the page leaves out what needs its rows.")
        say(notes[-1])
    else:
        others = [rival.fit for rival in rivals if rival.shares_landscape]
        findings = study(
            prepared, stored.settings, fit, others, (options.x, options.y), (options.x_range, options.y_range)
        )
    write(Path(options.output), render(title, run, model, fit, findings, notes, board, rivals))
    say(f"Wrote {options.output}. Open it in a browser.")


def _subject(
    project: Project, store: Store, options: argparse.Namespace, notes: list[str]
) -> tuple[str, Run, Board | None]:
    """A sweep, if one is named or was the last thing trained here; else a run."""
    sweep = options.sweep
    if options.run and sweep:
        raise InputError("Give --run or --sweep, not both.")
    if options.run and (named := store.get(options.run)):
        sweep = named.tags.get(SWEEP)
    elif not options.run and not sweep and project.recall("kind") == "sweep":
        sweep = project.recall("sweep")
    if not sweep:
        run = find_run(project, store, options.run, usable=False)
        return f"Gradient descent on {run.params['data.target']}", run, None
    name, boards = find_sweep(project, store, sweep)
    if len(boards) > 1:
        notes.append(f"This is the first of the sweep's {len(boards)} groups, which differ in rows, target or loss.")
    run = boards[0].runs[0]
    say(f"Using sweep {name}, and its run {run.id} ({run.name}).")
    return f"Sweep {name}", run, boards[0]


def _rows(project: Project, stored: Stored) -> Prepared | str:
    """The run's rows, or why they can't be had."""
    path = stored.settings.data.path
    try:
        if not path.startswith(BUNDLED) and digest(project.table(path)) != stored.digest:
            return f"The table {path} has changed since this run"
    except InputError:
        return f"The table {path} is no longer there"
    if project.table(path).is_dir() and stored.settings.engine == "ray":
        return "The table was read on a cluster"
    (group,) = plan([replace(stored.settings, device="cpu", engine="local")], project)
    return group.prepared()
