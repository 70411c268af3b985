"""The compiled pass over tiles of rows: product, loss and slope, product back, all within the cache."""

import inspect
import math
import zlib
from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import overload

from gradsweep.core import losses

# Sums may be reordered, so that loops vectorise. Infinities and NaN keep their meaning.
FLAGS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy", "nogil": True}

_logistic = njit(inline="always", **FLAGS)(losses.logistic)


def _compiled(function: Any) -> Any:
    """Cached on disk, where there is a folder to write to."""
    try:
        return njit(cache=True, **FLAGS)(function)
    except RuntimeError:
        return njit(**FLAGS)(function)


def _exp(x: float) -> float:
    """e^x for x ≤ 0, in a form that vectorises, which libm's does not. Compiled code only."""
    raise NotImplementedError


@overload(_exp, jit_options={"fastmath": {"contract"}, "forceinline": True})
def _exp_for(x: Any) -> Any:
    """2^n from its bits, times a polynomial for 2^f with |f| ≤ ½."""
    real: Any
    whole: Any
    real, whole = (np.float32, np.int32) if x == types.float32 else (np.float64, np.int64)
    mantissa, bias = np.finfo(real).nmant, np.finfo(real).maxexp - 1
    terms = tuple(map(real, losses.exp2_terms(real.__name__)))
    floor, log2e = real(-60), real(math.log2(math.e))  # the floor keeps slow subnormals out of BLAS
    rounder = real(1.5 * 2**mantissa + bias)  # adding it leaves n + bias in the lowest bits

    def exp(x: Any) -> Any:
        power = (x if x > floor else floor) * log2e
        rounded = real(power + rounder)
        fraction = power - (rounded - rounder)
        value = terms[0]
        for term in terms[1:]:
            value = value * fraction + term
        return value * whole(rounded.view(whole) << mantissa).view(real)

    return exp


@njit(inline="always", **FLAGS)
def _log_sum(totals: np.ndarray, labels: np.ndarray) -> float:
    """Σ log(total) over the real rows, with one log for all."""
    product = 1.0
    for i in range(len(labels)):
        product *= totals[i] if labels[i] >= 0 else 1.0
    return math.log(product)


@njit(inline="always", **FLAGS)
def _logistic_rows(z: np.ndarray, k: int, labels: np.ndarray, totals: np.ndarray) -> float:
    """Overwrite one run's logits z[k] with slopes, and return the summed loss."""
    excess_sum, one = z.dtype.type(0), z.dtype.type(1)
    for i in range(len(labels)):
        sign = one if labels[i] > 0 else -one
        margin = sign * z[k, i]
        excess, totals[i], slope = _logistic(margin, _exp(-abs(margin)))
        excess_sum += excess
        z[k, i] = sign * slope
    return excess_sum + _log_sum(totals, labels)


@njit(inline="always", **FLAGS)
def _softmax_rows(z: np.ndarray, labels: np.ndarray, top: np.ndarray, total: np.ndarray) -> float:
    """As above for one run's logits (classes, rows), whose loss is log Σ e^z − z[class]."""
    rows, real = len(labels), z.dtype.type
    for i in range(rows):
        top[i], total[i] = z[0, i], 0
    for c in range(1, len(z)):
        for i in range(rows):
            top[i] = z[c, i] if z[c, i] > top[i] else top[i]
    excess_sum = real(0)
    for c in range(len(z)):
        for i in range(rows):
            shifted = z[c, i] - top[i]
            excess_sum -= shifted if labels[i] == real(c) else real(0)
            z[c, i] = _exp(shifted)
            total[i] += z[c, i]
    for i in range(rows):
        top[i] = real(1) / total[i]
    for c in range(len(z)):
        for i in range(rows):
            z[c, i] = z[c, i] * top[i] - real(labels[i] == real(c))
    return excess_sum + _log_sum(total, labels)


@_compiled
def lay_out(x: np.ndarray, rows: np.ndarray, tiles: np.ndarray) -> None:
    """Copy x[rows[t]] into tile t, transposed, below a row of ones if there is room. Row −1 is padding."""
    lead = tiles.shape[1] - x.shape[1]
    for t in range(len(tiles)):
        for j in range(tiles.shape[1]):
            for i, row in enumerate(rows[t]):
                if row >= 0:
                    tiles[t, j, i] = x[row, j - lead] if j >= lead else 1


def _pass_over(
    tiles: np.ndarray,  # (tiles, inputs, rows), padded with rows of zeros, which add nothing to the gradient
    labels: np.ndarray,  # (tiles, rows), with −1 for padding
    shares: np.ndarray,  # (tiles,): the weight of each of a tile's rows
    weights: np.ndarray,  # (runs × outputs, inputs)
    logits: np.ndarray,  # room for a block of runs: (block × outputs, rows)
    partial: np.ndarray,  # the same for their gradient: (block × outputs, inputs)
    scratch: np.ndarray,
    cost: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Add these tiles' share to `cost` and `gradient`."""
    outputs, top, total = len(weights) // len(cost), scratch[0], scratch[1]
    for t in range(len(tiles)):
        tile, truth, share = tiles[t], labels[t], shares[t]
        for first in range(0, len(weights), len(logits)):
            w = weights[first : first + len(logits)]
            z, g, costs = logits[: len(w)], partial[: len(w)], cost[first // outputs :]
            np.dot(w, tile, z)
            for k in range(len(w) // outputs):
                if outputs == 1:
                    costs[k] += share * _logistic_rows(z, k, truth, total)
                else:
                    costs[k] += share * _softmax_rows(z[k * outputs : (k + 1) * outputs], truth, top, total)
            np.dot(z, tile.T, g)
            into, added = gradient[first : first + len(w)].ravel(), g.ravel()
            for j in range(len(added)):
                into[j] += share * added[j]


# Numba's cache watches this file alone, so the name that it files the code under covers the formula.
_pass_over.__qualname__ += str(zlib.crc32(inspect.getsource(losses).encode()))
pass_over = _compiled(_pass_over)
