"""A family's formula in the compiled passes: from a tile's logits to its loss and slopes."""

import functools
import math
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from gradsweep.core.backends.cpu.compiling import FLAGS, compiled, inlined, part
from gradsweep.core.elementary import decay, log
from gradsweep.core.families.base import Family

# A pass imports these names, and `kernel_for` puts a family's own in their place.
to_slopes: Any = None
across_runs: Any = None


def kernel_for(pass_over: Callable[..., None], family: Family) -> Callable[..., None]:
    """That pass, compiled with this family's loss."""
    return _kernel(pass_over, family.formula if family.outputs == 1 else None, family.link == "log")


def tile_rows(most: int, outputs: int) -> int:
    """A multiple of 32. The loss multiplies one factor a row, each at most the class count, and must not overflow."""
    return int(min(most, 1000 // math.log2(max(2, outputs)))) // 32 * 32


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


def _of_formula(formula: Callable[..., tuple], takes_offsets: bool) -> dict[str, Any]:
    formula = njit(forceinline=True, **FLAGS)(formula)

    @inlined
    def to_slopes(z, k, outputs, y, shares, shifts, parameters, top, totals, is_even):  # type: ignore[no-untyped-def]
        """Overwrite one run's logits z[k] with slopes, and give its loss. `is_even` if every share is 1 or 0."""
        loss, has_totals = z.dtype.type(0), False
        for i in range(len(y)):
            terms = _applied(formula, z[k, i] + shifts[i] if takes_offsets else z[k, i], y[i], parameters)
            loss += shares[i] * terms[0]
            z[k, i] = shares[i] * terms[1]
            if len(terms) > 3:
                totals[i], has_totals = terms[-1], True
        return loss + (_log_sum(totals, shares, is_even) if has_totals else 0.0)

    @inlined
    def across_runs(z, y, shares, shifts, parameters, products, is_even, cost):  # type: ignore[no-untyped-def]
        """The same for every run of z (rows, runs), with each one's loss added to its cost."""
        products[:] = 1
        for i in range(len(y)):
            truth, share, shift = y[i], shares[i], shifts[i] if takes_offsets else 0.0
            for k in range(len(cost)):
                terms = _applied(formula, z[i, k] + shift, truth, parameters)
                z[i, k], loss = share * terms[1], terms[0]
                if len(terms) > 3 and is_even:
                    products[k] *= terms[-1]
                elif len(terms) > 3:
                    loss += log(terms[-1])
                cost[k] += share * loss
        for k in range(len(cost)):
            cost[k] += log(products[k])

    return {"to_slopes": to_slopes, "across_runs": across_runs}


@njit(forceinline=True, **FLAGS)
def _applied(formula: Callable[..., tuple], z: float, y: float, parameters: tuple[float, ...]) -> tuple:
    """Numba's own inlining takes no starred argument, so this is left to LLVM's."""
    return formula(z, y, *parameters)


@inlined
def _softmax_slopes(logits, k, outputs, y, shares, shifts, parameters, top, totals, is_even):  # type: ignore[no-untyped-def]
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
    return loss + _log_sum(totals, shares, is_even)


@part
def _never(*arguments: Any) -> None:
    """Softmax has several outputs, so its loss is never taken across the runs."""


@functools.cache
def _kernel(pass_over: Any, formula: Callable[..., tuple] | None, takes_offsets: bool) -> Callable[..., None]:
    """Numba caches no closure, so this is a copy of the function with other globals."""
    own = _of_formula(formula, takes_offsets) if formula else {"to_slopes": _softmax_slopes, "across_runs": _never}
    copy = types.FunctionType(pass_over.__code__, pass_over.__globals__ | own)
    code = formula and (formula.__code__.co_code, formula.__code__.co_consts, formula.__code__.co_names)
    return compiled(copy, uses=[sys.modules[__name__]], variant=(code, takes_offsets))
