"""`gradsweep retrain`: a run's settings again, with overrides."""

import argparse

from gradsweep.cli import overrides
from gradsweep.cli.subject import meant_run
from gradsweep.cli.terminal import say
from gradsweep.cli.training import run_one
from gradsweep.errors import MissingArtifact
from gradsweep.settings import as_given, update
from gradsweep.stages.load import BUNDLED, digest
from gradsweep.tracking import open_store
from gradsweep.tracking.entries import logged_settings, restore
from gradsweep.workspace.project import Project


def main(options: argparse.Namespace) -> None:
    project, changes = Project.find(), overrides.values(options.overrides)
    store = open_store(project.root)
    run = meant_run(project, store, options.run, usable=False)
    try:
        stored = restore(store, run)
        before, table_digest = stored.settings, stored.digest
    except MissingArtifact:
        before, table_digest = logged_settings(run), None
    if options.all_rows:
        changes = {"split.test_size": 0, "split.validation_size": 0, "split.folds": 0} | changes
    (settings,) = as_given([update(before, changes)], changes)
    if "train.threshold" not in changes and not (settings.split.validation_size or settings.split.folds):
        # No rows are left to tune it on.
        settings = update(settings, {"train.threshold": run.metrics.get("threshold", 0.5)})
    path = settings.data.path
    is_same_file = table_digest and "data.path" not in changes and not path.startswith(BUNDLED)
    if is_same_file and digest(project.table(path)) != table_digest:
        say(f"Note: {path} has changed since that run, so this one trains on other rows.")
    run_one(settings, project, origin=run.id)
