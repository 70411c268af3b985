"""`gradsweep run`: the six stages in one process, as a Hydra application."""

import argparse
import math
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gradsweep.cli import overrides
from gradsweep.cli.faults import reported
from gradsweep.cli.terminal import progress_bar, say
from gradsweep.errors import InputError, TrainingError
from gradsweep.project import Project
from gradsweep.report.text import count
from gradsweep.settings import HIGHER_IS_BETTER, Settings, flatten, parse, text


def main(options: argparse.Namespace) -> None:
    project = Project.find()
    overrides.check(options.arguments, project.conf)
    _mention_params(project)
    import hydra

    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that faults reach our handler
    os.environ["GRADSWEEP_ROOT"] = str(project.root)  # for hydra.sweep.dir
    sys.argv = ["gradsweep run", *options.arguments]
    with overrides.hydra_errors():
        hydra.main(str(project.conf), "config", version_base="1.3")(task)()


def task(config: Any) -> float:
    """One run. It returns the ranking metric, for other sweepers and launchers."""
    from hydra.core.hydra_config import HydraConfig
    from hydra.types import RunMode

    from gradsweep.sweep.expand import from_config

    with reported(), overrides.hydra_errors():  # here, or Hydra adds a line of its own
        settings, context = from_config(config), HydraConfig.get()
        try:
            return run_one(settings, Project.find(Path(context.runtime.cwd)))
        except TrainingError as error:
            if context.mode != RunMode.MULTIRUN:
                raise
            say(str(error))  # the other jobs go on
            return -math.inf if settings.rank_by in HIGHER_IS_BETTER else math.inf


def run_one(settings: Settings, project: Project, origin: str | None = None) -> float:
    """Train or reuse a run and sum it up. `origin` is the run whose settings it retrains."""
    from gradsweep import ranking, records
    from gradsweep.cli.summary import conclude
    from gradsweep.sweep import plan, runner
    from gradsweep.tracking import entries, open_store

    (group,) = plan.plan([settings], project)
    store = open_store(project.root)
    with progress_bar("Training") as progress:
        done = runner.run_plan([group], store, project.state(), entries.context_tags(project.root), progress)
    (run,) = done.runs
    if origin not in (None, run.id):
        store.tag([run], {records.RETRAINS: str(origin)})
    trained = entries.restore(store, run).trained
    conclude(project, store, run, group.prepared(), settings, trained, done.device_note, bool(done.reused))
    return run.metrics.get(ranking.metric_name(run.metrics, settings.rank_by), math.nan)


def run_sweep(runs: Sequence[Settings]) -> None:
    from gradsweep.cli.summary import opening
    from gradsweep.ranking import sweep_page
    from gradsweep.report import leaderboard
    from gradsweep.sweep.plan import plan
    from gradsweep.sweep.tracked import track
    from gradsweep.tracking import open_store

    project = Project.find()
    store = open_store(project.root)
    with progress_bar(f"Training {count(len(runs), 'run')}") as progress:
        sweep = track(plan(runs, project), project, store, progress)
    for note in sweep.notes:
        say(note)
    reused = f", of which {sweep.reused:,} were already logged" * bool(sweep.reused)
    say(f"Sweep {sweep.name}: {count(sum(len(board.runs) for board in sweep.boards), 'run')}{reused}.")
    print(leaderboard.to_text(sweep.boards, top=10), flush=True)
    say(opening(store, sweep.boards[0].runs[0].experiment, sweep_page(sweep.name, sweep.boards[0].metric)))
    if not any(board.best for board in sweep.boards):
        raise TrainingError("Every run diverged. Use lower learning rates, or train.learning_rate=auto.")


def _mention_params(project: Project) -> None:
    """`dvc repro` reads params.yaml, but this command reads conf/."""
    path = project.root / overrides.PARAMS
    if not path.is_file() or project.conf != project.root / "conf":
        return
    lock = project.root / overrides.LOCK
    if lock.is_file() and lock.read_bytes() == path.read_bytes():  # nobody has edited it
        return
    try:
        params, conf = flatten(overrides.read_settings(path)), flatten(parse(overrides.compose(project.conf)))
    except InputError as error:
        say(f"Note: {error}")
        return
    if differing := [f"{key}={text(value)}" for key, value in params.items() if conf[key] != value]:
        say(f"Note: params.yaml holds settings that conf/ does not, and this command ignores: {' '.join(differing)}")
