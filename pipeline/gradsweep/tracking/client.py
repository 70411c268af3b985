"""Any MLflow store, through MLflow's own client."""

import contextlib
import functools
import os
import socket
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from gradsweep.errors import InputError, MissingArtifact
from gradsweep.files import write
from gradsweep.network import why_unreachable
from gradsweep.records import IDENTITY, ROWS_DIGEST, WRITER, Entry, Run, redact

PAGE = 1000
WRITING_SECONDS = 120
REQUESTS_AT_ONCE = 4
EXPERIMENT_TAGS = {
    "mlflow.experimentKind": "custom_model_development",
    "gradsweep.home": "mlruns",  # its artifacts move with the project
}


class Store:
    def __init__(self, uri: str, home: Path) -> None:
        self.uri = uri
        self.home = home  # mlruns/ goes here, unless a server keeps the artifacts
        self.is_server = uri.startswith(("http:", "https:"))
        self._experiments: dict[str, Any] = {}

    @functools.cached_property
    def client(self) -> Any:
        from mlflow import MlflowClient

        self._check_reachable()
        with self.errors(), contextlib.chdir(self.home):  # MLflow puts mlruns/ in the current folder
            return MlflowClient(self.uri, self.uri)

    @contextlib.contextmanager
    def errors(self) -> Iterator[None]:
        """Turn the store's faults into one short message."""
        try:
            yield
        except Exception as error:
            origin = type(error).__module__.partition(".")[0]
            if isinstance(error, ImportError) and self.uri.startswith("postgresql"):
                raise InputError(f"{error}. For PostgreSQL, run `uv sync --extra postgres`.") from None
            if origin not in ("mlflow", "sqlalchemy", "sqlite3", "requests", "urllib3", "alembic"):
                raise
            cause = str(error).strip().partition("\n")[0]
            if "Max retries exceeded" in cause or origin in ("requests", "urllib3"):
                cause = "it can't be reached. Check MLFLOW_TRACKING_URI, then run the same command again"
            cause = redact(cause, self.uri)[:300].rstrip(".")
            raise InputError(f"The MLflow store at {redact(self.uri)} failed: {cause}.") from None

    def experiment(self, name: str) -> tuple[str, str]:
        """Its ID and artifact location. It is made if it is new."""
        if name not in self._experiments:
            with self.errors():
                if self.client.get_experiment_by_name(name) is None:
                    try:
                        self.client.create_experiment(name, tags=EXPERIMENT_TAGS)
                    except Exception as error:  # another process may have got there first
                        if getattr(error, "error_code", "") != "RESOURCE_ALREADY_EXISTS":
                            raise
                found = self.client.get_experiment_by_name(name)
            if found.lifecycle_stage != "active":
                raise InputError(
                    f"The experiment {name!r} is deleted. Set another tracking.experiment, "
                    f"or run `mlflow experiments restore -x {found.experiment_id}`."
                )
            self._experiments[name] = found.experiment_id, found.artifact_location
        return self._experiments[name]

    def write(self, entries: Sequence[Entry], resume: bool = True) -> None:
        """Log whole runs, and fill in their IDs. Until a run is whole it is RUNNING, and `find` ends it."""
        from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param
        from mlflow.exceptions import MlflowException

        def write_one(entry: Entry) -> None:
            run = entry.run
            run.start_time = int(time.time() * 1000)
            info = self.client.create_run(self.experiment(run.experiment)[0], run.start_time, run.tags, run.name).info
            run.id, run.artifact_uri = info.run_id, info.artifact_uri
            metrics = [Metric(key, value, run.start_time, step) for key, step, value in entry.points()]
            self.client.log_batch(run.id, metrics, [Param(*item) for item in run.params.items()])
            if entry.dataset:
                dataset = Dataset(entry.dataset.name, entry.dataset.digest, "local", entry.dataset.source)
                inputs = [DatasetInput(dataset, [InputTag("mlflow.data.context", "training")])]
                try:
                    self.client.log_inputs(run.id, inputs)
                except MlflowException:  # two runs that log a new dataset at once collide; now it is there
                    self.client.log_inputs(run.id, inputs)
            self.put(run.artifact_uri, entry.files)
            self.client.set_terminated(run.id, entry.status)

        for entry in entries:
            self.experiment(entry.run.experiment)
        self._each(write_one, entries)

    def find(self, experiment: str, rows_digest: str, identities: Sequence[str]) -> dict[str, Run]:
        """The latest whole run of each identity. One that an interruption left half written is deleted."""
        wanted, found = set(identities), {}
        query = (IDENTITY, identities[0]) if len(wanted) == 1 else (ROWS_DIGEST, rows_digest)
        for status, run in self._search([experiment], *query):
            if run.tags.get(IDENTITY) in wanted and status != "RUNNING":
                found[run.tags[IDENTITY]] = run
            elif run.tags.get(IDENTITY) in wanted and _is_abandoned(run):
                with self.errors():
                    self.client.delete_run(run.id)
        return found

    def search(self, tag: str, value: str | None = None) -> list[Run]:
        """The whole runs that have this tag, oldest first."""
        return [run for status, run in self._search(None, tag, value) if status != "RUNNING"]

    def get(self, run_id: str) -> Run | None:
        with self.errors():
            try:
                found = self.client.get_run(run_id)
            except Exception as error:
                if getattr(error, "error_code", "") in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                    return None
                raise
            if found.info.lifecycle_stage != "active":
                return None
            return _run(found, self.client.get_experiment(found.info.experiment_id).name)

    def tag(self, runs: Sequence[Run], tags: Mapping[str, str]) -> None:
        changed = [run for run in runs if not tags.items() <= run.tags.items()]
        if changed:
            self._tag(changed, tags)
        for run in changed:
            run.tags |= tags

    def put(self, location: str, files: Mapping[str, bytes]) -> None:
        if folder := local_path(location):
            _save(folder, files)
        elif files:
            with tempfile.TemporaryDirectory() as scratch, self.errors():
                _save(Path(scratch), files)
                self._repository(location).log_artifacts(scratch)

    def has(self, location: str, name: str) -> bool:
        if folder := local_path(location):
            return (folder / name).exists()
        with self.errors():
            return any(each.path == name for each in self._repository(location).list_artifacts(name.rpartition("/")[0]))

    def fetch(self, location: str, name: str) -> bytes:
        try:
            if folder := local_path(location):
                return (folder / name).read_bytes()
            with tempfile.TemporaryDirectory() as scratch, self.errors():
                return Path(self._repository(location).download_artifacts(name, scratch)).read_bytes()
        except (OSError, InputError):
            if self.has(location, name):
                raise
        raise MissingArtifact(f"The store has lost a run's {name}. Train it again with tracking.resume=false.")

    def files(self) -> list[Path]:
        """Where the store is on this machine."""
        return [self.home / "mlruns"]

    def link(self, experiment: str, page: str) -> str:
        """The address of one of an experiment's pages in the UI."""
        server = urlsplit(self.uri)
        base = f"{server.scheme}://{server.netloc.rpartition('@')[2]}{server.path.rstrip('/')}"
        return f"{base if self.is_server else 'http://127.0.0.1:5000'}/#/experiments/{self.experiment(experiment)[0]}/{page}"

    def ui_command(self) -> str:
        """What starts the UI, where it is not running already."""
        return "" if self.is_server else 'mlflow ui --backend-store-uri "$MLFLOW_TRACKING_URI"'

    def _tag(self, runs: Sequence[Run], tags: Mapping[str, str]) -> None:
        from mlflow.entities import RunTag

        self._each(lambda run: self.client.log_batch(run.id, tags=[RunTag(*item) for item in tags.items()]), runs)

    def _each(self, action: Any, items: Iterable[Any]) -> None:
        self.client  # noqa: B018  (made once, before the threads)
        pool = ThreadPoolExecutor(1 if self.uri.startswith("sqlite") else REQUESTS_AT_ONCE)
        try:
            with self.errors():
                list(pool.map(action, items))
        finally:
            pool.shutdown(cancel_futures=True)

    def _search(self, experiments: list[str] | None, tag: str, value: str | None) -> Iterator[tuple[str, Run]]:
        if any(mark in tag + (value or "") for mark in "`'\"\\"):  # none of ours has one, and they would end the text
            return
        query = f"tags.`{tag}` " + ("LIKE '%'" if value is None else f"= '{value}'")
        with self.errors():
            if experiments is None:
                names = {each.experiment_id: each.name for each in _pages(self.client.search_experiments)}
            else:
                names = {self.experiment(name)[0]: name for name in experiments}
            search = functools.partial(self.client.search_runs, list(names), query, order_by=["start_time ASC"])
            found = list(_pages(search))
        yield from ((each.info.status, _run(each, names[each.info.experiment_id])) for each in found)

    def _repository(self, location: str) -> Any:
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        return get_artifact_repository(location, self.uri)

    def _check_reachable(self) -> None:
        from urllib.request import getproxies, proxy_bypass

        scheme, _, rest = self.uri.partition("://")
        host = rest.rpartition("@")[2].partition("/")[0]
        port = {"http": 80, "https": 443, "postgresql": 5432, "mysql": 3306}.get(scheme.partition("+")[0])
        is_direct = scheme not in getproxies() or proxy_bypass(host)
        if rest and is_direct and (why := why_unreachable(self.uri, port)):
            raise InputError(
                f"The MLflow store at {redact(self.uri)} can't be reached ({why}). Check MLFLOW_TRACKING_URI."
            )


def local_path(location: str) -> Path | None:
    if location.startswith("file:"):
        from urllib.request import url2pathname

        return Path(url2pathname(urlsplit(location).path))
    return Path(location) if os.path.isabs(location) else None  # noqa: PTH117


def _is_abandoned(run: Run) -> bool:
    """Whether no other command can still be writing this run."""
    import psutil

    host, _, process = run.tags.get(WRITER, ":0").rpartition(":")
    if time.time() - run.start_time / 1000 > WRITING_SECONDS:
        return True
    return host == socket.gethostname() and (int(process) == os.getpid() or not psutil.pid_exists(int(process)))


def _save(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        write(folder / name, content)


def _pages(search: Any) -> Iterator[Any]:
    page = search(max_results=PAGE)
    yield from page
    while page.token:
        page = search(max_results=PAGE, page_token=page.token)
        yield from page


def _run(found: Any, experiment: str) -> Run:
    info, data = found.info, found.data
    return Run(
        experiment, info.run_name, data.params, data.metrics, data.tags, info.run_id, info.start_time, info.artifact_uri
    )
