"""`gradsweep runs`: a leaderboard from the store."""

import argparse
import json
import time
from collections import Counter

from gradsweep.cli.terminal import say
from gradsweep.errors import InputError
from gradsweep.ranking import rank
from gradsweep.records import IDENTITY, Run, member_tag
from gradsweep.report import leaderboard
from gradsweep.report.text import count, table
from gradsweep.tracking import open_store
from gradsweep.workspace import memory
from gradsweep.workspace.lookup import find_sweep
from gradsweep.workspace.project import Project


def main(options: argparse.Namespace) -> None:
    if options.top is not None and options.top < 1:
        raise InputError("--top takes a number from 1 up.")
    project = Project.find()
    store = open_store(project.root)
    if options.all or options.list or not (options.sweep or memory.recall(project, "sweep")):
        runs = store.search(IDENTITY)
        if not runs:
            raise InputError("The store has no runs yet. Use `gradsweep run`.")
        if options.list:
            print(_sweeps(runs))
            return
        title, boards = "All runs", rank(runs, options.sort)
    else:
        name, boards = find_sweep(project, store, options.sweep, options.sort)
        title = f"Sweep {name}"
    say(f"{title}: {count(sum(len(board.runs) for board in boards), 'run')}.")
    if options.format == "json":
        print(json.dumps(leaderboard.to_records(boards, options.top), indent=1, ensure_ascii=False))
    elif options.format == "csv":
        print(leaderboard.to_csv(boards, options.top), end="")
    else:
        print(leaderboard.to_text(boards, options.top or 20))


def _sweeps(runs: list[Run]) -> str:
    prefix = member_tag("")
    members = [(tag.removeprefix(prefix), run.start_time) for run in runs for tag in run.tags if tag.startswith(prefix)]
    sizes, latest = Counter(name for name, _ in members), dict(members)
    rows = [
        [name, time.strftime("%Y-%m-%d %H:%M", time.localtime(latest[name] / 1000)), f"{sizes[name]:,}"]
        for name in sorted(latest, key=latest.__getitem__)
    ]
    return table([["sweep", "last trained", "runs"], *rows], left=2)
