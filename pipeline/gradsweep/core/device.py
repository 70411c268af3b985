"""Where arrays live. The rest of the core calls `np.*`, which NumPy forwards to CuPy for CuPy arrays."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np

Array = Any  # a NumPy or CuPy array
Formula = TypeVar("Formula", bound=Callable[..., Any])


@dataclass(frozen=True)
class Device:
    name: str = "cpu"
    note: str = ""  # why a GPU that is present goes unused

    @property
    def is_gpu(self) -> bool:
        return self.name == "gpu"

    def put(self, values: Array) -> Array:
        if not self.is_gpu:
            return np.asarray(values)
        import cupy

        return cupy.asarray(values)

    def table(self, x: Array, precision: str) -> Array:
        """Rows to train on, for a GPU."""
        from gradsweep.core.backends.cuda import card

        return card.table(x, precision)


CPU, GPU = Device("cpu"), Device("gpu")


def to_host(array: Array) -> np.ndarray:
    """The one place that waits for a GPU."""
    return array.get() if is_on_gpu(array) else array


def is_on_gpu(array: object) -> bool:
    return hasattr(type(array), "__cuda_array_interface__")


def like(array: Array, values: np.ndarray) -> Array:
    """The values, on the array's device."""
    return GPU.put(values) if is_on_gpu(array) else values


def each_array(function: Callable[[Any], Any], tree: Any) -> Any:
    """The nested tuples, with the function applied to everything else in them."""
    if not isinstance(tree, tuple):
        return function(tree)
    mapped = [each_array(function, branch) for branch in tree]
    return tuple(mapped) if type(tree) is tuple else type(tree)(*mapped)


def fused(formula: Formula) -> Formula:
    """A formula that NumPy runs as it is written, and a GPU as one kernel.

    It takes and returns float64 arrays, (runs, n) or (runs,), in any nesting of tuples, with a (runs, n) first. It may
    also take a (1, n) that all runs share, and constants. It may use the operations in `cuda.trace`, and `np.vecdot`.
    """

    @functools.wraps(formula)
    def call(*arguments: Any) -> Any:
        first = arguments[0][0] if isinstance(arguments[0], tuple) else arguments[0]
        if type(first) is np.ndarray or not is_on_gpu(first):
            return formula(*arguments)
        from gradsweep.core.backends.cuda.fusion import launch

        return launch(formula, arguments)

    return cast(Formula, call)


@fused
def dot(a: Array, b: Array) -> Array:
    """Row by row: (runs, n), (runs, n) → (runs,)."""
    return np.vecdot(a, b)
