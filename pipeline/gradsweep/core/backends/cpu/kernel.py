"""The compiled pass over tiles of rows: product, loss and slope, product back, all within the cache."""

import numpy as np

from gradsweep.core.backends.cpu.compiling import compiled
from gradsweep.core.backends.cpu.slopes import to_slopes


@compiled
def lay_out(x: np.ndarray, tiles: np.ndarray) -> None:
    """Copy the rows into tiles (tiles, inputs, rows), above a row of ones if there is room."""
    size, features = tiles.shape[2], x.shape[1]
    for t in range(len(tiles)):
        rows = x[t * size : (t + 1) * size]
        for j in range(features):
            for i in range(len(rows)):
                tiles[t, j, i] = rows[i, j]
        tiles[t, features:, : len(rows)] = 1


def pass_over(
    tiles: np.ndarray,  # (tiles, inputs, rows), padded with rows of zeros, which add nothing to the gradient
    y: np.ndarray,  # (tiles, rows)
    row_weights: np.ndarray,  # the same, with 0 for padding; of the last tiles only, where the others' are all 1
    offsets: np.ndarray,  # the same, or empty if they are all 0
    is_even: bool,  # every row's weight is 1 or 0
    scale: float,  # of the sums
    parameters: tuple[float, ...],
    weights: np.ndarray,  # (runs × outputs, inputs)
    logits: np.ndarray,  # room for a block of runs: (block × outputs, rows)
    partial: np.ndarray,  # the same for their gradient: (block × outputs, inputs)
    scratch: np.ndarray,  # (4, rows): room for two sums, then ones, then zeros
    cost: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Add these tiles' weighted sums to `cost` and `gradient`."""
    outputs, plain_tiles, top, totals = len(weights) // len(cost), len(tiles) - len(row_weights), scratch[0], scratch[1]
    for t in range(len(tiles)):
        tile, truth, shifts = tiles[t], y[t], offsets[t] if len(offsets) else scratch[3]
        shares = scratch[2] if t < plain_tiles else row_weights[t - plain_tiles]
        for first in range(0, len(weights), len(logits)):
            w = weights[first : first + len(logits)]
            z, g, costs = logits[: len(w)], partial[: len(w)], cost[first // outputs :]
            np.dot(w, tile, z)
            for k in range(len(w) // outputs):
                loss = to_slopes(z, k * outputs, outputs, truth, shares, shifts, parameters, top, totals, is_even)
                costs[k] += scale * loss
            np.dot(z, tile.T, g)
            into, added = gradient[first : first + len(w)].ravel(), g.ravel()
            for j in range(len(added)):
                into[j] += scale * added[j]
