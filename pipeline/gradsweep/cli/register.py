"""`gradsweep register`: a run's model under a name and an alias."""

import argparse

from gradsweep.cli.lookup import find_run
from gradsweep.cli.terminal import say
from gradsweep.project import Project
from gradsweep.tracking import open_store
from gradsweep.tracking.entries import restore, restore_model
from gradsweep.tracking.models import register, save_model


def main(options: argparse.Namespace) -> None:
    project = Project.find()
    store = open_store(project.root)
    run = find_run(project, store, options.run)
    save_model(store, run, restore_model(store, run, restore(store, run)))
    version = register(store, run, options.name, options.alias)
    uri = f"models:/{options.name}" + (f"@{options.alias}" if options.alias else f"/{version}")
    print(uri)
    say(f"Registered as version {version}. To serve it: mlflow models serve -m {uri} --env-manager local --port 5001")
