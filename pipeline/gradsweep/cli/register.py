"""`gradsweep register`: a run's model under a name and an alias."""

import argparse

from gradsweep.cli.subject import meant_run, restored
from gradsweep.cli.terminal import say
from gradsweep.tracking import open_store
from gradsweep.tracking.models import register, save_model
from gradsweep.workspace.project import Project


def main(options: argparse.Namespace) -> None:
    project = Project.find()
    store = open_store(project.root)
    run = meant_run(project, store, options.run)
    save_model(store, run, restored(project, store, run)[1])
    version = register(store, run, options.name, options.alias)
    uri = f"models:/{options.name}" + (f"@{options.alias}" if options.alias else f"/{version}")
    print(uri)
    say(f"Registered as version {version}. To serve it: mlflow models serve -m {uri} --env-manager local --port 5001")
