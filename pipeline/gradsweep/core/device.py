"""Where arrays live. The rest of the core calls `np.*`, which NumPy forwards to CuPy for CuPy arrays."""

import functools
import importlib.util
import re
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gradsweep.errors import InputError

Array = Any  # a NumPy or CuPy array

# Multiply-adds in one step from which a GPU should repay its launch overhead: an estimate, not a measurement.
GPU_WORK = 10**8


@dataclass(frozen=True)
class Device:
    name: str = "cpu"
    put: Callable[..., Array] = np.asarray
    fused: bool = False  # compute the logistic loss in one kernel
    note: str = ""  # why a GPU that is present goes unused

    @property
    def is_gpu(self) -> bool:
        return self.name == "gpu"


CPU = Device()


def to_host(array: Array) -> np.ndarray:
    """The one place that waits for a GPU."""
    return array if isinstance(array, np.ndarray) else array.get()


def is_on_gpu(array: object) -> bool:
    return hasattr(array, "__cuda_array_interface__")


def like(array: Array, values: np.ndarray) -> Array:
    """The values, on the array's device."""
    return choose("gpu", 0).put(values) if is_on_gpu(array) else values


def dot(a: Array, b: Array) -> Array:
    """Row by row: (runs, n), (runs, n) → (runs,)."""
    return np.vecdot(a, b) if isinstance(a, np.ndarray) else (a * b).sum(axis=-1)


def choose(requested: str, work: float) -> Device:
    """The device for a job of `work` multiply-adds a step."""
    if requested == "cpu":
        return CPU
    if requested == "auto":
        if _driver_version() is None:
            return CPU
        if work < GPU_WORK and importlib.util.find_spec("cupy"):
            return Device(note="The GPU is unused: this job is too small to gain. To use it, add device=gpu.")
    if obstacle := _obstacle():
        if requested == "auto":
            return Device(note=f"The GPU is unused: {obstacle}")
        raise InputError(f"device={requested} can't run: {obstacle} Or use device=cpu.")
    import cupy

    return Device("gpu", cupy.asarray, fused=requested == "gpu_fused")


@functools.cache
def _driver_version() -> int | None:
    """The major CUDA version of the NVIDIA driver, if one answers."""
    program = shutil.which("nvidia-smi")
    if program is None:
        return None
    report = subprocess.run([program], capture_output=True, check=False)
    found = re.search(rb"CUDA[\w ]*Version: *(\d+)", report.stdout)
    return int(found[1]) if found else None


def _obstacle() -> str:
    if importlib.util.find_spec("cupy"):
        import cupy

        if cupy.cuda.is_available():
            return ""
    version = _driver_version()
    if version is None:
        return "no NVIDIA GPU was found."
    extra = "cuda13" if version >= 13 else "cuda12"
    return f"CuPy for CUDA {version} is missing or sees no GPU. Install it with `uv sync --extra {extra}`."
