"""A design matrix of plain numbers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gradsweep.core.device import Array, is_on_gpu, like, to_host

GRAM_CONDITION = 1e5  # up to this, the Cholesky factor of the Gram matrix keeps 11 digits
DEPENDENT = 1e-12  # the length of a combination of unit columns that is 0 but for rounding
GPU_BLOCK = 2**24  # the most numbers read at once


@dataclass(frozen=True)
class Dense:
    """X, on either device. The vectors that it takes and gives are on the host."""

    values: Array  # (rows, features)

    def take(self, rows: np.ndarray) -> "Dense":
        return Dense(self.values[like(self.values, rows)])

    def product(self, weights: np.ndarray) -> np.ndarray:
        """X·w, for w of shape (features,)."""
        return to_host(self.values.dot(like(self.values, weights.astype(self.values.dtype))))

    def gram(self, intercept: bool, row_weights: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """AᵀWA, for A = [X − centre, 1]."""
        return np.roll(self._gram(intercept, row_weights, centre=centre), -int(intercept), axis=(0, 1))

    def triangle(self, intercept: bool, row_weights: np.ndarray | None, y: np.ndarray | None = None) -> np.ndarray:
        """R with RᵀR = AᵀWA, for A = [1 X y]. With the ones first, the rest of R is that of the centred columns."""
        width = intercept + self.values.shape[1] + (y is not None)
        if len(self.values) > _few_rows(width):  # several times faster than QR, where it is as good
            root = self._root(self._gram(intercept, row_weights, y), self._blocks(intercept, row_weights, y))
            if root is not None:
                return root
        upper = like(self.values, np.zeros((0, width)))
        for block in self._blocks(intercept, row_weights, y):
            upper = np.linalg.qr(np.concatenate([upper, block]), mode="r")
        return to_host(upper)

    def _gram(self, intercept: bool, row_weights: Array, y: Array = None, centre: Array = None) -> np.ndarray:
        """Of the blocks. Where they would be X as it is on the host, it is not copied."""
        x, size = self.values, 2 * _few_rows(self.values.shape[1])
        if row_weights is not None or centre is not None or x.dtype != np.float64 or is_on_gpu(x):
            return to_host(sum(block.T @ block for block in self._blocks(intercept, row_weights, y, centre)))
        features, buffer = x.shape[1], np.ones((2, size))
        inner, across, corners = np.zeros((features, features)), np.zeros((2, features)), np.zeros((2, 2))
        for start in range(0, len(x), size):
            block = x[start : start + size]
            ends = buffer[:, : len(block)]  # the ones and y
            ends[1] = 0 if y is None else y[start : start + size]
            inner, across, corners = inner + block.T @ block, across + ends @ block, corners + ends @ ends.T
        gram = np.block([[inner, across.T], [across, corners]])
        wanted = [*([features] if intercept else []), *range(features), *([] if y is None else [features + 1])]
        return gram[np.ix_(wanted, wanted)]

    def _root(self, gram: np.ndarray, blocks: Iterator[Array]) -> Array:
        """Its triangle, if the columns are well conditioned but for exact dependences, which the rows must confirm."""
        norms = np.sqrt(np.diag(gram))
        used = np.flatnonzero(norms)
        unit = gram[np.ix_(used, used)] / np.outer(norms[used], norms[used])
        values = np.linalg.eigvalsh(unit)
        is_small = values * GRAM_CONDITION <= values.max(initial=0)
        upper = np.zeros(gram.shape)
        if not is_small.any():
            upper[np.ix_(used, used)] = np.linalg.cholesky(unit, upper=True) * norms[used]
            return upper
        if values[is_small].max() > DEPENDENT * values[-1]:
            return None
        vectors, null = np.linalg.eigh(unit)[1], np.zeros((len(gram), is_small.sum()))
        null[used] = vectors[:, is_small] / norms[used, None]
        null = like(self.values, null)
        if sum(np.square(block.dot(null)).sum() for block in blocks) > DEPENDENT**2:
            return None
        upper[np.ix_(used[~is_small], used)] = np.sqrt(values[~is_small, None]) * vectors.T[~is_small] * norms[used]
        return np.linalg.qr(upper, mode="r")

    def _blocks(self, intercept: bool, row_weights: Array, y: Array = None, centre: Array = None) -> Iterator[Array]:
        """√W·[1, X − centre, y] in float64, a block of rows at a time."""
        x = self.values
        lead, width = int(intercept), intercept + x.shape[1] + (y is not None)
        size = max(_few_rows(width), min(GPU_BLOCK // width, len(x) // 16)) if is_on_gpu(x) else _few_rows(width)
        row_weights, y, centre = (None if each is None else like(x, each) for each in (row_weights, y, centre))
        buffer = np.ones_like(x, np.float64, order="C", shape=(min(size, len(x)), width))
        for start in range(0, len(x), size):
            rows = slice(start, start + size)
            block = buffer[: len(x[rows])]
            block[:, lead : lead + x.shape[1]] = x[rows] if centre is None else x[rows] - centre
            if y is not None:
                block[:, -1] = y[rows]
            yield block if row_weights is None else block * np.sqrt(row_weights[rows])[:, None]


def _few_rows(width: int) -> int:
    return max(2048, 4 * width)
