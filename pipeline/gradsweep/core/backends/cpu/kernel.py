"""The compiled pass over tiles of rows: product, loss and slope, product back, all within the cache."""

import functools
import math
import types
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from gradsweep.core.backends.cpu.compiling import FLAGS, compiled, inlined
from gradsweep.core.elementary import decay, log
from gradsweep.core.families.base import Family

_to_slopes: Any = None  # `kernel_for` puts a family's own in its place


def kernel_for(family: Family) -> Callable[..., None]:
    """`_pass_over` with this family's loss."""
    return _kernel(family.formula if family.outputs == 1 else None, family.link == "log")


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


def _pass_over(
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
                loss, has_totals = _to_slopes(z, k * outputs, outputs, truth, shares, shifts, parameters, top, totals)
                costs[k] += scale * (loss + _log_sum(totals, shares, is_even) if has_totals else loss)
            np.dot(z, tile.T, g)
            into, added = gradient[first : first + len(w)].ravel(), g.ravel()
            for j in range(len(added)):
                into[j] += scale * added[j]


@inlined
def _log_sum(totals: np.ndarray, shares: np.ndarray, is_even: bool) -> float:
    """Σ share·log(total), with one log for all where the rows weigh the same."""
    if is_even:
        product = 1.0
        for i in range(len(totals)):
            product *= totals[i] if shares[i] > 0 else 1.0
        return math.log(product)
    total = 0.0
    for i in range(len(totals)):
        total += shares[i] * log(totals[i])
    return total


def _scalar_slopes(formula: Callable[..., tuple], takes_offsets: bool) -> Callable[..., tuple]:
    formula = njit(forceinline=True, **FLAGS)(formula)

    @inlined
    def to_slopes(z, k, outputs, y, shares, shifts, parameters, top, totals):  # type: ignore[no-untyped-def]
        """Overwrite one run's logits z[k] with slopes. Give its loss, and whether the totals' logs are to be added."""
        loss, has_totals = z.dtype.type(0), False
        for i in range(len(y)):
            terms = _applied(formula, z[k, i] + shifts[i] if takes_offsets else z[k, i], y[i], parameters)
            loss += shares[i] * terms[0]
            z[k, i] = shares[i] * terms[1]
            if len(terms) > 3:
                totals[i], has_totals = terms[-1], True
        return loss, has_totals

    return to_slopes


@njit(forceinline=True, **FLAGS)
def _applied(formula: Callable[..., tuple], z: float, y: float, parameters: tuple[float, ...]) -> tuple:
    """Numba's own inlining takes no starred argument, so this is left to LLVM's."""
    return formula(z, y, *parameters)


@inlined
def _softmax_slopes(logits, k, outputs, y, shares, shifts, parameters, top, totals):  # type: ignore[no-untyped-def]
    """As `to_slopes`, for one run's logits (classes, rows)."""
    z, rows, real = logits[k : k + outputs], len(y), logits.dtype.type
    for i in range(rows):
        top[i], totals[i] = z[0, i], 0
    for c in range(1, outputs):
        for i in range(rows):
            top[i] = z[c, i] if z[c, i] > top[i] else top[i]
    loss = real(0)
    for c in range(outputs):
        for i in range(rows):
            shifted = z[c, i] - top[i]
            loss -= shifted * shares[i] if y[i] == real(c) else real(0)
            z[c, i] = decay(shifted)
            totals[i] += z[c, i]
    for i in range(rows):
        top[i] = shares[i] / totals[i]
    for c in range(outputs):
        for i in range(rows):
            z[c, i] = z[c, i] * top[i] - (shares[i] if y[i] == real(c) else real(0))
    return loss, True


@functools.cache
def _kernel(formula: Callable[..., tuple] | None, takes_offsets: bool) -> Callable[..., None]:
    """Numba caches no closure, so this is a copy of the function with other globals."""
    slopes = _softmax_slopes if formula is None else _scalar_slopes(formula, takes_offsets)
    copy = types.FunctionType(_pass_over.__code__, globals() | {"_to_slopes": slopes})
    code = formula and (formula.__code__.co_code, formula.__code__.co_consts, formula.__code__.co_names)
    return compiled(copy, variant=(code, takes_offsets))
