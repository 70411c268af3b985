"""NumPy formulas turned into C, by calling them on terms that record what is done to them."""

import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

# T is the type of every value, truth values included. Whoever compiles the code defines T, `divide` and
# `exponential`.
_OPERATIONS = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "divide({0}, {1})",
    "negative": "-{0}",
    "power": "pow({0}, {1})",
    "square": "{0} * {0}",
    "sqrt": "sqrt({0})",
    "maximum": "{0} > {1} ? {0} : {1}",
    "minimum": "{0} < {1} ? {0} : {1}",
    "absolute": "fabs({0})",
    "exp": "exponential({0})",
    "log": "log({0})",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "greater": "{0} > {1}",
    "bitwise_and": "{0} && {1}",
    "bitwise_or": "{0} || {1}",
    "where": "{0} ? {1} : {2}",
}
_serial = itertools.count()


class Term(np.lib.mixins.NDArrayOperatorsMixin):
    """Stands for an array: (runs, n) if it is wide, and otherwise (runs,)."""

    def __init__(self, template: str, operands: Iterable["Term"] = (), wide: bool = False, summed: bool = False):
        self.template, self.operands, self.wide = template, tuple(operands), wide
        self.summed = summed  # it is the sum of its one operand over each run's n values
        self.serial = next(_serial)

    def __array_ufunc__(self, function: np.ufunc, method: str, *operands: Any) -> "Term":
        if function is np.vecdot:
            return Term("{0}", [_apply("multiply", operands)], summed=True)
        if function is np.power and not isinstance(operands[1], Term) and operands[1] == 2:
            return _apply("square", operands[:1])
        return _apply(function.__name__, operands)

    def __array_function__(self, function: Callable[..., Any], types: Any, operands: Any, options: Any) -> "Term":
        if function is np.full_like:
            return Term("{0}", [_term(operands[1])], self.wide)
        return _apply(function.__name__, operands)

    def __getitem__(self, index: tuple[slice, None]) -> "Term":
        """`values[:, None]`, which lines up one value for each run with a wide array."""
        return self


class Listing:
    """C statements that compute terms. Names follow the order of the statements, so equal formulas give equal code."""

    def __init__(self) -> None:
        self._names: dict[int, str] = {}

    def name(self, term: Term) -> str:
        return self._names.setdefault(term.serial, f"t{len(self._names)}")

    def statement(self, term: Term) -> str:
        return f"const T {self.name(term)} = {term.template.format(*map(self.name, term.operands))};"


def needed(results: Iterable[Term], follow: Callable[[Term], bool] = lambda term: True) -> list[Term]:
    """The terms that the results are reached through, operands first."""
    found: dict[int, Term] = {}
    waiting = list(results)
    while waiting:
        term = waiting.pop()
        if term.serial not in found and follow(term):
            found[term.serial] = term
            waiting += term.operands
    return [found[serial] for serial in sorted(found)]


def device_function(
    name: str, formula: Callable[..., tuple[Any, ...]], arguments: list[str], results: list[str]
) -> str:
    """A formula on single numbers, as one line of C. It sets as many of the `results` as it has."""
    values, listing = [_term(each) for each in formula(*map(Term, arguments))], Listing()
    body = [listing.statement(term) for term in needed(values)]
    body += [f"{result} = {listing.name(term)};" for result, term in zip(results, values, strict=False)]
    parameters = [f"T {each}" for each in arguments] + [f"T& {each}" for each in results]
    return f"__device__ void {name}({', '.join(parameters)}) {{ {' '.join(body)} }}"


def _apply(operation: str, operands: Iterable[Any]) -> Term:
    terms = [_term(operand) for operand in operands]
    return Term(_OPERATIONS[operation], terms, any(term.wide for term in terms))


def _term(value: Any) -> Term:
    if isinstance(value, Term):
        return value
    if math.isinf(value):
        return Term(f"{'-' if value < 0 else ''}__longlong_as_double(0x7ffLL << 52)")
    return Term(repr(float(value)))
