"""A local store's artifact locations are absolute, so in a copied or moved project they must be pointed at it."""

import contextlib
import sqlite3
from pathlib import Path
from typing import Any
from urllib.parse import unquote

LOCATIONS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


def artifact_root(home: Path) -> str:
    here = home / "mlruns"
    is_plain = not here.drive and not set("%#?") & set(str(here))  # MLflow reads even a plain path as a URI
    return f"{here if is_plain else here.as_uri()}/"


def follow_move(db: sqlite3.Connection, home: Path) -> None:
    """For the experiments that gradsweep made in `home`/mlruns."""
    query = """SELECT experiment_id, artifact_location FROM experiments WHERE experiment_id IN
        (SELECT experiment_id FROM experiment_tags WHERE key = 'gradsweep.home')"""
    new = artifact_root(home)
    found = {location.removesuffix(str(experiment_id)) for experiment_id, location in db.execute(query).fetchall()}
    for old in (each for each in found if each.endswith("mlruns/") and each != new):
        for table, columns in LOCATIONS.items():
            for name in columns:
                change = f"UPDATE {table} SET {name} = :new || substr({name}, length(:old) + 1)"
                db.execute(f"{change} WHERE instr({name}, :old) = 1", {"old": old, "new": new})


def sqlite_store(store_uri: str, artifact_uri: str | None = None, **options: Any) -> Any:
    """MLflow's entry point for any `sqlite:` store. Without it, `mlflow gc` in a copy deletes the original's files."""
    from mlflow.tracking._tracking_service.utils import _get_sqlalchemy_store

    path = Path(unquote(store_uri.partition(":///")[2].partition("?")[0]))
    if path.is_file():
        # A database that is new, read-only or not gradsweep's is left to MLflow as it is.
        with contextlib.suppress(sqlite3.DatabaseError), contextlib.closing(sqlite3.connect(path, 300)) as db, db:
            follow_move(db, path.resolve().parent)
    return _get_sqlalchemy_store(store_uri, artifact_uri)
