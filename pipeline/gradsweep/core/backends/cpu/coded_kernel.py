"""The compiled pass over a coded design. A row gathers its slots' weights for all runs at once, and scatters back."""

import numpy as np

from gradsweep.core.backends.cpu.compiling import inlined
from gradsweep.core.backends.cpu.slopes import across_runs, to_slopes

VECTOR = 8  # runs that fill the processor's vectors; with fewer, rows fill them


def pass_over(
    numbers: np.ndarray,  # (stored rows, n)
    entries: tuple[np.ndarray, np.ndarray, np.ndarray],  # their starts and slots, unsigned, and their values
    chosen: np.ndarray,  # the positions of the rows, unsigned
    y: np.ndarray,  # of the chosen rows
    row_weights: np.ndarray,  # the same, or empty if they are all 1
    offsets: np.ndarray,  # the same, or empty if they are all 0
    parameters: tuple[float, ...],
    weights: np.ndarray,  # (1 + n + slots, runs × outputs), with the intercept first
    size: int,  # of a tile, in rows
    cost: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Add these rows' weighted sums to `cost` and `gradient`."""
    inputs, width, is_even = 1 + numbers.shape[1], weights.shape[1], not len(row_weights)
    outputs, tile, back = width // len(cost), np.ones((size, inputs)), np.empty((inputs, width))
    logits, turned, scratch = np.empty((size, width)), np.empty(size * width), np.empty((2, max(size, width)))
    ones, zeros = np.ones(size), np.zeros(size)
    for first in range(0, len(y), size):
        rows, truth = chosen[first : first + size], y[first : first + size]
        shares = ones[: len(rows)] if is_even else row_weights[first : first + size]
        shifts, x, z = offsets[first:] if len(offsets) else zeros, tile[: len(rows)], logits[: len(rows)]
        for i in range(len(rows)):
            for j in range(inputs - 1):
                x[i, j + 1] = numbers[rows[i], j]
        np.dot(x, weights[:inputs], z)
        _gather(entries, rows, weights[inputs:], z)

        if outputs == 1 and width >= VECTOR:
            across_runs(z, truth, shares, shifts, parameters, scratch[0], is_even, cost)
        else:
            by_run, top, totals = turned[: z.size].reshape(width, -1), scratch[0, : len(z)], scratch[1, : len(z)]
            _transpose(z, by_run)
            for k in range(len(cost)):
                cost[k] += to_slopes(
                    by_run, k * outputs, outputs, truth, shares, shifts, parameters, top, totals, is_even
                )
            _transpose(by_run, z)

        _scatter(entries, rows, z, gradient[inputs:])
        np.dot(x.T, z, back)
        for j in range(inputs):
            for k in range(width):
                gradient[j, k] += back[j, k]


@inlined
def _gather(entries: tuple, rows: np.ndarray, weights: np.ndarray, z: np.ndarray) -> None:
    """Add each row's entries times their weights to z (rows, runs)."""
    (starts, slots, values), width, one = entries, z.shape[1], np.uint64(1)
    for i in range(len(rows)):
        if width == 1:
            total = z[i, 0]
            for at in range(starts[rows[i]], starts[rows[i] + one]):
                total += weights[slots[at], 0] * (values[at] if len(values) else 1.0)
            z[i, 0] = total
            continue
        for at in range(starts[rows[i]], starts[rows[i] + one]):
            slot, value = slots[at], values[at] if len(values) else 1.0
            for k in range(width):
                z[i, k] += value * weights[slot, k]


@inlined
def _scatter(entries: tuple, rows: np.ndarray, z: np.ndarray, gradient: np.ndarray) -> None:
    """Add each row's slopes z (rows, runs) to the gradient of its entries."""
    (starts, slots, values), width, one = entries, z.shape[1], np.uint64(1)
    for i in range(len(rows)):
        if width == 1:
            slope = z[i, 0]
            for at in range(starts[rows[i]], starts[rows[i] + one]):
                gradient[slots[at], 0] += slope * (values[at] if len(values) else 1.0)
            continue
        for at in range(starts[rows[i]], starts[rows[i] + one]):
            slot, value = slots[at], values[at] if len(values) else 1.0
            for k in range(width):
                gradient[slot, k] += value * z[i, k]


@inlined
def _transpose(source: np.ndarray, into: np.ndarray) -> None:
    for a in range(into.shape[0]):
        for b in range(into.shape[1]):
            into[a, b] = source[b, a]
