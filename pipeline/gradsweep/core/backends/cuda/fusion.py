"""A formula over a batch of runs, as one kernel in which each run has a block of threads."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import cupy
import numpy as np

from gradsweep.core.backends.cuda import card
from gradsweep.core.backends.cuda.trace import Listing, Term, needed
from gradsweep.core.device import each_array

# How a kernel finds a value in each kind of array.
_WIDE, _PER_RUN, _SHARED = "[run * n + j]", "[run]", "[j]"


class _Fused(NamedTuple):
    kernel: cupy.RawKernel
    results: Any  # as the formula returned them, with each array's place among the kernel's arrays
    wide: list[bool]  # of each array that the kernel writes


def launch(formula: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """What the formula would return. See `device.fused` for what it may take."""
    arrays: list[cupy.ndarray] = []

    def describe(value: Any) -> Any:
        if not isinstance(value, cupy.ndarray):
            return value
        arrays.append(cupy.ascontiguousarray(value, np.float64))
        return _PER_RUN if value.ndim == 1 else _WIDE if len(value) == len(arrays[0]) else _SHARED

    fused = _compile(formula, each_array(describe, arguments))
    runs, n = arrays[0].shape
    arrays += [cupy.empty((runs, n) if wide else runs) for wide in fused.wide]
    fused.kernel((runs,), (min(1024, -(-n // 32) * 32),), (np.int64(n), *arrays))
    return each_array(arrays.__getitem__, fused.results)


@functools.cache
def _compile(formula: Callable[..., Any], described: tuple[Any, ...]) -> _Fused:
    terms: list[Term] = []  # one for each of the kernel's arrays

    def read(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        terms.append(Term(f"array{len(terms)}{value}", wide=value != _PER_RUN))
        return terms[-1]

    def place(result: Term) -> int:
        if not any(result is term for term in terms):
            terms.append(result)
        return [term.serial for term in terms].index(result.serial)

    arguments = each_array(read, described)
    inputs = len(terms)
    results = each_array(place, formula(*arguments))
    parameters = [f"{'const T' if i < inputs else 'T'}* __restrict__ array{i}" for i in range(len(terms))]
    code = f"""{card.source("sums.cuh", T="double")}
__device__ T divide(T a, T b) {{ return a / b; }}
extern "C" __global__ __launch_bounds__(1024) void fused(long long n, {", ".join(parameters)}) {{
const long long run = blockIdx.x;
{_body(dict(enumerate(terms[inputs:], inputs)))}
}}"""
    return _Fused(card.kernel(code, "fused"), results, [term.wide for term in terms[inputs:]])


def _body(outputs: dict[int, Term]) -> str:
    """Each value for a run is worked out once. Wide values are worked out again in each loop that needs them."""
    listing, lines = Listing(), []

    def loop(terms: list[Term], ending: list[str]) -> list[str]:
        statements = [listing.statement(term) for term in needed(terms, lambda term: term.wide)]
        return ["for (long long j = threadIdx.x; j < n; j += blockDim.x) {", *statements, *ending, "}"]

    for term in needed(outputs.values()):
        if term.summed:
            name, (each,) = listing.name(term), term.operands
            lines += [f"T {name} = 0;", *loop([each], [f"{name} += {listing.name(each)};"])]
            lines.append(f"{name} = block_sum({name});")
        elif not term.wide:
            lines.append(listing.statement(term))
    wide = {i: term for i, term in outputs.items() if term.wide}
    lines += loop(list(wide.values()), [f"array{i}{_WIDE} = {listing.name(term)};" for i, term in wide.items()])
    for i, term in outputs.items():
        if not term.wide:
            lines.append(f"if (threadIdx.x == 0) array{i}{_PER_RUN} = {listing.name(term)};")
    return "\n".join(lines)
