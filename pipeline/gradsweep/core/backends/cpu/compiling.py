"""How Numba compiles the core's loops, and their exp and log, which vectorise as libm's do not."""

import inspect
import math
import sys
import zlib
from collections.abc import Iterable
from types import ModuleType
from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import overload

from gradsweep.core import elementary
from gradsweep.core.elementary import DECAY_FLOOR, decay, exp, exp2_terms, log

# Sums may be reordered, so that loops vectorise. Infinities and NaN keep their meaning.
FLAGS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy", "nogil": True}
IN_ORDER: Any = {"fastmath": {"contract"}, "error_model": "numpy", "forceinline": True}

part = njit(**FLAGS)  # of a function that is `compiled`
inlined = njit(inline="always", **FLAGS)


def compiled(function: Any, uses: Iterable[ModuleType] = (), variant: object = None) -> Any:
    """Cached on disk, where there is a folder to write to.

    Numba watches the function's own file alone, so the name that it files the code under covers the rest.
    """
    sources = [inspect.getsource(module) for module in (sys.modules[__name__], elementary, *uses)]
    function.__qualname__ += str(zlib.crc32(repr((variant, sources)).encode()))
    try:
        return njit(cache=True, **FLAGS)(function)
    except RuntimeError:
        return njit(**FLAGS)(function)


def _number_types(x: Any) -> tuple[Any, Any]:
    return (np.float32, np.int32) if x == types.float32 else (np.float64, np.int64)


@overload(exp, jit_options=IN_ORDER)
def _exp(x: Any) -> Any:
    """It is flat beyond the range of normal numbers."""
    real = _number_types(x)[0]
    limit = real(700 if real is np.float64 else 85)

    def clamped(x: Any) -> Any:
        x = x if x > -limit else -limit
        return _bare_exp(x if x < limit else limit)

    return clamped


@overload(decay, jit_options=IN_ORDER)
def _decay(x: Any) -> Any:
    floor = _number_types(x)[0](DECAY_FLOOR)

    def clamped(x: Any) -> Any:
        return _bare_exp(x if x > floor else floor)

    return clamped


def _bare_exp(x: float) -> float:
    """Compiled code only."""
    raise NotImplementedError


@overload(_bare_exp, jit_options=IN_ORDER)
def _bare_exp_for(x: Any) -> Any:
    """2^n from its bits, times a polynomial for 2^f with |f| ≤ ½."""
    real, whole = _number_types(x)
    mantissa, bias = np.finfo(real).nmant, np.finfo(real).maxexp - 1
    terms = tuple(map(real, exp2_terms(real.__name__)))
    log2e = real(math.log2(math.e))
    rounder = real(1.5 * 2**mantissa + bias)  # adding it leaves n + bias in the lowest bits

    def vectorised(x: Any) -> Any:
        power = x * log2e
        rounded = real(power + rounder)
        fraction = power - (rounded - rounder)
        value = terms[0]
        for term in terms[1:]:
            value = value * fraction + term
        return value * whole(rounded.view(whole) << mantissa).view(real)

    return vectorised


@overload(log, jit_options=IN_ORDER)
def _log(x: Any) -> Any:
    """x = 2^n·f with f from √½ to √2, and log f = 2·(s + s³/3 + s⁵/5 + …) for s = (f − 1)/(f + 1)."""
    real, whole = _number_types(x)
    mantissa, root_half = np.finfo(real).nmant, real(0.5**0.5).view(whole)
    terms = tuple(real(2 / power) for power in range(9 if real is np.float32 else 19, 0, -2))
    one, log_2 = real(1), real(math.log(2))

    def vectorised(x: Any) -> Any:
        bits = real(x).view(whole)
        n = whole(bits - root_half) >> mantissa
        f = whole(bits - (n << mantissa)).view(real)
        s = (f - one) / (f + one)
        value = terms[0]
        for term in terms[1:]:
            value = value * (s * s) + term
        return real(np.int32(n)) * log_2 + s * value

    return vectorised
