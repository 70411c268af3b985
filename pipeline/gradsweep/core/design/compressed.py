"""A sparse matrix as plain arrays, which the kernel reads and a stage can store."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Compressed:
    """Row i has the entries from starts[i] up to starts[i + 1]."""

    starts: np.ndarray  # int64
    columns: np.ndarray  # int32
    values: np.ndarray  # empty if they are all 1
    width: int

    @classmethod
    def of(cls, matrix: Any) -> "Compressed":
        """From a SciPy sparse matrix, which is left as it is."""
        matrix = matrix.tocsr()
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        values = np.zeros(0) if (matrix.data == 1).all() else matrix.data.astype(float, copy=False)
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), values, matrix.shape[1])

    @classmethod
    def of_codes(cls, codes: np.ndarray, width: int) -> "Compressed":
        """From int32 (rows, n), each a column that holds 1, or −1 for none."""
        is_entry, starts = codes >= 0, np.zeros(len(codes) + 1, np.int64)
        for column in is_entry.T:
            starts[1:] += column
        return cls(np.cumsum(starts, out=starts), codes[is_entry], np.zeros(0), width)

    @cached_property
    def matrix(self) -> Any:
        return self.between(0, len(self.starts) - 1)

    def between(self, start: int, stop: int) -> Any:
        """These rows, as a SciPy array."""
        from scipy import sparse  # slow to import

        first, last = self.starts[start], self.starts[stop]
        values = self.values[first:last] if len(self.values) else np.ones(last - first)
        starts = (self.starts[start : stop + 1] - first).astype(np.int32)
        return sparse.csr_array((values, self.columns[first:last], starts), (stop - start, self.width))

    def at(self, rows: np.ndarray) -> "Compressed":
        lengths = self.starts[rows + 1] - self.starts[rows]
        starts = np.concatenate([[0], np.cumsum(lengths)])
        places = np.repeat(self.starts[rows] - starts[:-1], lengths) + np.arange(starts[-1])
        return Compressed(
            starts, self.columns[places], self.values[places] if len(self.values) else self.values, self.width
        )
