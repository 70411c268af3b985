"""Runs on their way into a store and out of it."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gradsweep.settings import Settings

IDENTITY = "gradsweep.identity"
CONTEST = "gradsweep.contest"
PREPARATION = "gradsweep.preparation"
MODEL = "gradsweep.model"  # these two are set once the artifacts are whole
PLOTS = "gradsweep.plots"
SWEEP = "gradsweep.sweep"  # on the run that stands for a sweep
TABLE = "gradsweep.table"  # where the table was last seen, since a renamed one has the same runs
WRITER = "gradsweep.writer"  # host:process
RETRAINS = "gradsweep.retrains"


def member_tag(sweep: str) -> str:
    return f"sweep.{sweep}"


@dataclass(frozen=True)
class Job:
    """A run that is planned."""

    settings: Settings
    resolved: dict[str, Any]  # its dotted keys, with the target's name and the model that `auto` chose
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
        return "FAILED" if self.run.outcome == "diverged" else "FINISHED"

    def points(self) -> list[tuple[str, int, float]]:
        """Every metric's key, step and value."""
        others = [(key, 0, value) for key, value in self.run.metrics.items() if key != "cost"]
        return others + [("cost", step, value) for step, value in self.curve]


def redact(text: str) -> str:
    """Without the password of any URI in it."""
    text = re.sub(r"(://[^/:@\s]*:)\S*@", r"\1***@", text)
    return re.sub(r"(?i)\b(password|pwd|token)=[^&\s'\"]+", r"\1=***", text)
