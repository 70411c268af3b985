"""`gradsweep init`: a project folder, ready for `dvc repro`."""

import argparse
from pathlib import Path

from gradsweep.cli.terminal import say
from gradsweep.errors import InputError
from gradsweep.workspace.init import init
from gradsweep.workspace.project import Project


def main(options: argparse.Namespace) -> None:
    if options.target and not options.data:
        raise InputError("--target needs --data.")
    root = Path(options.folder).resolve()
    init(root, Project(Path.cwd()).table(options.data) if options.data else None, options.target)
    say(f"Made a project in {root}. In that folder, run `dvc repro`.")
