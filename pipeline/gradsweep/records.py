"""Runs on their way into a store and out of it."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import unquote

from gradsweep.core.outcome import Outcome
from gradsweep.settings import Settings

IDENTITY = "gradsweep.identity"
ROWS_DIGEST = "gradsweep.contest"  # runs that share it were scored on the same rows
LOSS = "gradsweep.loss"  # the settings that shape it, if there are any
PREPARATION = "gradsweep.preparation"
MODEL = "gradsweep.model"  # these two are set once the artifacts are whole
PLOTS = "gradsweep.plots"
SWEEP = "gradsweep.sweep"  # on the run that stands for a sweep
RANK_BY = "gradsweep.rank_by"  # on that run too
TABLE = "gradsweep.table"  # where the table was last seen, since a renamed one has the same runs
WRITER = "gradsweep.writer"  # host:process
RETRAINS = "gradsweep.retrains"


def member_tag(sweep: str) -> str:
    return f"sweep.{sweep}"


def sweep_tags(sweep: str | None) -> dict[str, str]:
    return {} if sweep is None else {"sweep": sweep, member_tag(sweep): "yes"}


@dataclass(frozen=True)
class Job:
    """A run that is planned."""

    settings: Settings
    resolved: Settings  # with numbers for what the rows decide
    params: dict[str, Any]  # its dotted keys, with the target's name, and what `auto` chose where that is known
    identity: str
    name: str


class Dataset(NamedTuple):
    name: str
    digest: str
    source: str  # JSON


@dataclass
class Run:
    experiment: str  # its name
    name: str
    params: dict[str, str]
    metrics: dict[str, float]
    tags: dict[str, str]
    id: str = ""
    start_time: int = 0  # milliseconds
    artifact_uri: str = ""

    @property
    def outcome(self) -> str | None:
        return self.tags.get("outcome")


@dataclass
class Entry:
    """A run to write. Its metric `cost` is the curve's last point."""

    run: Run
    curve: list[tuple[int, float]] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    dataset: Dataset | None = None

    @property
    def status(self) -> str:
        return "FAILED" if self.run.outcome == Outcome.DIVERGED else "FINISHED"

    def points(self) -> list[tuple[str, int, float]]:
        """Every metric's key, step and value."""
        others = [(key, 0, value) for key, value in self.run.metrics.items() if key != "cost"]
        return others + [("cost", step, value) for step, value in self.curve]


def redact(text: str, uri: str = "") -> str:
    """Without what may be secret in any URI: all before its host, and its query's values. Nor those parts of `uri`."""
    before_host, query = (uri.partition("://")[2].rpartition("@")[0], uri.partition("?")[2])
    parts = [*before_host.split(":", 1), *(each.partition("=")[2] for each in query.split("&"))]
    text = re.sub(r"://\S*@", "://***@", text)
    text = re.sub(r"(?i)([?&][\w.%-]+|\b\w*(password|pwd|token|secret))=[^&\s'\"]+", r"\1=***", text)
    for secret in sorted({*parts, *map(unquote, parts)}, key=len, reverse=True):
        text = text.replace(secret, "***") if len(secret) >= 6 else text
    return text
