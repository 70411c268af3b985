"""The only code that imports MLflow, and only once it needs the client."""

import os
from pathlib import Path
from urllib.parse import unquote

from gradsweep.tracking.client import Store
from gradsweep.tracking.sqlite import SqliteStore

MLFLOW_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # it would print a URI's password
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",
}


def open_store(root: Path) -> Store:
    """The store in MLFLOW_TRACKING_URI, else the project's own."""
    for name, value in MLFLOW_DEFAULTS.items():
        os.environ.setdefault(name, value)
    uri = os.environ.get("MLFLOW_TRACKING_URI") or "sqlite:///mlflow.db"
    if uri.startswith("sqlite:///") and "?" not in uri:
        return SqliteStore(root / unquote(uri.removeprefix("sqlite:///")))
    return Store(uri, root)
