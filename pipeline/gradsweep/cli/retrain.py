"""`gradsweep retrain`: a run's settings again, with overrides."""

import argparse

from gradsweep.cli import overrides
from gradsweep.cli.lookup import find_run
from gradsweep.cli.training import run_one
from gradsweep.project import Project
from gradsweep.settings import update
from gradsweep.tracking import open_store
from gradsweep.tracking.entries import restore


def main(options: argparse.Namespace) -> None:
    project, changes = Project.find(), overrides.values(options.overrides)
    store = open_store(project.root)
    run = find_run(project, store, options.run, usable=False)
    stored = restore(store, run)
    if options.all_rows:
        changes = {"split.test_size": 0, "split.validation_size": 0, "split.folds": 0} | changes
    settings = update(stored.settings, changes)
    if "train.threshold" not in changes and not (settings.split.validation_size or settings.split.folds):
        settings = update(settings, {"train.threshold": stored.trained.threshold})  # no rows are left to tune it on
    run_one(settings, project, origin=run.id)
