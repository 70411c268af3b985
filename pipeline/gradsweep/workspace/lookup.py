"""Which run or sweep a command means. The store has the last word, since runs can be deleted there."""

from gradsweep.errors import InputError
from gradsweep.ranking import Leaderboard, rank
from gradsweep.records import IDENTITY, RANK_BY, SWEEP, Run, member_tag
from gradsweep.tracking.client import Store
from gradsweep.workspace import memory
from gradsweep.workspace.project import Project

_WHY_ABSENT = "It was deleted, or MLFLOW_TRACKING_URI has changed. Train again, or name a run with --run."


def find_run(project: Project, store: Store, wanted: str | None) -> Run:
    """By ID, the start of one, a sweep's ID or a registered name; else this folder's last run, or last sweep's best."""
    if wanted is None:
        return _last(project, store)
    if "@" in wanted or "/" in wanted:
        from gradsweep.tracking.models import registered_run

        wanted = registered_run(store, wanted)
    if found := store.get(wanted):
        runs = [found]
    else:
        runs = [run for run in store.search(IDENTITY) if len(wanted) >= 4 and run.id.startswith(wanted)]
    if len(runs) != 1:
        raise InputError(
            f"{'Several runs start with' if runs else 'The store has no run'} {wanted}. See `gradsweep runs --all`."
        )
    (run,) = runs
    if SWEEP in run.tags:
        return _best(find_sweep(project, store, run.tags[SWEEP])[1])
    if "train.optimizer" not in run.params:
        raise InputError(f"Run {run.id} was not trained by gradsweep.")
    return run


def find_sweep(
    project: Project, store: Store, wanted: str | None, metric: str | None = None
) -> tuple[str, list[Leaderboard]]:
    """A sweep by its name or a part of it; else this folder's runs of its last one."""
    name = wanted or memory.recall(project, "sweep")
    if name is None:
        raise InputError("This folder has run no sweep yet. See `gradsweep runs --all`, or `--list`.")
    runs, sweeps = store.search(member_tag(name)), store.search(SWEEP)
    if wanted is None:
        own, metric = memory.members(project, name), metric or memory.recall(project, "rank_by")
        runs = [run for run in runs if run.id in own or not own]
        if not runs:
            raise InputError(f"The store has no run of this folder's last sweep, {name}. {_WHY_ABSENT}")
    elif not runs:
        near = {run.tags[SWEEP] for run in sweeps if name in run.tags[SWEEP] or run.id.startswith(name)}
        if len(near) == 1:
            name = near.pop()
            runs = store.search(member_tag(name))
    if not runs:
        raise InputError(f"No one sweep is called {name!r}. See `gradsweep runs --list`.")
    ranked_by = [run.tags.get(RANK_BY) for run in sweeps if run.tags[SWEEP] == name]
    latest = {(run.experiment, run.tags.get(IDENTITY, run.id)): run for run in runs}  # tracking.resume=false repeats
    return name, rank(list(latest.values()), metric or next(iter(ranked_by), None))


def _last(project: Project, store: Store) -> Run:
    kind = memory.recall(project, "kind")
    if kind is None:
        raise InputError("This folder has trained no run yet. Use `gradsweep run`, or name one with --run.")
    if kind == "sweep":
        return _best(find_sweep(project, store, None)[1])
    run_id = memory.recall(project, "run")
    if (run := store.get(run_id)) is None:
        raise InputError(f"The store has no run {run_id}, this folder's last. {_WHY_ABSENT}")
    return run


def _best(boards: list[Leaderboard]) -> Run:
    if len(boards) > 1:
        raise InputError("That sweep has no single best run. Pick one from `gradsweep runs`, with --run.")
    return boards[0].runs[0]
