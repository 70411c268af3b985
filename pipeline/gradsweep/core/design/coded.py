"""A design whose categories stay codes:  X = [numbers, entries]·mapping − centre.

A row's entries are the slots that it fills, such as one for its level of each category. The mapping says what each
number and slot adds to each feature, and no two slots of a row may add to the same one. So pooling, scaling and
centring act on the weights, and no row is written out.

Designs with other rows or another mapping, as the folds have, share the numbers and entries.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gradsweep.core.design.base import MAX_SQUARE, Design, hashed
from gradsweep.core.design.compressed import Compressed
from gradsweep.core.design.dense import bordered
from gradsweep.core.device import Array

NARROW = 500  # features, beyond which factoring takes longer than the passes that it saves
CELLS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Coded(Design):
    numbers: np.ndarray  # (stored rows, n), by rows, in float64
    entries: Compressed  # (stored rows, slots)
    mapping: Compressed  # (n + slots, features)
    centre: np.ndarray  # (features,)
    categories: Array = None  # (categories, 2): where each one's features start and stop
    rows: Array = None  # the positions of its rows among those stored, if they are not all of them

    @classmethod
    def of_sparse(cls, matrix: Any) -> "Coded":
        """Columns that are mostly filled become numbers."""
        matrix, (rows, features) = matrix.tocsr(), matrix.shape
        is_number = np.bincount(matrix.indices, minlength=features) > rows / 2
        order, count = np.argsort(~is_number, kind="stable"), is_number.sum()
        numbers = np.ascontiguousarray(matrix[:, order[:count]].toarray(), float)
        entries = Compressed.of(matrix[:, order[count:]] if count else matrix)
        return cls(numbers, entries, Compressed.of_codes(order.astype(np.int32)[:, None], features), np.zeros(features))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.numbers if self.rows is None else self.rows), len(self.centre)

    @property
    def cells(self) -> int:
        return (self.numbers.size + len(self.entries.columns)) * self.shape[0] // max(1, len(self.numbers))

    @property
    def is_narrow(self) -> bool:
        return self.shape[1] <= NARROW or (self.shape[1] <= MAX_SQUARE and self.entries.width <= NARROW)

    @property
    def has_entries(self) -> bool:
        return self.entries.width > 0

    def take(self, rows: np.ndarray) -> "Coded":
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def scaled(self, centres: np.ndarray, scales: np.ndarray) -> "Coded":
        mapping = self.mapping
        values = (mapping.values if len(mapping.values) else 1.0) / scales[mapping.columns]
        return replace(self, mapping=replace(mapping, values=values), centre=(self.centre + centres) / scales)

    def only(self, features: np.ndarray) -> "Coded":
        return replace(
            self, mapping=Compressed.of(self.mapping.matrix[:, features]), centre=self.centre[features], categories=None
        )

    @property
    def of_numbers(self) -> np.ndarray:
        """The features that come from the numbers."""
        return np.unique(self.mapping.columns[: self.mapping.starts[self.numbers.shape[1]]])

    def unfolded(self, weights: np.ndarray) -> np.ndarray:
        """From (runs, features) to the weights of a 1, the numbers and the slots: (1 + n + slots, runs)."""
        return self._whole @ weights.T

    def folded(self, sums: np.ndarray) -> np.ndarray:
        """The transpose of that: Xᵀv for each run's v, from its sums over those."""
        return (self._back @ sums).T

    def hashes(self) -> np.ndarray:
        marks = self._halves[1] @ np.random.default_rng(0).normal(size=self.shape[1])
        return np.concatenate([hashed(np.column_stack([x, entries @ marks])) for _, x, entries in self._stored()])

    def dense(self) -> np.ndarray:
        x, of_numbers, of_slots = np.empty(self.shape), *self._halves
        for rows, numbers, entries in self._stored(self.shape[1]):
            np.subtract(numbers @ of_numbers, self.centre, out=x[rows])
            x[rows] += (entries @ of_slots).toarray() if entries.nnz else 0
        return x

    def product(self, weights: np.ndarray) -> np.ndarray:
        stored, n = self.unfolded(weights.reshape(-1, self.shape[1])), self.numbers.shape[1]
        z = np.empty((stored.shape[1], self.shape[0]))
        for rows, numbers, entries in self._stored(len(z)):
            z[:, rows] = (entries @ stored[1 + n :] + numbers @ stored[1 : 1 + n] + stored[0]).T
        return z.reshape(*weights.shape[:-1], self.shape[0])

    def transposed(self, values: np.ndarray) -> np.ndarray:
        sums: Array = sum(
            np.append(values[rows] @ numbers, values[rows] @ entries) for rows, numbers, entries in self._stored()
        )
        return self.folded(np.append(values.sum(), sums))

    def squares(self, row_weights: np.ndarray, centre: np.ndarray) -> np.ndarray:
        (of_numbers, of_slots), numeric, shift = self._halves, self.of_numbers, self.centre + centre
        of_numbers, of_gaps = of_numbers[:, numeric], of_slots[:, numeric]
        first = second = np.zeros(self.entries.width)
        direct = np.zeros(len(numeric))  # these are centred before they are squared, so that nothing cancels
        for rows, numbers, entries in self._stored():
            weights, values = row_weights[rows], numbers @ of_numbers - shift[numeric]
            values += (entries @ of_gaps).toarray() if of_gaps.nnz else 0
            first, direct = first + weights @ entries, direct + weights @ values**2
            second = second + weights @ entries.power(2) if len(self.entries.values) else first
        found = second @ of_slots.power(2) - 2 * shift * (first @ of_slots) + shift**2 * row_weights.sum()
        found[numeric] = direct
        return np.maximum(found, 0)

    def _gram(self, row_weights: Array, y: Array = None, centre: Array = None) -> np.ndarray:
        (of_numbers, of_slots), n, count = self._halves, self.numbers.shape[1], self.shape[0]
        roots, y = np.ones(count) if row_weights is None else np.sqrt(row_weights), np.zeros(count) if y is None else y
        used = np.flatnonzero(np.diff(of_slots.indptr))
        plain: Array = 0  # (n + 2, n + 2), of the numbers, 1 and y
        across = among = plain  # of the slots with those, and with each other
        for rows, numbers, entries in self._stored():
            block = np.column_stack([numbers, np.ones(len(numbers)), y[rows]])
            block *= roots[rows, None]
            entries = entries[:, used] if len(used) < self.entries.width else entries.copy()
            entries.data *= np.repeat(roots[rows], np.diff(entries.indptr))
            plain, across, among = plain + block.T @ block, across + entries.T @ block, among + entries.T @ entries
        of_slots, shift = of_slots[used], self.centre if centre is None else self.centre + centre
        across = of_slots.T @ across
        mixed = across[:, :n] @ of_numbers
        inner = (of_slots.T @ among @ of_slots).toarray() + mixed + mixed.T + of_numbers.T @ plain[:n, :n] @ of_numbers
        ends = across[:, n:].T + plain[n:, :n] @ of_numbers
        inner -= np.outer(shift, ends[0])
        ends -= np.outer(plain[n:, n], shift)
        return bordered(inner - np.outer(ends[0], shift), ends, plain[n:, n:])

    def between(self, start: int, stop: int) -> "Coded":
        return self.take(np.arange(start, min(stop, self.shape[0])))

    def _stored(self, width: int = 1) -> Iterator[tuple[slice, np.ndarray, Any]]:
        """Its rows' numbers and entries in pieces, each of which stays small when it is made that wide."""
        count = self.shape[0]
        size = max(256, CELLS_AT_ONCE // max(width, self.cells // max(1, count)))
        for start in range(0, count, size):
            rows = slice(start, stop := min(count, start + size))
            if self.rows is None:
                yield rows, self.numbers[rows], self.entries.between(start, stop)
            else:
                yield rows, self.numbers.take(self.rows[rows], axis=0), self.entries.at(self.rows[rows]).matrix

    @cached_property
    def _halves(self) -> tuple[Any, Any]:
        """The mapping of the numbers, and that of the slots."""
        n, mapping = self.numbers.shape[1], self.mapping
        return mapping.between(0, n), mapping.between(n, n + self.entries.width)

    @cached_property
    def _whole(self) -> Any:
        """The mapping, below a row for the centre."""
        from scipy import sparse

        return sparse.vstack([sparse.csr_array(-self.centre[None]), self.mapping.matrix], format="csr")

    @cached_property
    def _back(self) -> Any:
        return self._whole.T.tocsr()
