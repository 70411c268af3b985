"""A hash of the source that a module runs, so that results never outlive the code that made them."""

import functools
import hashlib
import re
from pathlib import Path

from gradsweep import __version__

PACKAGE = Path(__file__).resolve().parent

SOURCES = (".py", ".cu", ".cuh")
COMPUTING = (
    *(f"{package}/**/*" for package in ("core", "portable", "tables", "features", "stages", "cluster")),
    *("settings.py", "sweep/plan.py", "sweep/batches.py", "api/grid.py"),
)

_IMPORT = re.compile(r"^\s*from (gradsweep[\w.]*|\.[\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_KERNEL = re.compile(r'"(\w+\.cuh?)"')


@functools.cache
def computing_code() -> str:
    """Covers all the code that a run's numbers can depend on, on this machine or a cluster."""
    paths = sorted(path for pattern in COMPUTING for path in PACKAGE.glob(pattern) if path.suffix in SOURCES)
    return _hash({path.relative_to(PACKAGE).as_posix(): path.read_text(encoding="utf-8") for path in paths}, "")


@functools.cache
def fingerprint(module: str, also: str = "") -> str:
    """Covers a module, such as "stages.load", all of gradsweep's Python and CUDA that it uses, and the text `also`."""
    sources: dict[str, str] = {}
    waiting = [PACKAGE.joinpath(*module.split("."))]
    while waiting:
        path = _file(waiting.pop())
        if path is None or (name := path.relative_to(PACKAGE).as_posix()) in sources:
            continue
        sources[name] = path.read_text(encoding="utf-8")
        waiting += [path.with_name(kernel) for kernel in _KERNEL.findall(sources[name])]
        for origin, names in _IMPORT.findall(sources[name]):
            base = (path.parent if origin.startswith(".") else PACKAGE).joinpath(*origin.split(".")[1:])
            waiting += [base, *(base / word for word in re.findall(r"\w+", names))]
    return _hash(sources, also)


def _hash(sources: dict[str, str], also: str) -> str:
    return hashlib.sha256(repr((__version__, also, sorted(sources.items()))).encode()).hexdigest()[:16]


@functools.cache
def _file(module: Path) -> Path | None:
    """A class such as `Table` is no module, even where the file system ignores letter case."""
    if module.suffix:
        return module
    files = (module.with_suffix(".py"), module / "__init__.py") if module.name.islower() else ()
    return next((file for file in files if file.is_file()), None)
