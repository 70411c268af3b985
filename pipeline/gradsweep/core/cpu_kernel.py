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


def _exp(x: float) -> float:
    """e^x for x ≤ 0, in a form that vectorises, which libm's does not. Compiled code only."""
    raise NotImplementedError


@overload(_exp, jit_options={"fastmath": {"contract"}, "forceinline": True})
def _exp_for(x: Any) -> Any:
    """2^n from its bits, times a polynomial for 2^f with |f| ≤ ½."""
    real: Any
    whole: Any
    real, whole, degree = (np.float32, np.int32, 6) if x == types.float32 else (np.float64, np.int64, 11)
    mantissa, bias = np.finfo(real).nmant, np.finfo(real).maxexp - 1
    fit = np.polynomial.Chebyshev.interpolate(np.exp2, degree, [-0.5, 0.5])
    terms = tuple(real(c) for c in fit.convert(kind=np.polynomial.Polynomial).coef[::-1])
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
def _log_sum(totals: np.ndarray, rows: int) -> float:
    """Σ log(total), with one log for all."""
    product = 1.0
    for i in range(rows):
        product *= totals[i]
    return math.log(product)


@njit(inline="always", **FLAGS)
def _logistic_rows(z: np.ndarray, rows: int, label: int, scratch: np.ndarray) -> float:
    """Overwrite one run's logits (1, tile) with slopes, and return the summed loss."""
    logits, totals, sign, excess_sum = z[0], scratch[0], z.dtype.type(2 * label - 1), z.dtype.type(0)
    for i in range(rows):
        margin = sign * logits[i]
        excess, totals[i], slope = _logistic(margin, _exp(-abs(margin)))
        excess_sum += excess
        logits[i] = sign * slope
    return excess_sum + _log_sum(totals, rows)


@njit(inline="always", **FLAGS)
def _softmax_rows(z: np.ndarray, rows: int, label: int, scratch: np.ndarray) -> float:
    """As above for logits (classes, tile): `losses.softmax_loss`, with the rows innermost."""
    top, total, one = scratch[0], scratch[1], z.dtype.type(1)
    for i in range(rows):
        top[i], total[i] = z[0, i], 0
    for c in range(1, len(z)):
        for i in range(rows):
            top[i] = z[c, i] if z[c, i] > top[i] else top[i]
    excess_sum = z.dtype.type(0)
    for i in range(rows):
        excess_sum += top[i] - z[label, i]
    for c in range(len(z)):
        for i in range(rows):
            z[c, i] = _exp(z[c, i] - top[i])
            total[i] += z[c, i]
    for i in range(rows):
        top[i] = one / total[i]
    for c in range(len(z)):
        truth = z.dtype.type(c == label)
        for i in range(rows):
            z[c, i] = z[c, i] * top[i] - truth
    return excess_sum + _log_sum(total, rows)


@njit(cache=True, nogil=True)
def lay_out(x: np.ndarray, order: np.ndarray, starts: np.ndarray, sizes: np.ndarray, tiles: np.ndarray) -> None:
    """Copy rows order[start : start + size] into each tile, transposed, below a row of ones if there is room."""
    lead = tiles.shape[1] - x.shape[1]
    for t in range(len(tiles)):
        rows = order[starts[t] : starts[t] + sizes[t]]
        for j in range(tiles.shape[1]):
            for i, row in enumerate(rows):
                tiles[t, j, i] = x[row, j - lead] if j >= lead else 1


def _pass_over(
    tiles: np.ndarray,  # (tiles, inputs, rows): each holds one class, padded with zeros
    sizes: np.ndarray,
    labels: np.ndarray,
    shares: np.ndarray,
    weights: np.ndarray,  # (runs × outputs, inputs)
    logits: np.ndarray,  # room for a block of runs: (block × outputs, rows)
    partial: np.ndarray,  # the same for their gradient: (block × outputs, inputs)
    scratch: np.ndarray,
    cost: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """Add these tiles' share to `cost` and `gradient`."""
    outputs = len(weights) // len(cost)
    for t in range(len(tiles)):
        tile, rows, label = tiles[t], sizes[t], labels[t]
        share = shares[label]
        for first in range(0, len(weights), len(logits)):
            w = weights[first : first + len(logits)]
            z, g = logits[: len(w)], partial[: len(w)]
            np.dot(w, tile, z)
            for k in range(0, len(w), outputs):
                if outputs == 1:
                    loss = _logistic_rows(z[k : k + 1], rows, label, scratch)
                else:
                    loss = _softmax_rows(z[k : k + outputs], rows, label, scratch)
                cost[(first + k) // outputs] += share * loss
            np.dot(z, tile.T, g)
            into, added = gradient[first : first + len(w)].ravel(), g.ravel()
            for j in range(len(added)):
                into[j] += share * added[j]


# Numba's cache watches this file alone, so the name that it files the code under covers the formula.
_pass_over.__qualname__ += str(zlib.crc32(inspect.getsource(losses.logistic).encode()))
pass_over = njit(cache=True, **FLAGS)(_pass_over)
