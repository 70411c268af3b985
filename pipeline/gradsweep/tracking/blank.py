"""An empty MLflow database. MLflow takes seconds to build one, so the first is kept in the user's cache and copied."""

import contextlib
import importlib.metadata
import tempfile
from pathlib import Path
from urllib.parse import quote

import platformdirs

from gradsweep.errors import InputError
from gradsweep.files import write


def blank_database() -> bytes:
    kept = platformdirs.user_cache_path("gradsweep") / f"mlflow-{importlib.metadata.version('mlflow')}.db"
    with contextlib.suppress(OSError):
        return kept.read_bytes()
    from mlflow import MlflowClient

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, contextlib.chdir(scratch):
        MlflowClient(sqlite_uri(Path(scratch, "mlflow.db")))
        content = Path(scratch, "mlflow.db").read_bytes()
    with contextlib.suppress(OSError, InputError):  # there may be no home to write to
        write(kept, content)
    return content


def sqlite_uri(path: Path) -> str:
    return "sqlite:///" + "".join(quote(mark) if mark in "%?" else mark for mark in path.as_posix())
