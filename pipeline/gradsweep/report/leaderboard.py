"""Ranked runs as text, CSV or JSON, showing only the settings that varied."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from gradsweep.core.outcome import Outcome
from gradsweep.ranking import Leaderboard, losses, varied
from gradsweep.records import ROWS_DIGEST
from gradsweep.report.text import as_csv, number, printable, table
from gradsweep.settings import short

SCORES = ("accuracy", "deviance_explained", "coverage", "r2")  # the first that every run has is shown


def rows(board: Leaderboard, metrics: Sequence[str], top: int) -> list[list[str]]:
    """A header, and the best runs."""
    keys = varied(run.params for run in board.runs)
    return [["#", "run", *map(short, keys), "outcome", *metrics]] + [
        [str(place), run.id[:8], *(run.params.get(key, "")[:40] for key in keys), str(run.outcome)]
        + [number(run.metrics.get(name)) for name in metrics]
        for place, run in enumerate(board.runs[:top], 1)
    ]


def to_text(boards: Sequence[Leaderboard], top: int) -> str:
    everywhere = varied(run.params for board in boards for run in board.runs)
    sections = []
    for position, board in enumerate(boards, 1):
        keys = varied(run.params for run in board.runs)
        usable = [run for run in board.runs if run.outcome != Outcome.DIVERGED]
        known = {name for run in board.runs for name in run.metrics}
        part = board.metric.partition("_")[0]
        scores = [f"{part}_{name}" for name in SCORES if all(f"{part}_{name}" in run.metrics for run in usable)]
        extras = (*scores[:1], "nonzero_weights", *(["cost"] if len(losses(board.runs)) == 1 else []), "steps")
        metrics = list(dict.fromkeys([board.metric, *(name for name in extras if name in known)]))
        lines = [table(rows(board, metrics, top), left=len(keys) + 3)]
        if len(boards) > 1:
            own = [f"{key}={board.runs[0].params.get(key)}" for key in everywhere if key not in keys]
            lines.insert(0, f"Group {position}: {' '.join(own) or 'the table or gradsweep has changed'}")
        if len(board.runs) > top:
            lines.append(f"  … and {len(board.runs) - top:,} more")
        outcomes = Counter(run.outcome for run in board.runs)
        lines.append(", ".join(f"{outcomes[each]:,} {each}" for each in Outcome) + ".")
        if board.best:
            lines.append(f"Best by {board.metric}: {board.best.name} (run {board.best.id})")
        sections.append("\n".join(lines))
    if len(boards) > 1:
        sections.append("The groups differ in rows, target or loss, so there is no overall best.")
        if len({board.runs[0].tags.get(ROWS_DIGEST) for board in boards}) == 1:
            sections[-1] += " For one ranking, use rank_by=rmse or rank_by=mae."
    return printable("\n\n".join(sections))


def to_records(boards: Sequence[Leaderboard], top: int | None = None) -> list[dict[str, Any]]:
    keys = varied(run.params for board in boards for run in board.runs)
    return [
        {"group": position, "rank": place, "run_id": run.id, "name": run.name, "outcome": run.outcome}
        | {key: _typed(run.params.get(key, "")) for key in keys}
        | {name: value for name, value in sorted(run.metrics.items()) if "/" not in name}
        for position, board in enumerate(boards, 1)
        for place, run in enumerate(board.runs[:top], 1)
    ]


def to_csv(boards: Sequence[Leaderboard], top: int | None = None) -> str:
    records = to_records(boards, top)
    columns = list(dict.fromkeys(key for record in records for key in record))
    return as_csv([columns, *([record.get(key) for key in columns] for record in records)])


def _typed(param: str) -> Any:
    try:
        return json.loads(param, parse_constant=str)
    except ValueError:
        return param
