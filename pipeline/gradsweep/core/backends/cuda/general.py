"""The loss at any shape: a product, a kernel that turns the logits into slopes in place, and the product back."""

import functools

import cupy
import numpy as np

from gradsweep.core.backends.cuda import card
from gradsweep.core.backends.cuda.passes import Kind, Parts, Rows, add_up, loss_source
from gradsweep.core.device import Array

SMALLEST_TILE = 2**26  # bytes of logits, where the memory is free; smaller tiles would wait on their launches
BLOCK_ROWS = 1024  # the fewest rows that repay a block of threads


class General:
    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.tile_bytes = min(max(rows.x.nbytes * 5 // 8, SMALLEST_TILE), card.free_bytes() // 4)
        self.blocks = 32 * card.multiprocessors()

    def __call__(self, weights: Array) -> tuple[Array, Array]:
        x, labels, intercept, parameters, kind = self.rows
        runs, features = len(weights), x.shape[1]
        flat = cupy.ascontiguousarray(weights).reshape(-1, features + intercept)  # (runs × outputs, inputs)
        of_features = cupy.ascontiguousarray(flat[:, :features], x.dtype)
        size = max(1, self.tile_bytes // (max(len(flat), 0 if x.flags.c_contiguous else features) * x.itemsize))
        size -= size % 256 if size > 256 else 0  # cuBLAS is fastest on aligned tiles
        total = None
        for first in range(0, len(x), size):
            tile = x[first : first + size]
            parts = max(1, min(len(tile) // BLOCK_ROWS, self.blocks // runs))
            sums = cupy.empty((parts, runs)), cupy.empty((parts, len(flat)))
            logits = of_features.dot(tile.T)
            sizes = map(np.int32, (len(tile), features, intercept))
            _slopes(kind)((runs, parts), (card.THREADS,), (logits, labels[first:], parameters, flat, *sizes, *sums))
            total = add_up(self.rows, Parts(*sums, logits.dot(tile)[None]), total)
            del logits  # before the next tile's are made
        assert total is not None
        return total


@functools.cache
def _slopes(kind: Kind) -> cupy.RawKernel:
    return card.kernel(loss_source(kind, "slopes.cu", THREADS=card.THREADS), "slopes")
