"""The folder that a command works in: its configuration, its tables and what it last trained."""

import contextlib
import difflib
import json
import os
import tempfile
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from gradsweep.errors import InputError
from gradsweep.settings import SAMPLE, spell

PACKAGE = Path(__file__).resolve().parent
# A wheel carries the repository's conf/, dvc.yaml and sample; a checkout has them at its root.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]
STATE = ".gradsweep"
RAW = "data/raw"
MODEL_FILE = "models/model.json"


@dataclass(frozen=True)
class Project:
    root: Path

    @classmethod
    def find(cls, start: Path | None = None) -> "Project":
        """The nearest project at or above `start`, within one git repository; else `start` itself."""
        start = (start or Path.cwd()).resolve()
        for folder in [start, *start.parents]:
            if (folder / STATE).is_dir() or _has_conf(folder):
                return cls(folder)
            if (folder / ".git").exists():
                break
        return cls(start)

    @property
    def conf(self) -> Path:
        return (self.root if _has_conf(self.root) else TEMPLATE) / "conf"

    def table(self, path: str) -> Path:
        """Where `data.path` is: from the current folder, else from the project's."""
        given = Path(path).expanduser()
        places = [given, self.root / given, *[TEMPLATE / SAMPLE] * (path == SAMPLE)]
        if path.startswith("sklearn:"):
            return given
        if found := next((place for place in places if place.exists()), None):
            return Path(os.path.abspath(found))  # noqa: PTH100  (a link keeps its name)
        siblings = [each.name for each in given.parent.glob("*")] if given.parent.is_dir() else []
        near = difflib.get_close_matches(given.name, siblings, 1, 0.75)
        hint = f" Did you mean {spell('data.path', (given.parent / near[0]).as_posix())}?" if near else ""
        raise InputError(f"data.path: there is no file {path}.{hint}")

    def relative(self, path: str) -> str:
        """`data.path` as it holds from anywhere in the project."""
        found = self.table(path)
        if path.startswith("sklearn:") or found == TEMPLATE / path:
            return path
        return (found.relative_to(self.root) if found.is_relative_to(self.root) else found).as_posix()

    def state(self) -> Path:
        """A folder for what belongs to this copy of the project alone."""
        folder = self.root / STATE
        folder.mkdir(exist_ok=True)
        tempfile.TemporaryFile(dir=self.root).close()  # a read-only folder fails here, before any training
        if not (folder / ".gitignore").exists():
            write(folder / ".gitignore", "*\n")
        return folder

    def recall(self, kind: str) -> str | None:
        """The `run` or `sweep` that was last trained or reused here, or which `kind` of the two came last."""
        path = self.root / STATE / f"last-{kind}.json"
        return json.loads(path.read_bytes()) if path.exists() else None

    def remember(self, kind: str, name: str) -> None:
        write(self.state() / f"last-{kind}.json", json.dumps(name))


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that is written whole or not at all."""
    if path.exists() and not path.is_file():  # such as /dev/null
        with path.open("wb") as file:
            yield file
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write(path: Path, content: str | bytes) -> None:
    """The same bytes on every platform."""
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def _has_conf(folder: Path) -> bool:
    """Another Hydra application's conf/ is not ours."""
    primary = folder / "conf" / "config.yaml"
    return primary.is_file() and b"gradsweep_schema" in primary.read_bytes()
