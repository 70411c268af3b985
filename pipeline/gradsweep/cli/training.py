"""One run or a whole sweep, from settings to what the terminal shows."""

import math
from collections.abc import Sequence

from gradsweep.cli.summary import conclude, opening
from gradsweep.cli.terminal import progress_bar, say
from gradsweep.errors import TrainingError
from gradsweep.ranking import is_judged_by_logs, metric_name, sweep_page
from gradsweep.records import RETRAINS, sweep_tags
from gradsweep.report import leaderboard
from gradsweep.report.text import count
from gradsweep.settings import Settings
from gradsweep.sweep.artifacts import add_plots_and_model
from gradsweep.sweep.plan import plan
from gradsweep.sweep.runner import run_plan
from gradsweep.sweep.tracked import track
from gradsweep.tracking import open_store
from gradsweep.tracking.entries import context_tags, restore
from gradsweep.workspace import memory
from gradsweep.workspace.project import Project


def run_one(settings: Settings, project: Project, origin: str | None = None, sweep: str | None = None) -> float:
    """Train or reuse a run and sum it up. `origin` is the run that it retrains; `sweep` names another sweeper's."""
    (group,) = plan([settings], project)
    store = open_store(project.root)
    with progress_bar("Training") as progress:
        done = run_plan([group], store, project.state(), context_tags(project.root) | sweep_tags(sweep), progress)
    (run,) = done.runs
    if origin not in (None, run.id):
        store.tag([run], {RETRAINS: str(origin)})
    prepared, trained = group.prepared(), restore(store, run).trained
    memory.remember_one(project, run.id, group.jobs[0].settings, sweep, is_last=sweep is None)
    add_plots_and_model(store, run, prepared, trained)
    conclude(store, run, prepared, settings, trained, done.device_note, bool(done.reused))
    return run.metrics.get(metric_name(run.metrics, settings.rank_by, is_judged_by_logs(run)), math.nan)


def run_sweep(runs: Sequence[Settings]) -> None:
    project = Project.find()
    store = open_store(project.root)
    with progress_bar(f"Training {count(len(runs), 'run')}") as progress:
        sweep = track(plan(runs, project), project, store, progress)
    for note in sweep.notes:
        say(note)
    reused = f", of which {sweep.reused:,} were already logged" if sweep.reused else ""
    say(f"Sweep {sweep.name}: {count(sum(len(board.runs) for board in sweep.boards), 'run')}{reused}.")
    print(leaderboard.to_text(sweep.boards, top=10), flush=True)
    say(opening(store, sweep.boards[0].runs[0].experiment, sweep_page(sweep.name, sweep.boards[0].metric)))
    if not any(board.best for board in sweep.boards):
        raise TrainingError("Every run diverged. Use lower learning rates, or train.learning_rate=auto.")
