"""The run that a command works on, and its stored model."""

from gradsweep.cli.terminal import say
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
    if usable and run.outcome == "diverged":
        raise TrainingError(f"Run {run.id} ({run.name}) diverged, so it has no model. Name another with --run.")
    say(f"Using run {run.id} ({run.name}).")
    return run


def restored(project: Project, store: Store, run: Run) -> tuple[Stored, Model]:
    """If the run's files are gone, it is trained again from its params, provided that gives the same run."""
    try:
        stored = restore(store, run)
        return stored, restore_model(store, run, stored)
    except MissingArtifact:
        from gradsweep.sweep.plan import plan
        from gradsweep.sweep.runner import run_plan

    (group,) = plan(
        [update(logged_settings(run), {"tracking.resume": True, "tracking.experiment": run.experiment})], project
    )
    if group.jobs[0].identity != run.tags.get(IDENTITY):
        raise InputError(
            f"The files of run {run.id} are missing, and its table or gradsweep has changed, so they can't be rebuilt. "
            "Use `gradsweep retrain`."
        )
    say(f"The files of run {run.id} are missing, so they are rebuilt.")
    (rebuilt,) = run_plan([group], store, project.state(), context_tags(project.root)).runs
    stored = restore(store, rebuilt)
    return stored, restore_model(store, rebuilt, stored)
