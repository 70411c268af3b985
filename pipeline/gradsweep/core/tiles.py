"""The CPU's log loss: the rows laid out in tiles that fit the cache, shared out among threads."""

import functools
import math
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import scipy.linalg.cython_blas  # noqa: F401  (the kernel's BLAS must be loaded before it can be limited)
from threadpoolctl import ThreadpoolController

from gradsweep.core.cpu_kernel import pass_over

TILE_ROWS = 256
BLOCK = 64  # rows of the weight matrix that meet a tile at once
THREAD_WORK = 500_000  # multiply-adds that repay waking a thread

_blas = ThreadpoolController().select(user_api="blas")


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads don't survive a fork."""
    return ThreadPoolExecutor(os.cpu_count())


def thread_count() -> int:
    """As many as BLAS may use, so OMP_NUM_THREADS and threadpoolctl limit this too."""
    return min((library.num_threads for library in _blas.lib_controllers), default=os.cpu_count() or 1)


class TiledLogLoss:
    """Rows are grouped by class, so within a tile the label and the weight are constants."""

    def __init__(self, x: np.ndarray, y: np.ndarray, shares: np.ndarray, intercept: bool, precision: str):
        groups = [np.flatnonzero(y == label) for label in range(len(shares))]
        # The kernel multiplies one factor a row, each at most the class count, and must not overflow.
        longest = min(TILE_ROWS, 1000 // math.log2(len(shares)), max(map(len, groups)) + 15)
        size = int(longest) // 16 * 16
        pieces = [rows[start : start + size] for rows in groups for start in range(0, len(rows), size)]
        self.tiles = _aligned((len(pieces), intercept + x.shape[1], size), precision)
        for tile, rows in zip(self.tiles, pieces, strict=True):
            tile[: int(intercept), : len(rows)] = 1
            tile[int(intercept) :, : len(rows)] = x.take(rows, axis=0).T if x.flags.c_contiguous else x[rows].T
        self.sizes = np.array([len(rows) for rows in pieces])
        self.labels = np.array([y[rows[0]] for rows in pieces], np.int64)
        self.shares = shares
        outputs = 1 if len(shares) == 2 else len(shares)
        self.block = max(1, BLOCK // outputs) * outputs

    def __call__(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        flat = np.ascontiguousarray(weights.reshape(-1, self.tiles.shape[1]), self.tiles.dtype)
        worthwhile = min(len(self.tiles), self.tiles.size * len(flat) // THREAD_WORK)
        threads = min(worthwhile, thread_count()) if worthwhile > 1 else 1

        def share(thread: int) -> tuple[np.ndarray, np.ndarray]:
            part = slice(len(self.tiles) * thread // threads, len(self.tiles) * (thread + 1) // threads)
            cost, gradient = np.zeros(len(weights)), np.zeros(flat.shape)
            tiles = self.tiles[part], self.sizes[part], self.labels[part]
            room = _room(threading.get_ident(), self.block, *self.tiles.shape[1:], self.tiles.dtype.name)
            pass_over(*tiles, self.shares, flat, *room, cost, gradient)
            return cost, gradient.reshape(weights.shape)

        if threads == 1:
            return share(0)
        with _blas.limit(limits=1):
            others = _pool(os.getpid()).map(share, range(1, threads))
            cost, gradient = share(0)
            for other_cost, other_gradient in others:
                cost += other_cost
                gradient += other_gradient
        return cost, gradient


@functools.lru_cache(256)
def _room(thread: int, block: int, inputs: int, rows: int, precision: str) -> list[np.ndarray]:
    """One thread's room for logits, their gradient, and softmax's sums."""
    return [_aligned(shape, precision) for shape in ((block, rows), (block, inputs), (2, rows))]


def _aligned(shape: tuple[int, ...], precision: str) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    memory = np.zeros(size + 16, precision)
    start = -memory.ctypes.data % 64 // memory.itemsize
    return memory[start : start + size].reshape(shape)
