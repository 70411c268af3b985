"""The CPU's loss on a coded design. Nothing is laid out: threads read the stored rows where they are."""

import numpy as np

from gradsweep.core.backends.cpu import coded_kernel, threads
from gradsweep.core.backends.cpu.coded_kernel import VECTOR
from gradsweep.core.backends.cpu.slopes import kernel_for, tile_rows
from gradsweep.core.design.coded import Coded
from gradsweep.core.design.dataset import Dataset
from gradsweep.core.families.base import Family

BLOCK = 64  # rows of the weight matrix that are gathered at once
TILE_LOGITS = 2**12
ENTRY_WORK = 8  # multiply-adds that take as long as an entry


class Gathered:
    """As `Tiles`, and always in float64."""

    def __init__(self, rows: Dataset, design: Coded, total_weight: float, outputs: int, intercept: bool) -> None:
        self.design, self.total_weight, self.outputs, self.intercept = design, total_weight, outputs, intercept
        chosen = np.arange(rows.count) if design.rows is None else design.rows.astype(np.int64, copy=False)
        columns = (np.zeros(0) if each is None else each for each in (rows.y, rows.weights, rows.offset))
        self.by_row = [
            np.ascontiguousarray(chosen).view(np.uint64),
            *(np.ascontiguousarray(each, float) for each in columns),
        ]
        entries = design.entries
        self.entries = entries.starts.view(np.uint64), entries.columns.view(np.uint32), entries.values

    def __call__(self, family: Family, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        size = max(1, BLOCK // self.outputs)
        found = [self._of_block(family, weights[first : first + size]) for first in range(0, len(weights), size)]
        costs, gradients = zip(*found, strict=True)
        return (np.concatenate(costs), np.concatenate(gradients)) if found[1:] else found[0]

    def _of_block(self, family: Family, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        design, kernel = self.design, kernel_for(coded_kernel.pass_over, family)
        rows, features = design.shape
        flat = weights.reshape(-1, features + self.intercept)
        stored = design.unfolded(flat[:, :features])
        stored[0] += flat[:, features:].sum(axis=1)
        runs = len(weights)
        if self.outputs == 1 and runs > VECTOR // 2 and runs % VECTOR:  # blank runs cost less than a part-filled vector
            stored, runs = np.pad(stored, ((0, 0), (0, -runs % VECTOR))), runs + -runs % VECTOR
        size = tile_rows(max(32, TILE_LOGITS // len(flat)), self.outputs)

        def of_rows(part: slice) -> tuple[np.ndarray, np.ndarray]:
            sums, by_row = (np.zeros(runs), np.zeros(stored.shape)), (each[part] for each in self.by_row)
            kernel(design.numbers, self.entries, *by_row, family.parameters, stored, size, *sums)
            return sums

        cost, sums = threads.summed(rows, ENTRY_WORK * (rows + design.cells) * len(flat), of_rows)
        cost, sums, gradient = cost[: len(weights)], sums[:, : len(flat)], np.empty(flat.shape)
        np.divide(design.folded(sums), self.total_weight, out=gradient[:, :features])
        gradient[:, features:] = sums[0, :, None] / self.total_weight
        return cost / self.total_weight, gradient.reshape(weights.shape)
