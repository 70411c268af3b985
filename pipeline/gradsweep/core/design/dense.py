"""A design matrix of plain numbers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gradsweep.core.device import Array, is_on_gpu, like, to_host

GRAM_CONDITION = 1e5  # up to this, the Cholesky factor of the Gram matrix keeps 11 digits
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
        gram = to_host(sum(block.T @ block for block in self._blocks(intercept, row_weights, centre=centre)))
        return np.roll(gram, -int(intercept), axis=(0, 1))

    def triangle(self, intercept: bool, row_weights: np.ndarray | None, y: np.ndarray | None = None) -> np.ndarray:
        """R with RᵀR = AᵀWA, for A = [1 X y]. With the ones first, the rest of R is that of the centred columns."""
        width = intercept + self.values.shape[1] + (y is not None)
        if len(self.values) > _few_rows(width):  # several times faster than QR, where it is as good
            gram = to_host(sum(block.T @ block for block in self._blocks(intercept, row_weights, y)))
            norms = np.sqrt(np.diag(gram))
            used = norms > 0
            kept = np.ix_(used, used)
            spectrum = np.linalg.eigvalsh(gram[kept] / np.outer(norms[used], norms[used]))
            if spectrum.size and spectrum[0] * GRAM_CONDITION > spectrum[-1]:
                gram[kept] = np.linalg.cholesky(gram[kept], upper=True)
                return gram
        upper = like(self.values, np.zeros((0, width)))
        for block in self._blocks(intercept, row_weights, y):
            upper = np.linalg.qr(np.concatenate([upper, block]), mode="r")
        return to_host(upper)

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
