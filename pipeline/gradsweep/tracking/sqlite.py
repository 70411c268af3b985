"""A local store, written and read in bulk through MLflow's own tables.

They are not public API, so any schema but the tested one goes through the client.
"""

import contextlib
import functools
import glob
import json
import shlex
import shutil
import sqlite3
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from gradsweep.files import write
from gradsweep.records import IDENTITY, Entry, Run
from gradsweep.tracking.blank import blank_database, sqlite_uri
from gradsweep.tracking.client import EXPERIMENT_TAGS, Store, local_path
from gradsweep.tracking.moves import artifact_root, follow_move

TESTED_SCHEMA = "a8f7c2d654e9"
NAME_LENGTH = 256  # of an experiment


class SqliteStore(Store):
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        super().__init__(sqlite_uri(self.path), self.path.parent)

    @functools.cached_property
    def client(self) -> Any:
        self._create()
        return super().client

    @functools.cached_property
    def is_familiar(self) -> bool:
        """Whether the database exists with the tested schema. The first look also follows a move."""
        with self._connect() as db:
            if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'").fetchone():
                return False
            follow_move(db, self.home)
            return db.execute("SELECT version_num FROM alembic_version").fetchone() == (TESTED_SCHEMA,)

    def experiment(self, name: str) -> tuple[str, str]:
        self._create()
        if name not in self._experiments and self.is_familiar:
            query = "SELECT experiment_id, artifact_location, lifecycle_stage FROM experiments WHERE name = ?"
            with self._connect() as db:
                found = db.execute(query, (name,)).fetchone()
                if not found and 0 < len(name) <= NAME_LENGTH:
                    _add_experiment(db, name, artifact_root(self.home))
                    found = db.execute(query, (name,)).fetchone()
            if found and found[2] == "active":  # MLflow's client says what is wrong with any other
                self._experiments[name] = str(found[0]), found[1]
        return super().experiment(name)

    def write(self, entries: Sequence[Entry], resume: bool = True) -> None:
        """The files first, then all the rows in one transaction, so that a run is whole or absent."""
        homes = {entry.run.experiment: self.experiment(entry.run.experiment) for entry in entries}
        if not self.is_familiar or not all(local_path(location) for _, location in homes.values()):
            return super().write(entries, resume)
        journals = []
        try:
            with self._connect() as db:
                db.execute("BEGIN IMMEDIATE")
                for name, (experiment_id, location) in homes.items():
                    mine = [entry for entry in entries if entry.run.experiment == name]
                    identities = [entry.run.tags.get(IDENTITY, "") for entry in mine]
                    twins = self._find(db, name, identities) if resume else {}  # from a command that ran alongside
                    for entry, identity in zip(mine, identities, strict=True):
                        entry.run = twins.get(identity, entry.run)
                    new = [entry for entry, identity in zip(mine, identities, strict=True) if identity not in twins]
                    self._remove_orphans(db, location)
                    journals.append(self._write_files(new, location))
                    _insert(db, experiment_id, new)
        except BaseException:
            with contextlib.suppress(Exception), self._connect() as db:
                db.execute("BEGIN IMMEDIATE")
                for _, location in homes.values():
                    self._remove_orphans(db, location)
            raise
        for journal in journals:
            journal.unlink(missing_ok=True)

    def _write_files(self, entries: list[Entry], location: str) -> Path:
        """Give the runs their IDs and files. The journal that is returned lists them until their rows are committed."""
        ids, now = sorted(uuid.uuid4().hex for _ in entries), int(time.time() * 1000)  # in index order
        journal = Path(str(local_path(location)), f".{self.path.name}.{uuid.uuid4().hex}.unfinished")
        write(journal, json.dumps(ids))
        for entry, run_id in zip(entries, ids, strict=True):
            run = entry.run
            run.id, run.start_time, run.artifact_uri = run_id, now, f"{location}/{run_id}/artifacts"
            run.tags["mlflow.runName"] = run.name
            self.put(run.artifact_uri, entry.files)
        return journal

    def _remove_orphans(self, db: sqlite3.Connection, location: str) -> None:
        """The files of this store's runs whose rows were never committed. The caller holds the database's lock."""
        folder = Path(str(local_path(location)))
        query = "SELECT value FROM json_each(?) WHERE value NOT IN (SELECT run_uuid FROM runs)"
        for journal in list(folder.glob(f".{glob.escape(self.path.name)}.{'?' * 32}.unfinished")):
            with contextlib.suppress(FileNotFoundError):  # its writer has just finished
                for (run_id,) in db.execute(query, (journal.read_text(encoding="utf-8"),)).fetchall():
                    shutil.rmtree(folder / uuid.UUID(run_id).hex, ignore_errors=True)
                journal.unlink()

    def files(self) -> list[Path]:
        return [*super().files(), *(Path(f"{self.path}{ending}") for ending in ("", "-journal", "-wal", "-shm"))]

    def find(self, experiment: str, rows_digest: str, identities: Sequence[str]) -> dict[str, Run]:
        self.experiment(experiment)
        if not self.is_familiar:
            return super().find(experiment, rows_digest, identities)
        with self._connect() as db:
            return self._find(db, experiment, identities)

    def search(self, tag: str, value: str | None = None) -> list[Run]:
        if not self.path.exists():
            return []
        if not self.is_familiar:
            return super().search(tag, value)
        with self._connect() as db:
            return _read(db, "SELECT run_uuid FROM tags WHERE key = ? AND value = ifnull(?, value)", tag, value)

    def get(self, run_id: str) -> Run | None:
        if not self.path.exists():
            return None
        if not self.is_familiar:
            return super().get(run_id)
        with self._connect() as db:
            return next(iter(_read(db, "SELECT ?", run_id)), None)

    def ui_command(self) -> str:
        if self.path.name != "mlflow.db":
            return f"mlflow ui --backend-store-uri {shlex.quote(self.uri)}"
        return "mlflow ui" if self.home == Path.cwd().resolve() else f"mlflow ui (in {self.home})"

    def _tag(self, runs: Sequence[Run], tags: Mapping[str, str]) -> None:
        if not self.is_familiar:
            return super()._tag(runs, tags)
        with self._connect() as db:
            rows = [(key, value, run.id) for run in runs for key, value in tags.items()]
            db.executemany("INSERT OR REPLACE INTO tags (key, value, run_uuid) VALUES (?, ?, ?)", rows)

    def _find(self, db: sqlite3.Connection, experiment: str, identities: Sequence[str]) -> dict[str, Run]:
        query = "SELECT run_uuid FROM tags WHERE key = ? AND value IN (SELECT value FROM json_each(?))"
        runs = _read(db, query, IDENTITY, json.dumps(identities))
        return {run.tags[IDENTITY]: run for run in runs if run.experiment == experiment}

    @contextlib.contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        with self.errors(), contextlib.closing(sqlite3.connect(self.path, timeout=300)) as db, db:
            db.execute("PRAGMA cache_size = -200000")
            yield db

    def _create(self) -> None:
        """Built aside and moved into place, so that no process ever sees half a database."""
        if self.path.exists():
            return
        from filelock import FileLock

        (self.home / "mlruns").mkdir(parents=True, exist_ok=True)
        with FileLock(self.home / "mlruns" / ".creating"), self.errors():
            if self.path.exists():
                return
            partial = Path(f"{self.path}.partial")
            partial.write_bytes(blank_database())
            with contextlib.closing(sqlite3.connect(partial)) as db, db:
                db.execute("UPDATE experiments SET artifact_location = ? || experiment_id", (artifact_root(self.home),))
            partial.replace(self.path)


def _read(db: sqlite3.Connection, ids: str, *values: Any) -> list[Run]:
    rows = db.execute(
        f"""SELECT e.name, r.name, run_uuid, start_time, artifact_uri
        FROM runs r JOIN experiments e USING (experiment_id)
        WHERE run_uuid IN ({ids}) AND r.lifecycle_stage = 'active' AND status != 'RUNNING'
        ORDER BY start_time, run_uuid""",
        values,
    )
    runs = {run_id: Run(experiment, name, {}, {}, {}, run_id, *rest) for experiment, name, run_id, *rest in rows}
    chosen = "WHERE run_uuid IN (SELECT value FROM json_each(?))", (json.dumps(list(runs)),)
    for table in ("params", "tags"):
        query = f"SELECT run_uuid, json_group_object(key, value) FROM {table} {chosen[0]} GROUP BY run_uuid"
        for run_id, pairs in db.execute(query, chosen[1]):
            setattr(runs[run_id], table, json.loads(pairs))
    for run_id, key, value in db.execute(f"SELECT run_uuid, key, value FROM latest_metrics {chosen[0]}", chosen[1]):
        runs[run_id].metrics[key] = value
    return list(runs.values())


def _add_experiment(db: sqlite3.Connection, name: str, root: str) -> None:
    """Unless another process has just done so."""
    columns, now = "name, lifecycle_stage, creation_time, last_update_time", int(time.time() * 1000)
    added = db.execute(f"INSERT OR IGNORE INTO experiments ({columns}) VALUES (?, 'active', ?, ?)", (name, now, now))
    if added.rowcount:
        own = added.lastrowid
        db.execute("UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?", (f"{root}{own}", own))
        tags = [(key, value, own) for key, value in EXPERIMENT_TAGS.items()]
        db.executemany("INSERT INTO experiment_tags (key, value, experiment_id) VALUES (?, ?, ?)", tags)


def _insert(db: sqlite3.Connection, experiment_id: str, entries: list[Entry]) -> None:
    def insert(table: str, columns: str, rows: Any, verb: str = "INSERT") -> None:
        db.executemany(f"{verb} INTO {table} ({columns}) VALUES ({', '.join('?' for _ in columns.split())})", rows)

    insert(
        "runs",
        "run_uuid, name, user_id, status, start_time, end_time, artifact_uri, experiment_id, "
        "source_type, source_name, entry_point_name, source_version, lifecycle_stage",
        (
            (
                *(run.id, run.name, run.tags.get("mlflow.user", "unknown"), entry.status),
                *(
                    run.start_time,
                    run.start_time,
                    run.artifact_uri,
                    experiment_id,
                    "UNKNOWN",
                    "",
                    "",
                    "",
                    "active",
                ),
            )
            for entry in entries
            for run in [entry.run]
        ),
    )
    runs = [entry.run for entry in entries]
    insert("params", "key, value, run_uuid", ((*item, run.id) for run in runs for item in run.params.items()))
    insert("tags", "key, value, run_uuid", ((*item, run.id) for run in runs for item in run.tags.items()))
    columns = "key, step, value, timestamp, run_uuid, is_nan"
    points = [(entry.points(), (entry.run.start_time, entry.run.id, 0)) for entry in entries]
    insert("metrics", columns, (point + rest for each, rest in points for point in each))
    latest = (({point[0]: point for point in each}.values(), rest) for each, rest in points)
    insert("latest_metrics", columns, (point + rest for each, rest in latest for point in each))

    for dataset in {entry.dataset for entry in entries if entry.dataset}:
        columns = "dataset_uuid, experiment_id, name, digest, dataset_source, dataset_source_type"
        insert("datasets", columns, [(uuid.uuid4().hex, experiment_id, *dataset, "local")], "INSERT OR IGNORE")
        query = "SELECT dataset_uuid FROM datasets WHERE experiment_id = ? AND name = ? AND digest = ?"
        (source,) = db.execute(query, (experiment_id, dataset.name, dataset.digest)).fetchone()
        inputs = {uuid.uuid4().hex: entry.run.id for entry in entries if entry.dataset == dataset}
        columns = "input_uuid, destination_id, source_id, source_type, destination_type"
        insert("inputs", columns, ((*item, source, "DATASET", "RUN") for item in inputs.items()))
        insert(
            "input_tags",
            "input_uuid, name, value",
            ((each, "mlflow.data.context", "training") for each in inputs),
        )
