"""`gradsweep run`: the six stages in one process, as a Hydra application."""

import argparse
import math
import os
import sys
import uuid
from pathlib import Path
from typing import Any

from gradsweep.cli import overrides
from gradsweep.cli.faults import reported
from gradsweep.cli.terminal import say
from gradsweep.errors import InputError, TrainingError
from gradsweep.settings import HIGHER_IS_BETTER, Settings, as_given, flatten, parse, text
from gradsweep.workspace import composition
from gradsweep.workspace.project import Project


def main(options: argparse.Namespace) -> None:
    project = Project.find()
    overrides.check(options.arguments, project.conf)
    if Path("conf/config.yaml").exists() and project.conf != Path("conf").resolve():
        say("Note: conf/config.yaml is not used, since its defaults lack gradsweep_schema. See `gradsweep init`.")
    _mention_params(project)
    import hydra

    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that faults reach our handler
    os.environ["GRADSWEEP_ROOT"] = str(project.root)  # for hydra.sweep.dir
    os.environ["GRADSWEEP_SWEEP"] = f"multirun-{uuid.uuid4().hex[:6]}"  # for another sweeper's jobs, in any process
    # Hydra takes no -m between two overrides.
    sys.argv = ["gradsweep run", *sorted(options.arguments, key=lambda each: each not in ("-m", "--multirun"))]
    with composition.hydra_errors():
        hydra.main(str(project.conf), "config", version_base="1.3")(task)()


def task(config: Any, sweep: list[Settings] | None = None) -> float | None:
    """Hydra's task: a whole sweep from gradsweep's own sweeper, or else one run."""
    if sweep is None:
        return _one_run(config)
    from gradsweep.cli.training import run_sweep

    run_sweep(sweep)
    return None


def _one_run(config: Any) -> float:
    """It returns the ranking metric, for other sweepers and launchers."""
    from hydra.core.hydra_config import HydraConfig
    from hydra.types import RunMode

    from gradsweep.sweep.expand import from_config

    with reported(), composition.hydra_errors():  # here, or Hydra adds a line of its own
        settings, context = from_config(config), HydraConfig.get()
        (settings,) = as_given([settings], (each.partition("=")[0] for each in context.overrides.task))
        from gradsweep.cli.training import run_one  # slow to import, so only once the settings are good

        sweep = os.environ.get("GRADSWEEP_SWEEP") if context.mode == RunMode.MULTIRUN else None
        try:
            return run_one(settings, Project.find(Path(context.runtime.cwd)), sweep=sweep)
        except TrainingError as error:
            if context.mode != RunMode.MULTIRUN:
                raise
            say(str(error))  # the other jobs go on
            return -math.inf if settings.rank_by in HIGHER_IS_BETTER else math.inf


def _mention_params(project: Project) -> None:
    """`dvc repro` reads params.yaml, but this command reads conf/."""
    path = project.root / composition.PARAMS
    if not path.is_file() or not project.has_conf:
        return
    lock = project.root / composition.LOCK
    if lock.is_file() and lock.read_bytes() == path.read_bytes():  # nobody has edited it
        return
    try:
        params, conf = flatten(composition.read_settings(path)), flatten(parse(composition.compose(project.conf)))
    except InputError as error:
        say(f"Note: {error}")
        return
    if differing := [f"{key}={text(value)}" for key, value in params.items() if conf[key] != value]:
        say(f"Note: params.yaml holds settings that conf/ does not, and this command ignores: {' '.join(differing)}")
