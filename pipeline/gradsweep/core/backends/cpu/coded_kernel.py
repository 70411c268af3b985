"""The compiled pass over a coded design. A row gathers its slots' weights for all runs at once, and scatters back."""

import numpy as np

from gradsweep.core.backends.cpu.compiling import inlined
from gradsweep.core.backends.cpu.slopes import to_slopes


def pass_over(
    numbers: np.ndarray,  # (stored rows, n)
    starts: np.ndarray,  # these three are the entries, with the first two unsigned
    slots: np.ndarray,
    values: np.ndarray,
    chosen: np.ndarray,  # the positions of the rows, unsigned
    y: np.ndarray,  # of the chosen rows
    row_weights: np.ndarray,  # the same, or empty if they are all 1
    offsets: np.ndarray,  # the same, or empty if they are all 0
    parameters: tuple[float, ...],
    weights: np.ndarray,  # (n + slots, runs × outputs)
    intercepts: np.ndarray,  # (runs × outputs,)
    size: int,  # of a tile, in rows
    cost: np.ndarray,
    gradient: np.ndarray,  # as the weights
    slope_sums: np.ndarray,  # as the intercepts
) -> None:
    """Add these rows' weighted sums to the last three."""
    n, width, outputs = numbers.shape[1], len(intercepts), len(intercepts) // len(cost)
    of_numbers, of_slots, into_slots = np.ascontiguousarray(weights[:n].T), weights[n:], gradient[n:]
    room, tile, back = np.empty((2, size * width)), np.empty((size, n)), np.empty((width, n))
    scratch, ones, zeros = np.empty((2, size)), np.ones(size), np.zeros(size)
    for first in range(0, len(y), size):
        rows, truth = chosen[first : first + size], y[first : first + size]
        count = len(rows)
        z, by_row = room[0, : count * width].reshape(width, count), room[1, : count * width].reshape(count, width)
        x = _numbers(numbers, rows, tile)
        if n:
            np.dot(of_numbers, x.T, z)
        else:
            z[:] = 0
        _gather(starts, slots, values, rows, of_slots, intercepts, by_row, z)

        shares = row_weights[first : first + size] if len(row_weights) else ones[:count]
        shifts, top, totals = offsets[first:] if len(offsets) else zeros, scratch[0, :count], scratch[1, :count]
        for k in range(len(cost)):
            cost[k] += to_slopes(
                z, k * outputs, outputs, truth, shares, shifts, parameters, top, totals, not len(row_weights)
            )

        _scatter(starts, slots, values, rows, z, by_row, into_slots, slope_sums)
        if n:
            np.dot(z, x, back)
            for j in range(n):
                for k in range(width):
                    gradient[j, k] += back[k, j]


@inlined
def _numbers(numbers: np.ndarray, rows: np.ndarray, tile: np.ndarray) -> np.ndarray:
    for i in range(len(rows)):
        for j in range(numbers.shape[1]):
            tile[i, j] = numbers[rows[i], j]
    return tile[: len(rows)]


@inlined
def _gather(starts, slots, values, rows, weights, intercepts, by_row, z):  # type: ignore[no-untyped-def]
    """Add each row's entries times their weights to z (runs, rows)."""
    width, one = len(z), np.uint64(1)
    if width < 4:
        for k in range(width):
            for i in range(len(rows)):
                total = intercepts[k]
                for at in range(starts[rows[i]], starts[rows[i] + one]):
                    total += weights[slots[at], k] * (values[at] if len(values) else 1.0)
                z[k, i] += total
        return
    for i in range(len(rows)):
        for k in range(width):
            by_row[i, k] = intercepts[k]
        for at in range(starts[rows[i]], starts[rows[i] + one]):
            slot, value = slots[at], values[at] if len(values) else 1.0
            for k in range(width):
                by_row[i, k] += value * weights[slot, k]
    for k in range(width):
        for i in range(len(rows)):
            z[k, i] += by_row[i, k]


@inlined
def _scatter(starts, slots, values, rows, z, by_row, gradient, slope_sums):  # type: ignore[no-untyped-def]
    """Add each row's slopes z (runs, rows) to the gradient of its entries."""
    width, one = len(z), np.uint64(1)
    for k in range(width):
        total = 0.0
        for i in range(len(rows)):
            total += z[k, i]
        slope_sums[k] += total
    if width < 4:
        for k in range(width):
            for i in range(len(rows)):
                slope = z[k, i]
                for at in range(starts[rows[i]], starts[rows[i] + one]):
                    gradient[slots[at], k] += slope * (values[at] if len(values) else 1.0)
        return
    for i in range(len(rows)):
        for k in range(width):
            by_row[i, k] = z[k, i]
    for i in range(len(rows)):
        for at in range(starts[rows[i]], starts[rows[i] + one]):
            slot, value = slots[at], values[at] if len(values) else 1.0
            for k in range(width):
                gradient[slot, k] += value * by_row[i, k]
