"""What is asked of a design matrix X, however it is held."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from gradsweep.core.device import CPU, Array, Device, to_host

MAX_SQUARE = 5000  # the most features for which an array of features × features is ever made
GRAM_CONDITION = 1e5  # up to this, the Cholesky factor of the Gram matrix keeps 11 digits
DEPENDENT = 1e-12  # the length of a combination of unit columns that is 0 but for rounding


class Design(ABC):
    """Its arguments are on the host, and so are its results unless they say otherwise."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """(rows, features)."""

    @property
    @abstractmethod
    def cells(self) -> int:
        """The numbers and codes that a product reads."""

    @property
    @abstractmethod
    def is_narrow(self) -> bool:
        """Whether factoring its Gram matrix is worth the time."""

    @property
    def has_entries(self) -> bool:
        """Whether some of it is codes or sparse, and so is not simply read as numbers."""
        return False

    @property
    def device(self) -> Device:
        return CPU

    @abstractmethod
    def take(self, rows: np.ndarray) -> "Design":
        """These rows, by position or by a mask."""

    @abstractmethod
    def scaled(self, centres: np.ndarray, scales: np.ndarray) -> "Design":
        """(X − centres) / scales."""

    @abstractmethod
    def only(self, features: np.ndarray) -> "Design": ...

    @abstractmethod
    def hashes(self) -> np.ndarray:
        """A uint64 for each row, which equal rows share with each other, in any design of the same preparation."""

    @abstractmethod
    def dense(self) -> Array:
        """X written out, on its device."""

    @abstractmethod
    def product(self, weights: np.ndarray) -> Array:
        """X·w, on its device: (…, features) → (…, rows)."""

    @abstractmethod
    def transposed(self, values: np.ndarray) -> np.ndarray:
        """Xᵀ·v: (rows,) → (features,)."""

    @abstractmethod
    def squares(self, row_weights: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """The diagonal of AᵀWA, for A = X − centre."""

    @abstractmethod
    def _gram(self, row_weights: Array, y: Array = None, centre: Array = None) -> np.ndarray:
        """AᵀWA, for A = [1, X − centre, y]. Without a y, its column is 0."""

    def gram(self, intercept: bool, row_weights: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """AᵀWA, for A = [X − centre, 1]."""
        order = [*range(1, self.shape[1] + 1), *([0] if intercept else [])]
        return self._gram(row_weights, centre=centre)[np.ix_(order, order)]

    def triangle(self, intercept: bool, row_weights: np.ndarray | None, y: np.ndarray | None = None) -> Array:
        """R with RᵀR = AᵀWA, for A = [1 X y]. With the ones first, the rest of R is that of the centred columns.

        The Gram matrix gives it several times faster than QR does. Where the columns nearly depend on each other
        that loses digits, so those directions alone are measured again on the rows.
        """
        rows, features = self.shape
        wanted = np.arange(1 - intercept, 1 + features + (y is not None))
        if rows <= few_rows(len(wanted)):
            whole = np.column_stack([np.ones(rows), to_host(self.dense()), np.zeros(rows) if y is None else y])
            return np.linalg.qr(_rooted(whole[:, wanted], row_weights), mode="r")
        gram = self._gram(row_weights, y)[np.ix_(wanted, wanted)]
        norms = np.sqrt(np.maximum(np.diag(gram), 0))
        used = np.flatnonzero(norms)
        unit, upper = gram[np.ix_(used, used)] / np.outer(norms[used], norms[used]), np.zeros(gram.shape)
        values = np.linalg.eigvalsh(unit)
        is_small = values * GRAM_CONDITION <= values.max(initial=0)
        if not is_small.any():
            upper[np.ix_(used, used)] = np.linalg.cholesky(unit, upper=True) * norms[used]
            return upper
        vectors, directions = np.linalg.eigh(unit)[1].T, np.zeros((is_small.sum(), features + 2))
        directions[:, wanted[used]] = vectors[is_small] / norms[used]
        small = self._along(directions, row_weights, y) @ vectors[is_small]
        large = np.sqrt(values[~is_small, None]) * vectors[~is_small]
        upper[np.ix_(used, used)] = np.vstack([large, small]) * norms[used]
        return np.linalg.qr(upper, mode="r")

    def pieces(self, size: int) -> Iterator[tuple[slice, "Design"]]:
        """The rows, that many at a time."""
        for start in range(0, self.shape[0], size):
            yield slice(start, start + size), self.between(start, start + size)

    @abstractmethod
    def between(self, start: int, stop: int) -> "Design":
        """These rows, as far as there are any."""

    def _along(self, directions: np.ndarray, row_weights: Array, y: Array) -> np.ndarray:
        """The triangle of √W·[1 X y] times these directions."""
        upper: Array = np.zeros((len(directions),) * 2)
        size = max(few_rows(len(directions)), 2**22 // sum(directions.shape))
        for rows, piece in self.pieces(size):
            block = to_host(piece.product(directions[:, 1:-1])).T + directions[:, 0]
            block += 0 if y is None else np.outer(y[rows], directions[:, -1])
            block = _rooted(block, None if row_weights is None else row_weights[rows])
            if np.vdot(block, block) > DEPENDENT**2 * len(block) / self.shape[0]:
                upper = np.linalg.qr(np.vstack([upper, block]), mode="r")
        return upper


def few_rows(width: int) -> int:
    return max(2048, 4 * width)


def hashed(values: np.ndarray) -> np.ndarray:
    """Of each row's bits."""
    bits = np.array(values, np.float64, order="C").view(np.uint64)
    bits ^= bits >> np.uint64(32)
    return bits @ (np.random.default_rng(0).integers(2**64, size=bits.shape[1], dtype=np.uint64) | np.uint64(1))


def _rooted(block: np.ndarray, row_weights: np.ndarray | None) -> np.ndarray:
    return block if row_weights is None else block * np.sqrt(row_weights)[:, None]
