"""The CPU's log loss: the rows laid out in tiles that fit the cache, shared out among threads."""

import functools
import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from gradsweep.core import threads
from gradsweep.core.cpu_kernel import lay_out, pass_over

TILE_ROWS = 256
BLOCK = 32  # rows of the weight matrix that meet a tile at once; twice that for a wide table
THREAD_WORK = 500_000  # multiply-adds that repay waking a thread


class TiledLogLoss:
    """The rows of a tile share one weight, so balanced classes get tiles of their own."""

    def __init__(self, x: np.ndarray, y: np.ndarray, shares: np.ndarray, intercept: bool, precision: str):
        inputs, weights = intercept + x.shape[1], np.unique(shares)
        groups = (
            [np.flatnonzero(shares[y] == weight) for weight in weights] if len(weights) > 1 else [np.arange(len(y))]
        )
        # The kernel multiplies one factor a row, each at most the class count, and must not overflow.
        size = int(min(TILE_ROWS, 1000 // math.log2(len(shares)), max(map(len, groups)) + 31)) // 32 * 32
        rows = np.concatenate([part for each in groups for part in (each, np.full(-len(each) % size, -1))]).reshape(
            -1, size
        )
        self.labels = np.where(rows < 0, -1, y[rows]).astype(precision)
        self.tiles = _aligned((len(rows), inputs, size), precision)
        self.shares = shares[y[rows[:, 0]]]
        outputs = 1 if len(shares) == 2 else len(shares)
        self.block = max(1, BLOCK * (1 + (inputs > 64)) // outputs) * outputs
        self._share_out(1, lambda part: lay_out(x, rows[part], self.tiles[part]))

    def __call__(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        flat = np.ascontiguousarray(weights.reshape(-1, self.tiles.shape[1]), self.tiles.dtype)

        def of_tiles(part: slice) -> tuple[np.ndarray, np.ndarray]:
            cost, gradient = np.zeros(len(weights)), np.zeros(flat.shape)
            room = _room(threading.get_ident(), self.block, *self.tiles.shape[1:], self.tiles.dtype)
            pass_over(self.tiles[part], self.labels[part], self.shares[part], flat, *room, cost, gradient)
            return cost, gradient

        (cost, gradient), *others = self._share_out(len(flat), of_tiles)
        for other_cost, other_gradient in others:
            cost += other_cost
            gradient += other_gradient
        return cost, gradient.reshape(weights.shape)

    def _share_out(self, passes: int, work: Callable[[slice], Any]) -> list[Any]:
        """Each thread's result for its own stretch of the tiles."""
        worthwhile = min(len(self.tiles), self.tiles.size * passes // THREAD_WORK)
        if worthwhile < 2:
            return [work(slice(None))]
        with threads.blas.on_one_thread() as available:
            count = min(worthwhile, available)
            parts = [slice(len(self.tiles) * i // count, len(self.tiles) * (i + 1) // count) for i in range(count)]
            others = threads.pool().map(work, parts[1:])
            return [work(parts[0]), *others]


@functools.lru_cache(256)
def _room(thread: int, block: int, inputs: int, rows: int, precision: Any) -> list[np.ndarray]:
    """One thread's room for logits, their gradient, and softmax's sums."""
    return [_aligned(shape, precision) for shape in ((block, rows), (block, inputs), (2, rows))]


def _aligned(shape: tuple[int, ...], precision: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    memory = np.zeros(size + 16, precision)
    start = -memory.ctypes.data % 64 // memory.itemsize
    return memory[start : start + size].reshape(shape)
