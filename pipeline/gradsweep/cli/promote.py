"""`gradsweep promote`: a run's settings become the pipeline's."""

import argparse

from gradsweep.cli.subject import meant_run, restored
from gradsweep.cli.terminal import say
from gradsweep.tracking import open_store
from gradsweep.workspace.ownership import has_pipeline
from gradsweep.workspace.project import Project
from gradsweep.workspace.promote import promote


def main(options: argparse.Namespace) -> None:
    project = Project.find()
    store = open_store(project.root)
    stored, _ = restored(project, store, meant_run(project, store, options.run))
    written = ", ".join(promote(project, stored.settings, stored.digest))
    if has_pipeline(project.root):
        say(f"Wrote {written}. Run `dvc repro`, and commit.")
    else:
        say(f"Wrote {written}. `gradsweep run` now trains it; for `dvc repro`, run `gradsweep init .`")
