"""The only code that imports MLflow, and only once it needs the client."""

import os
from pathlib import Path

from gradsweep.tracking.client import Store
from gradsweep.tracking.sqlite import SqliteStore

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")  # it would print a URI's password
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "CRITICAL")


def open_store(root: Path) -> Store:
    """The store in MLFLOW_TRACKING_URI, else the project's own."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:///mlflow.db"
    if uri.startswith("sqlite:///") and "?" not in uri:
        from urllib.parse import unquote

        return SqliteStore(root / unquote(uri.removeprefix("sqlite:///")))
    return Store(uri, root)
