"""A hash of the source that a module runs, so that results never outlive the code that made them."""

import functools
import hashlib
import re
from pathlib import Path

from gradsweep import __version__
from gradsweep.project import PACKAGE

_IMPORT = re.compile(r"^\s*from (gradsweep[\w.]*|\.[\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_KERNEL = re.compile(r'"(\w+\.cuh?)"')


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
    return hashlib.sha256(repr((__version__, also, sorted(sources.items()))).encode()).hexdigest()[:16]


@functools.cache
def _file(module: Path) -> Path | None:
    """A class such as `Table` is no module, even where the file system ignores letter case."""
    if module.suffix:
        return module
    files = (module.with_suffix(".py"), module / "__init__.py") if module.name.islower() else ()
    return next((file for file in files if file.is_file()), None)
