"""A whole tracked sweep: planned, trained, logged and ranked, with its best run's model saved."""

from collections.abc import Sequence
from dataclasses import dataclass

from gradsweep.core.batch import Progress, unwatched
from gradsweep.ranking import Leaderboard, rank, varied
from gradsweep.records import sweep_tags
from gradsweep.settings import flatten
from gradsweep.sweep import artifacts
from gradsweep.sweep.runner import run_plan
from gradsweep.tracking.client import Store
from gradsweep.tracking.entries import context_tags, restore
from gradsweep.training.batches import Group
from gradsweep.workspace import memory
from gradsweep.workspace.project import Project

GROUPS_WITH_MODELS = 10


@dataclass(frozen=True)
class Sweep:
    name: str
    boards: list[Leaderboard]
    reused: int
    notes: list[str]


def track(groups: Sequence[Group], project: Project, store: Store, progress: Progress = unwatched) -> Sweep:
    runs = [job.settings for group in groups for job in group.jobs]
    name = artifacts.sweep_name(groups, varied(flatten(run) for run in runs))
    tags = context_tags(project.root) | sweep_tags(name)
    done = run_plan(groups, store, project.state(), tags, progress)
    boards, notes = rank(done.runs, runs[0].rank_by), [done.device_note]
    winners = [board.best for board in boards if board.best]
    for best in winners[:GROUPS_WITH_MODELS]:
        prepared = done.groups[best.id].prepared()
        artifacts.add_plots_and_model(store, best, prepared, restore(store, best).trained)
        notes += prepared.notes
    artifacts.log_sweep(store, name, boards, runs[0].rank_by, tags)
    memory.remember_sweep(project, name, runs[0].rank_by)
    memory.remember_tables(project, (run.data.path for run in runs))
    return Sweep(name, boards, done.reused, list(dict.fromkeys(filter(None, notes))))
