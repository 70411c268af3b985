"""The current GPU: compiling for it, its memory, and moving a table to it."""

import functools
from pathlib import Path

import cupy
import numpy as np
from cupy.cuda import runtime

from gradsweep.core.device import Array, dot

THREADS = 256  # in a block, where nothing calls for another number
PIECE_BYTES = 2**25  # of a table, sent at once

_SOURCES = Path(__file__).parent


def source(*files: str, **macros: object) -> str:
    """These files of CUDA C++, below a definition of each macro."""
    defined = [f"#define {name} {value}" for name, value in macros.items()]
    return "\n".join([*defined, *((_SOURCES / file).read_text(encoding="utf-8") for file in files)])


@functools.cache
def kernel(code: str, name: str) -> cupy.RawKernel:
    """It is compiled at its first launch, and CuPy keeps the result on disk."""
    return cupy.RawKernel(code, name, ("--std=c++17",))


def is_present() -> bool:
    return cupy.cuda.is_available()


def computes_rightly() -> bool:
    """Compile a kernel and take a product, which between them need every library that training does."""
    square = cupy.asarray(np.arange(4.0).reshape(2, 2))
    return dot(square.dot(square), square).get().tolist() == [3, 45]


def capability() -> int:
    """80 for compute capability 8.0."""
    return int(cupy.cuda.Device().compute_capability)


def multiprocessors() -> int:
    return runtime.deviceGetAttribute(runtime.cudaDevAttrMultiProcessorCount, runtime.getDevice())


def shared_bytes() -> int:
    """The most shared memory that a block can have, which is about what a multiprocessor has."""
    return runtime.deviceGetAttribute(runtime.cudaDevAttrMaxSharedMemoryPerBlockOptin, runtime.getDevice())


def free_bytes() -> int:
    """What CuPy could still allocate, within any limit set on its pool."""
    pool = cupy.get_default_memory_pool()
    free = runtime.memGetInfo()[0] + pool.free_bytes()
    return min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free


def table(x: Array, precision: str) -> Array:
    """x on the GPU, in this precision. A host array is laid out by rows, a piece at a time, so it is held once."""
    if isinstance(x, cupy.ndarray):
        return x.astype(precision, copy=False)
    held = cupy.empty(x.shape, precision)
    lines, into = (x.T, held.T) if x.flags.f_contiguous else (x, held)
    size = max(1, min(len(lines) // 4, PIECE_BYTES // lines[0].nbytes))
    for first in range(0, len(lines), size):
        into[first : first + size] = cupy.asarray(np.ascontiguousarray(lines[first : first + size]))
    return held
