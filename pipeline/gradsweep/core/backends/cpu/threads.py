"""The CPU's threads: BLAS is held to one each while the kernel's own run, however many fits are going on."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import scipy.linalg.cython_blas  # noqa: F401  (the kernel's BLAS must be loaded before it can be limited)
from threadpoolctl import ThreadpoolController

THREAD_WORK = 500_000  # multiply-adds that repay waking a thread


class _Blas:
    """Its limit belongs to the whole process, so the first to want it sets it, and the last to leave restores it."""

    def __init__(self) -> None:
        self._libraries = ThreadpoolController().select(user_api="blas")
        self._lock, self._holders, self._threads = threading.Lock(), 0, 1
        self._limit: Any = None

    @contextlib.contextmanager
    def on_one_thread(self) -> Iterator[int]:
        """Gives the threads that BLAS had, so OMP_NUM_THREADS and threadpoolctl limit the kernel too."""
        with self._lock:
            if not self._holders:
                counts = (library.num_threads for library in self._libraries.lib_controllers)
                self._threads = min(counts, default=os.cpu_count() or 1)
                self._limit = self._libraries.limit(limits=1)
            self._holders += 1
        try:
            yield self._threads
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limit.restore_original_limits()


blas = _Blas()


def share_out(count: int, multiply_adds: int, work: Callable[[slice], Any]) -> list[Any]:
    """Each thread's result for its own stretch of `count` pieces of work."""
    worthwhile = min(count, multiply_adds // THREAD_WORK)
    if worthwhile < 2:
        return [work(slice(0, count))]
    with blas.on_one_thread() as available:
        threads = min(worthwhile, available)
        parts = [slice(count * i // threads, count * (i + 1) // threads) for i in range(threads)]
        others = _pool(os.getpid()).map(work, parts[1:])
        return [work(parts[0]), *others]


def summed(count: int, multiply_adds: int, work: Callable[[slice], Any]) -> Any:
    """The same, for results that are several arrays each, added up."""
    totals, *others = share_out(count, multiply_adds, work)
    for other in others:
        for total, part in zip(totals, other, strict=True):
            total += part
    return totals


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads don't survive a fork."""
    return ThreadPoolExecutor(os.cpu_count())
