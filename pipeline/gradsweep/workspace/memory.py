"""What was trained in a folder, so that a command knows which run is meant, and which tables to keep safe."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gradsweep.files import write
from gradsweep.settings import Settings
from gradsweep.workspace.project import STATE, Project


def recall(project: Project, what: str) -> Any:
    """The last `run` or `sweep`, its `rank_by`, or which `kind` came last: here, else in the nearest folder above."""
    paths = (_shelf(project, folder) / f"last-{what}.json" for folder in (project.folder, *project.folder.parents))
    return next((json.loads(path.read_bytes()) for path in paths if path.exists()), None)


def remember_one(project: Project, run_id: str, settings: Settings, sweep: str | None, is_last: bool) -> None:
    """A run that was trained alone. Unless it `is_last`, later commands mean its sweep's best.

    Others may add to such a sweep, so its runs from this project are listed.
    """
    remember_tables(project, [settings.data.path])
    if sweep is not None:
        write(project.state() / "members" / sweep / run_id, "")
        remember_sweep(project, sweep, settings.rank_by)
    if is_last:
        _remember(project, run=run_id, kind="run")


def remember_sweep(project: Project, name: str, rank_by: str) -> None:
    _remember(project, sweep=name, rank_by=rank_by, kind="sweep")


def members(project: Project, sweep: str) -> set[str]:
    return {path.name for path in (project.root / STATE / "members" / sweep).glob("[!.]*")}


def remember_tables(project: Project, paths: Iterable[str]) -> None:
    known = tables(project)
    if new := set(paths) - set(known):
        write(project.state() / "tables.json", json.dumps([*known, *sorted(new)]))


def tables(project: Project) -> list[str]:
    """Each `data.path` that was trained on."""
    path = project.root / STATE / "tables.json"
    return json.loads(path.read_bytes()) if path.exists() else []


def _remember(project: Project, **values: str) -> None:
    """A project with a conf/ is one piece of work, so what its subfolders train is its own too."""
    project.state()
    for folder in {project.folder, Path()} if project.has_conf else {project.folder}:
        for what, value in values.items():
            write(_shelf(project, folder) / f"last-{what}.json", json.dumps(value))


def _shelf(project: Project, folder: Path) -> Path:
    return project.root / STATE / "folders" / folder if folder.parts else project.root / STATE
