"""The folder that a command works in: its configuration and its tables."""

import difflib
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from gradsweep.errors import InputError
from gradsweep.files import write
from gradsweep.fingerprint import PACKAGE
from gradsweep.settings import SAMPLE, as_override

# A wheel carries the repository's conf/, dvc.yaml and sample; a checkout has them at its root.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]
STATE = ".gradsweep"
RAW = "data/raw"
MODEL_FILE = "models/model.json"


@dataclass(frozen=True)
class Project:
    root: Path
    folder: Path = Path()  # where the command was given, from the root

    @classmethod
    def find(cls, start: Path | None = None) -> "Project":
        """The nearest project at or above `start`, within one git repository; else `start` itself."""
        start = (start or Path.cwd()).resolve()
        for folder in [start, *start.parents]:
            if (folder / STATE).is_dir() or is_own_conf(folder / "conf"):
                return cls(folder, start.relative_to(folder))
            if (folder / ".git").exists():
                break
        return cls(start)

    @property
    def has_conf(self) -> bool:
        return is_own_conf(self.root / "conf")

    @property
    def conf(self) -> Path:
        return (self.root if self.has_conf else TEMPLATE) / "conf"

    def table(self, path: str) -> Path:
        """Where `data.path` is: from the current folder, else from the project's."""
        given = Path(path).expanduser()
        places = [given, self.root / given, TEMPLATE / SAMPLE] if path == SAMPLE else [given, self.root / given]
        if path.startswith("sklearn:"):
            return given
        if found := next((place for place in places if place.exists()), None):
            return Path(os.path.abspath(found))  # noqa: PTH100  (a link keeps its name)
        siblings = [each.name for each in given.parent.glob("*")] if given.parent.is_dir() else []
        near = difflib.get_close_matches(given.name, siblings, 1, 0.75)
        hint = f" Did you mean {as_override('data.path', (given.parent / near[0]).as_posix())}?" if near else ""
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


def is_own_conf(conf: Path) -> bool:
    """Another Hydra application's conf/ is not ours."""
    primary = conf / "config.yaml"
    return primary.is_file() and b"gradsweep_schema" in primary.read_bytes()
