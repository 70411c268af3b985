"""Working under `ulimit -v`, which counts memory that is only reserved."""

import os
import sys

from gradsweep.errors import InputError

NEEDED = 1_200_000  # kB, for the libraries and a small table
EACH_THREAD = 2_000_000  # kB of the limit, from which one more thread is allowed


def fit_within_limit() -> None:
    """Call this before NumPy or Arrow is imported. OpenBLAS would wait for ever for a buffer that it can't have."""
    if sys.platform != "linux":
        return
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    if limit == resource.RLIM_INFINITY:
        return
    if limit // 1024 < NEEDED:
        raise InputError(f"`ulimit -v` allows {limit // 1024:,} kB, and gradsweep needs at least {NEEDED:,}.")
    threads = max(1, min(os.cpu_count() or 1, limit // 1024 // EACH_THREAD))
    os.environ.setdefault("OMP_NUM_THREADS", str(threads))
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # its own allocator reserves a gigabyte

    import numpy as np
    from scipy.linalg import blas

    square = np.ones((512, 512))
    blas.dgemm(1.0, square @ square, square)  # each library takes its buffers now, while there is room
