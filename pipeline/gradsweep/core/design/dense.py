"""A design matrix of plain numbers."""

from dataclasses import dataclass

import numpy as np

from gradsweep.core.design.base import MAX_SQUARE, Design, few_rows, hashed
from gradsweep.core.device import CPU, GPU, Array, Device, is_on_gpu, like, to_host

GPU_BLOCK = 2**24  # the most numbers read at once


@dataclass(frozen=True)
class Dense(Design):
    values: Array  # (rows, features), on either device

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape

    @property
    def cells(self) -> int:
        return self.values.size

    @property
    def is_narrow(self) -> bool:
        return self.shape[1] <= MAX_SQUARE or self.device.is_gpu

    @property
    def device(self) -> Device:
        return GPU if is_on_gpu(self.values) else CPU

    def take(self, rows: np.ndarray) -> "Dense":
        return Dense(self.values[like(self.values, rows)])

    def scaled(self, centres: np.ndarray, scales: np.ndarray) -> "Dense":
        return Dense((self.values - like(self.values, centres)) / like(self.values, scales))

    def only(self, features: np.ndarray) -> "Dense":
        return Dense(self.values[:, like(self.values, features)])

    def hashes(self) -> np.ndarray:
        return np.concatenate([hashed(to_host(piece.dense())) for _, piece in self.pieces(self._at_once)])

    def dense(self) -> Array:
        return self.values

    def product(self, weights: np.ndarray) -> Array:
        x, flat = self.values, weights.reshape(-1, weights.shape[-1])
        pieces = [x] if x.dtype == np.float64 else [piece.dense() for _, piece in self.pieces(self._at_once)]
        z = [like(x, flat) @ piece.astype(np.float64, copy=False).T for piece in pieces]
        return (np.concatenate(z, axis=1) if z[1:] else z[0]).reshape(*weights.shape[:-1], len(x))

    def transposed(self, values: np.ndarray) -> np.ndarray:
        return to_host(like(self.values, values) @ self.values)

    def squares(self, row_weights: np.ndarray, centre: np.ndarray) -> Array:
        pieces = self.pieces(max(1, 2**20 // self.shape[1]))
        return sum(row_weights[rows] @ (to_host(piece.dense()) - centre) ** 2 for rows, piece in pieces)

    def _gram(self, row_weights: Array, y: Array = None, centre: Array = None) -> np.ndarray:
        x = self.values
        ends = like(x, np.stack([np.ones(len(x)), np.zeros(len(x)) if y is None else y]))
        row_weights, centre = (None if each is None else like(x, each) for each in (row_weights, centre))
        inner = across = corners = 0
        for rows, piece in self.pieces(self._at_once):
            block, both = piece.dense().astype(np.float64, copy=False), ends[:, rows]
            block = block if centre is None else block - centre
            if row_weights is not None:
                root = np.sqrt(row_weights[rows])
                block, both = block * root[:, None], both * root
            inner, across, corners = inner + block.T @ block, across + both @ block, corners + both @ both.T
        return bordered(to_host(inner), to_host(across), to_host(corners))

    def between(self, start: int, stop: int) -> "Dense":
        return Dense(self.values[start:stop])

    @property
    def _at_once(self) -> int:
        rows, features = self.shape
        least = 2 * few_rows(features)
        return max(least, min(GPU_BLOCK // features, rows // 16)) if self.device.is_gpu else least


def bordered(inner: np.ndarray, across: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """The Gram matrix of [1 X y], from that of X, its products with [1 y], and theirs with each other."""
    gram = np.pad(inner, 1)
    gram[[0, -1], 1:-1], gram[1:-1, [0, -1]], gram[np.ix_([0, -1], [0, -1])] = across, across.T, corners
    return gram
