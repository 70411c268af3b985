"""The run that a command works on, and its stored model."""

from gradsweep.cli.terminal import say
from gradsweep.core.outcome import Outcome
from gradsweep.errors import InputError, MissingArtifact, TrainingError
from gradsweep.portable.model import Model
from gradsweep.records import IDENTITY, Run
from gradsweep.settings import update
from gradsweep.tracking.client import Store
from gradsweep.tracking.entries import Stored, context_tags, logged_settings, restore, restore_model
from gradsweep.workspace.lookup import find_run
from gradsweep.workspace.project import Project


def meant_run(project: Project, store: Store, wanted: str | None, usable: bool = True) -> Run:
    run = find_run(project, store, wanted)
    if usable and run.outcome == Outcome.DIVERGED:
        raise TrainingError(f"Run {run.id} ({run.name}) diverged, so it has no model. Name another with --run.")
    say(f"Using run {run.id} ({run.name}).")
    return run


def restored(project: Project, store: Store, run: Run) -> tuple[Stored, Model]:
    def read(run: Run) -> tuple[Stored, Model]:
        stored = restore(store, run)
        return stored, restore_model(store, run, stored)

    try:
        return read(run)
    except MissingArtifact:
        return read(_rebuilt(project, store, run))


def restored_descent(project: Project, store: Store, run: Run) -> Stored:
    """Without the model, whose preparation is another file to fetch."""
    try:
        return restore(store, run)
    except MissingArtifact:
        return restore(store, _rebuilt(project, store, run))


def _rebuilt(project: Project, store: Store, run: Run) -> Run:
    """A run whose files are gone is trained again from its params, provided that gives the same run."""
    from gradsweep.sweep.plan import plan
    from gradsweep.sweep.runner import run_plan

    settings = update(logged_settings(run), {"tracking.resume": True, "tracking.experiment": run.experiment})
    (group,) = plan([settings], project)
    if group.jobs[0].identity != run.tags.get(IDENTITY):
        raise InputError(
            f"The files of run {run.id} are missing, and its table or gradsweep has changed, so they can't be rebuilt. "
            "Use `gradsweep retrain`."
        )
    say(f"The files of run {run.id} are missing, so they are rebuilt.")
    (rebuilt,) = run_plan([group], store, project.state(), context_tags(project.root)).runs
    return rebuilt
