"""What the two ways of passing over the rows share: the rows, the loss's code, and adding up the blocks' sums."""

import functools
import inspect
from collections.abc import Callable
from typing import NamedTuple

import cupy
import numpy as np

from gradsweep.core.backends.cuda import card
from gradsweep.core.backends.cuda.trace import device_function
from gradsweep.core.device import Array
from gradsweep.core.elementary import exp2_terms

C_TYPES = {"float64": "double", "float32": "float"}
LANES = 8  # threads that add up the parts of one number


class Kind(NamedTuple):
    """What the loss is compiled for."""

    precision: str
    outputs: int
    equal_shares: bool
    has_offset: bool
    formula: Callable[..., tuple]


class Rows(NamedTuple):
    x: Array  # (rows, features)
    labels: Array  # (rows, 2 or 4): the target, the row's weight in the mean, and any offset with a blank after it
    intercept: int  # 1 if the weights end with one
    parameters: Array  # the family's
    kind: Kind


class Parts(NamedTuple):
    """Sums over some of the rows each. Blocks write them apart, since atomic adds would not be repeatable."""

    costs: Array  # (parts, runs)
    intercepts: Array  # (parts, runs × outputs)
    gradients: Array  # (parts or 1, runs × outputs, features)


def loss_source(kind: Kind, *files: str, **macros: object) -> str:
    arguments = [f"argument{i}" for i in range(len(inspect.signature(kind.formula).parameters))]
    return card.source(
        "sums.cuh",
        "loss.cuh",
        *files,
        T=C_TYPES[kind.precision],
        OUTPUTS=kind.outputs,
        EQUAL_SHARES=int(kind.equal_shares),
        HAS_OFFSET=int(kind.has_offset),
        EXP2_TERMS=", ".join(map(repr, exp2_terms("float64"))),
        FORMULA=device_function("formula", kind.formula, arguments, ["loss", "slope", "curvature", "total"]),
        PARAMETERS="".join(f"parameters[{i}], " for i in range(len(arguments) - 2)),
        **macros,
    )


def add_up(rows: Rows, parts: Parts, so_far: tuple[Array, Array] | None = None) -> tuple[Array, Array]:
    """The cost (runs,) and the gradient (runs, parameters), added into `so_far` if it is given."""
    (count, runs), features, outputs = parts.costs.shape, rows.x.shape[1], rows.kind.outputs
    cost, gradient = so_far or (cupy.empty(runs), cupy.empty((runs, outputs * (features + rows.intercept))))
    sizes = count, len(parts.gradients), runs, outputs, features, rows.intercept, so_far is not None
    blocks = -(-(runs + gradient.size) * LANES // card.THREADS)
    _add_up(rows.kind.precision)((blocks,), (card.THREADS,), (*parts, *map(np.int32, sizes), cost, gradient))
    return cost, gradient


@functools.cache
def _add_up(precision: str) -> cupy.RawKernel:
    return card.kernel(card.source("sums.cuh", "add_up.cu", T=C_TYPES[precision], LANES=LANES), "add_up")
