"""Which device a job runs on, and what happens when the GPU fails it."""

import functools
import importlib.util
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from gradsweep.core.design.base import MAX_SQUARE
from gradsweep.core.design.coded import NARROW
from gradsweep.core.device import CPU, GPU, Device
from gradsweep.core.families.base import Family
from gradsweep.core.hyperparameters import Hyperparameters
from gradsweep.core.solvers import solver_named
from gradsweep.errors import GradsweepError, InputError

Result = TypeVar("Result")

# Estimates, not measurements.
START_SECONDS = 2.0  # to import CuPy and open the card
COMPILE_SECONDS = 3.0  # for a model's kernels, if CuPy has none on disk
LAUNCH_SECONDS = 2e-4  # of Python in a step
UPLOAD_RATE = 5e9  # bytes a second
CORE_RATE = 1e10  # multiply-adds a second on one CPU core


class Workload(NamedTuple):
    """An estimate of a job, made before it runs."""

    table_bytes: float = 0
    multiply_adds: float = 0
    steps: float = 0
    is_too_wide: bool = False  # to be written out, as a GPU needs it

    @classmethod
    def of(
        cls, rows: int, features: int, family: Family, runs: Sequence[Hyperparameters], cells: float = 0
    ) -> "Workload":
        """A row of codes has fewer `cells` than features."""
        cells = cells or features
        usual = {name: solver_named(name).usual_passes for name in {run.optimizer for run in runs}}
        steps = [min(run.iterations, usual[run.optimizer]) if run.tolerance else run.iterations for run in runs]
        if not family.is_quadratic or (cells < features and features > NARROW):
            work = 2 * rows * cells * family.outputs * sum(steps)
        else:  # the rows are read once, for their triangle
            work = rows * cells**2 // 2 + 2 * min(rows, features) * features * sum(steps)
        return cls(8 * rows * features, work, max(steps), cells < features and features > MAX_SQUARE)

    def repeated(self, times: int) -> "Workload":
        return Workload(times * self.table_bytes, times * self.multiply_adds, times * self.steps, self.is_too_wide)


def choose(requested: str, workload: Workload) -> Device:
    """`auto` gives the CPU, with the reason, where `gpu` raises an error."""
    if requested == "cpu" or (requested == "auto" and _driver_version() is None):
        return CPU
    if workload.is_too_wide:
        return _without_gpu(requested, f"it takes categories and sparse matrices up to {MAX_SQUARE:,} features.")
    if requested == "auto" and importlib.util.find_spec("cupy") and not gains_from_gpu(workload):
        return Device(note="The GPU is unused: this job is too small to gain. To use it, add device=gpu.")
    if obstacle := _obstacle():
        return _without_gpu(requested, obstacle)
    return GPU


def attempt(requested: str, device: Device, work: Callable[[Device], Result]) -> Result:
    """Do the work on the chosen device. If a GPU fails it, `auto` does it again on the CPU."""
    if not device.is_gpu:
        return work(device)
    try:
        return work(device)
    except GradsweepError:
        raise
    except Exception as error:  # CuPy's have no common class, and a fault of gradsweep's own shows on the CPU too
        obstacle = _explain(error)
    return work(_without_gpu(requested, obstacle))


def gains_from_gpu(workload: Workload, cores: float | None = None) -> bool:
    """Whether this machine's cores, or that many, would outlast a GPU's overheads, which are most of its time."""
    if workload.is_too_wide:
        return False
    overhead = workload.table_bytes / UPLOAD_RATE + workload.steps * LAUNCH_SECONDS
    if not _obstacle.cache_info().currsize:  # this process has not opened the card yet
        overhead += START_SECONDS + COMPILE_SECONDS
    return workload.multiply_adds / (CORE_RATE * (cores or os.cpu_count() or 1)) > overhead


def _without_gpu(requested: str, obstacle: str) -> Device:
    if requested == "gpu":
        raise InputError(f"device=gpu can't run: {obstacle} Or use device=cpu.")
    return Device(note=f"The GPU is unused: {obstacle}")


@functools.cache
def _driver_version() -> int | None:
    """The major CUDA version of the NVIDIA driver, if one answers."""
    program = shutil.which("nvidia-smi")
    if program is None:
        return None
    report = subprocess.run([program], capture_output=True, check=False)
    found = re.search(rb"CUDA[\w ]*Version: *(\d+)", report.stdout)
    return int(found[1]) if found else None


@functools.cache
def _obstacle() -> str:
    """Why no job can use a GPU, if none can."""
    if importlib.util.find_spec("cupy"):
        try:
            from gradsweep.core.backends.cuda import card

            if card.is_present():
                return "" if card.computes_rightly() else f"it got a test sum wrong. {_install()}"
        except Exception as error:
            return _explain(error)
    if _driver_version() is None:
        return "no NVIDIA GPU was found."
    return f"CuPy for CUDA {_driver_version()} is missing or sees no GPU. {_install()}"


def _explain(error: Exception) -> str:
    said = str(error).strip().partition("\n")[0].rstrip(".")
    if isinstance(error, MemoryError):
        return f"it has too little free memory ({said}). Free some, or set precision=float32."
    return f"CuPy failed ({type(error).__name__}: {said}). {_install()}"


def _install() -> str:
    extra = "cuda13" if (_driver_version() or 0) >= 13 else "cuda12"
    return f"Install CuPy and CUDA's libraries with `uv sync --extra {extra}`."
