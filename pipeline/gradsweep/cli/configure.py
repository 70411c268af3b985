"""The first DVC stage: conf/ composed into params.yaml, and a fingerprint of each stage's code."""

import os
from pathlib import Path

from gradsweep.cli.conf_files import dumped
from gradsweep.cli.overrides import LOCK, PARAMS, compose, read_settings
from gradsweep.fingerprint import fingerprint
from gradsweep.project import PACKAGE, write
from gradsweep.settings import parse

CODE = Path("data/stages/code")


def configure(root: Path) -> None:
    """The latest edit wins, whether it was in conf/, in params.yaml or by `dvc exp run -S`."""
    params, is_experiment = root / PARAMS, "DVC_EXP_BASELINE_REV" in os.environ
    composed, lock = composition(root), root / LOCK
    if not params.exists() or not (is_experiment or (lock.exists() and lock.read_bytes() == composed)):
        write(params, composed)
    write(lock, composed)
    read_settings(params)  # a mistake fails here, before any work

    glue = [(PACKAGE / "cli" / name).read_text(encoding="utf-8") for name in ("stage.py", "stage_files.py")]
    modules = {stage: f"stages.{stage}" for stage in ("load", "encode", "split", "scale", "train")}
    for stage, module in (modules | {"evaluate": "cli.stage"}).items():
        write(root / CODE / stage, fingerprint(module, also="".join(glue)) + "\n")


def composition(root: Path) -> bytes:
    tree = compose(root / "conf")
    parse(tree)
    return dumped(tree)
