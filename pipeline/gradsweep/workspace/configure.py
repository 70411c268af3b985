"""The first DVC stage: conf/ composed into params.yaml, and a fingerprint of each stage's code."""

import os
from pathlib import Path

from gradsweep.errors import InputError
from gradsweep.files import write
from gradsweep.fingerprint import STAGES, fingerprint
from gradsweep.settings import DEFAULTS, Settings, flatten, parse
from gradsweep.workspace import conf_files
from gradsweep.workspace.composition import LOCK, PARAMS, compose, read_settings
from gradsweep.workspace.project import TEMPLATE

CODE = Path("data/stages/code")


def configure(root: Path) -> None:
    """The latest edit wins, whether it was in conf/, in params.yaml or by `dvc exp run -S`."""
    params, lock, tree = root / PARAMS, root / LOCK, compose(root / "conf")
    meant, composed = parse(tree), conf_files.dumped(tree)
    is_unchanged = lock.exists() and (lock.read_bytes() == composed or _meaning(lock) == meant)
    if not params.exists() or not (is_unchanged or "DVC_EXP_BASELINE_REV" in os.environ):
        write(params, composed)
    write(lock, composed)  # last, so that an interruption can't leave params.yaml behind it
    _check_tracked(root)  # a mistake fails here, before any work

    for stage in STAGES:
        write(root / CODE / stage, fingerprint(stage) + "\n")


def composition(conf: Path) -> bytes:
    tree = compose(conf)
    parse(tree)
    return conf_files.dumped(tree)


def _check_tracked(root: Path) -> None:
    """DVC would not notice a change to a setting in params.yaml that the project's dvc.yaml leaves out."""
    settings, usual = read_settings(root / PARAMS), flatten(DEFAULTS)
    changed = [key for key, value in flatten(settings).items() if value != usual[key]]
    own = _stage_params(root)
    for stage, needed in _stage_params(TEMPLATE).items():
        for key in changed:
            if _covers(needed, key) and not _covers(own.get(stage, needed), key):
                raise InputError(
                    f"dvc.yaml doesn't track {key} for the stage {stage}, so DVC would miss a change to it. "
                    "Add it to that stage's params."
                )


def _meaning(lock: Path) -> Settings | None:
    """A release with more settings composes other text from the same conf/, but means the same."""
    try:
        return read_settings(lock)
    except InputError:
        return None


def _stage_params(root: Path) -> dict[str, list[str]]:
    """The keys of params.yaml that each stage depends on. An empty one stands for the whole file."""
    stages = conf_files.read(root / "dvc.yaml").get("stages", {}) if (root / "dvc.yaml").exists() else {}
    return {name: [key for entry in stage.get("params", []) for key in _keys(entry)] for name, stage in stages.items()}


def _keys(entry: str | dict[str, list[str] | None]) -> list[str]:
    """DVC takes a key of params.yaml, or a file's name with its keys, or with none for all of them."""
    if isinstance(entry, str):
        return [entry]
    return (entry[PARAMS] or [""]) if PARAMS in entry else []


def _covers(tracked: list[str], key: str) -> bool:
    return any(each in ("", key) or key.startswith(f"{each}.") for each in tracked)
