"""Which run or sweep a command means."""

from gradsweep.cli.terminal import say
from gradsweep.errors import InputError, TrainingError
from gradsweep.project import Project
from gradsweep.ranking import Board, rank
from gradsweep.records import IDENTITY, SWEEP, Run, member_tag
from gradsweep.tracking.client import Store


def find_run(project: Project, store: Store, wanted: str | None, usable: bool = True) -> Run:
    """By ID, the start of one, a sweep's ID or a registered name; else the one last trained here. It is named."""
    if wanted is None:
        wanted = project.recall("run")
        if wanted is None:
            raise InputError("This folder has trained no run yet. Use `gradsweep run`, or name one with --run.")
        if not wanted:
            raise InputError("The last sweep has no single best run. Pick one from `gradsweep runs`, with --run.")
    elif "@" in wanted or "/" in wanted:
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
        boards = find_sweep(project, store, run.tags[SWEEP])[1]
        if len(boards) > 1:
            raise InputError("That sweep has no single best run. Pick one from `gradsweep runs`, with --run.")
        run = boards[0].runs[0]
    if IDENTITY not in run.tags:
        raise InputError(f"Run {run.id} was not trained by gradsweep.")
    if usable and run.outcome == "diverged":
        raise TrainingError(f"Run {run.id} ({run.name}) diverged, so it has no model. Name another with --run.")
    say(f"Using run {run.id} ({run.name}).")
    return run


def find_sweep(
    project: Project, store: Store, wanted: str | None, metric: str | None = None
) -> tuple[str, list[Board]]:
    name = wanted or project.recall("sweep")
    if name is None:
        raise InputError("This folder has run no sweep yet. See `gradsweep runs --all`, or `--list`.")
    runs, sweeps = store.search(member_tag(name)), store.search(SWEEP)
    if not runs:
        near = {run.tags[SWEEP] for run in sweeps if name in run.tags[SWEEP] or run.id.startswith(name)}
        if len(near) == 1:
            name = near.pop()
            runs = store.search(member_tag(name))
    if not runs:
        raise InputError(f"No one sweep is called {name!r}. See `gradsweep runs --list`.")
    ranked_by = [run.tags["gradsweep.rank_by"] for run in sweeps if run.tags[SWEEP] == name]
    latest = {(run.experiment, run.tags[IDENTITY]): run for run in runs}  # tracking.resume=false repeats runs
    return name, rank(list(latest.values()), metric or next(iter(ranked_by), None))
