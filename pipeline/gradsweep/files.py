"""Files that are written whole or not at all."""

import contextlib
import shutil
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the path's place once it is whole, with the permissions of any that was there."""
    if path.exists() and not path.is_file():  # such as /dev/null
        with path.open("wb") as file:
            yield file
        return
    with _beside(path) as partial, partial.open("wb") as file:
        if path.exists():
            shutil.copymode(path, partial)
        yield file


def write(path: Path, content: str | bytes) -> None:
    """The same bytes on every platform."""
    with replacing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def write_all(contents: Mapping[Path, bytes | Path]) -> None:
    """Give each path its bytes, or a copy of a file or folder. None appears until all have been written."""
    with contextlib.ExitStack() as unfinished:
        for path, content in contents.items():
            if isinstance(content, bytes):
                file = unfinished.enter_context(replacing(path))
                file.write(content)
                file.flush()
            elif content.is_dir():
                shutil.copytree(content, unfinished.enter_context(_beside(path)), copy_function=shutil.copyfile)
            else:
                shutil.copyfile(content, unfinished.enter_context(_beside(path)))


@contextlib.contextmanager
def _beside(path: Path) -> Iterator[Path]:
    """A name to write to, which is moved to `path` on success. A failure leaves nothing, not even a new folder."""
    path = path.resolve() if path.is_symlink() else path
    new_folders = [] if path.parent.is_dir() else [folder for folder in path.parents if not folder.exists()]
    partial = path.with_name(f".{path.name[:50]}.{uuid.uuid4().hex[:8]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(path)
    except BaseException:
        with contextlib.suppress(OSError):
            if partial.is_dir():
                shutil.rmtree(partial)
            partial.unlink(missing_ok=True)
            for folder in new_folders:
                folder.rmdir()
        raise
