"""The CPU's loss: the rows laid out in tiles that fit the cache, shared out among threads."""

import functools
import math
import threading
from typing import Any

import numpy as np

from gradsweep.core.backends.cpu import threads
from gradsweep.core.backends.cpu.kernel import lay_out, pass_over
from gradsweep.core.backends.cpu.slopes import kernel_for, tile_rows
from gradsweep.core.design.dataset import Dataset
from gradsweep.core.families.base import Family

TILE_ROWS = 256
LAID_AT_ONCE = 32  # tiles
BLOCK = 32  # rows of the weight matrix that meet a tile at once; twice that for a wide table


class Tiles:
    """These rows' part of the mean loss and its gradient, where all the rows weigh `total_weight`."""

    def __init__(self, rows: Dataset, total_weight: float, outputs: int, intercept: bool, precision: str) -> None:
        inputs = rows.features + intercept
        size = tile_rows(min(TILE_ROWS, rows.count + 31), outputs)
        self.tiles = _aligned((math.ceil(rows.count / size), inputs, size), precision)
        self.block = max(1, (BLOCK if inputs <= 64 else 2 * BLOCK) // outputs) * outputs
        self.y, self.offsets = self._tiled(rows.y), self._tiled(np.zeros(0) if rows.offset is None else rows.offset)
        self.is_even, self.scale = rows.weights is None, 1 / total_weight if rows.weights is None else 1.0
        self.shares = self._tiled(np.ones(rows.count % size) if self.is_even else rows.weights / total_weight)
        self._stretches: dict[tuple[int, int, int], tuple[tuple, list[np.ndarray]]] = {}

        def lay(part: slice) -> None:
            for first in range(part.start, part.stop, LAID_AT_ONCE):
                last = min(first + LAID_AT_ONCE, part.stop)
                lay_out(rows.design.between(first * size, last * size).dense(), self.tiles[first:last])

        threads.share_out(len(self.tiles), self.tiles.size, lay)

    def __call__(self, family: Family, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        tiles, kernel = self.tiles, kernel_for(pass_over, family)
        flat = np.ascontiguousarray(weights.reshape(-1, tiles.shape[1]), tiles.dtype)

        def of_tiles(part: slice) -> tuple[np.ndarray, np.ndarray]:
            sums = np.zeros(len(weights)), np.zeros(flat.shape)
            rows, room = self._stretch(part.start, part.stop, threading.get_ident())
            kernel(*rows, family.parameters, flat, *room, *sums)
            return sums

        cost, gradient = threads.summed(len(tiles), tiles.size * len(flat), of_tiles)
        return cost, gradient.reshape(weights.shape)

    def _stretch(self, start: int, stop: int, thread: int) -> tuple[tuple, list[np.ndarray]]:
        """The kernel's arguments for these tiles, and that thread's room."""
        if (start, stop, thread) not in self._stretches:
            tiles, part, plain = self.tiles, slice(start, stop), len(self.tiles) - len(self.shares)
            shares = self.shares[max(0, start - plain) : max(0, stop - plain)]
            rows = tiles[part], self.y[part], shares, self.offsets[part], self.is_even, self.scale
            self._stretches[start, stop, thread] = rows, _room(thread, self.block, *tiles.shape[1:], tiles.dtype)
        return self._stretches[start, stop, thread]

    def _tiled(self, values: np.ndarray) -> np.ndarray:
        size = self.tiles.shape[2]
        padded = np.zeros(math.ceil(len(values) / size) * size, self.tiles.dtype)
        padded[: len(values)] = values
        return padded.reshape(-1, size)


@functools.lru_cache(256)
def _room(thread: int, block: int, inputs: int, rows: int, precision: Any) -> list[np.ndarray]:
    """One thread's room for logits and their gradient, and its scratch."""
    logits, partial, scratch = (_aligned(shape, precision) for shape in ((block, rows), (block, inputs), (4, rows)))
    scratch[2] = 1
    return [logits, partial, scratch]


def _aligned(shape: tuple[int, ...], precision: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape)
    memory = np.zeros(size + 16, precision)
    start = -memory.ctypes.data % 64 // memory.itemsize
    return memory[start : start + size].reshape(shape)
