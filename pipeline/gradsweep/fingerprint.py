"""Hashes of the source that computes a result, so that results never outlive the code that made them."""

import functools
import hashlib
from collections.abc import Iterable
from pathlib import Path

from gradsweep import __version__

PACKAGE = Path(__file__).resolve().parent
SOURCES = (".py", ".cu", ".cuh")

# The files and folders that each stage uses besides those of the stages before it. A test checks them by the imports.
STAGES = {
    "load": "__init__.py errors.py settings.py core/hyperparameters.py core/families/__init__.py "
    "core/solvers/__init__.py portable tables stages/load.py",
    "encode": "core/device.py core/elementary.py core/design core/families stages/encode.py "
    "core/backends/cuda/card.py core/backends/cuda/fusion.py core/backends/cuda/trace.py",
    "split": "stages/split.py stages/strata.py",
    "scale": "features stages/scale.py",
    "train": "core scoring stages training cluster network.py records.py ranking.py fingerprint.py",
    "evaluate": ".",
}


@functools.cache
def computing_code() -> str:
    """Covers all the code that a run's numbers can depend on, on this machine or a cluster."""
    return _hash(sources("train", also=("sweep/plan.py", "sweep/batches.py", "api/grid.py", "api/matrices.py")))


def fingerprint(stage: str) -> str:
    """Covers a stage of dvc.yaml."""
    return _hash(sources(stage, also=("cli/stage.py", "workspace/stage_files.py")))


def sources(stage: str, also: Iterable[str] = ()) -> list[Path]:
    so_far = list(STAGES.values())[: list(STAGES).index(stage) + 1]
    places = [PACKAGE / name for name in (*" ".join(so_far).split(), *also)]
    return sorted({path for place in places for path in (place, *place.rglob("*")) if path.suffix in SOURCES})


def _hash(paths: list[Path]) -> str:
    texts = [(path.relative_to(PACKAGE).as_posix(), path.read_text(encoding="utf-8")) for path in paths]
    return hashlib.sha256(repr((__version__, texts)).encode()).hexdigest()[:16]
