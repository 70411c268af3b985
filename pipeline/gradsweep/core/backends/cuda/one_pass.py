"""The loss of up to 128 features in one pass over the rows. See one_pass.cu."""

import functools
import itertools
from typing import NamedTuple

import cupy
import numpy as np

from gradsweep.core.backends.cuda import card
from gradsweep.core.backends.cuda.passes import Kind, Parts, Rows, add_up, loss_source
from gradsweep.core.device import Array

MAX_FEATURES = 128  # more weights than this don't fit a warp's registers


class Layout(NamedTuple):
    """The kernel's macros of the same names."""

    groups: int
    split: int
    rows: int
    resident: int
    width: int
    copy: int

    def shared_bytes(self, itemsize: int) -> int:
        """The size of the kernel's `Shared`."""
        return 2 * self.rows * (self.width * itemsize + 32) + 16 * self.groups * (self.rows + 4) * itemsize


def layout(rows: Rows) -> Layout | None:
    """The fastest layout that this card has room for, if the kernel can take these rows."""
    x, features = rows.x, rows.x.shape[1]
    if card.capability() < 80 or features > MAX_FEATURES or not x.flags.c_contiguous:
        return None
    split = 2 if features * x.itemsize > 512 else 1
    step = split * 128 // x.itemsize
    width = -(-features // step) * step
    copy = next(size for size in (16, 8, 4) if not (x.data.ptr | features * x.itemsize) % size) // x.itemsize
    for groups, tile_rows in itertools.product((4 // split, 8 // split), (32, 16)):
        found = Layout(groups, split, tile_rows, 8 // (groups * split), width, copy)
        if rows.kind.outputs <= 16 * groups and found.resident * found.shared_bytes(x.itemsize) < card.shared_bytes():
            return found
    return None


class OnePass:
    def __init__(self, rows: Rows, layout: Layout) -> None:
        self.rows, self.layout = rows, layout
        self.kernel = card.kernel(source(rows.kind, layout), "one_pass")
        self.kernel.max_dynamic_shared_size_bytes = self.shared_bytes = layout.shared_bytes(rows.x.itemsize)
        self.slots = layout.resident * card.multiprocessors()

    def __call__(self, weights: Array) -> tuple[Array, Array]:
        (x, labels, intercept, parameters, kind), layout, runs = self.rows, self.layout, len(weights)
        bands = -(-runs // (16 * layout.groups // kind.outputs))  # of runs that one block holds
        parts = min(_parts(bands, self.slots), -(-len(x) // layout.rows))
        sums = Parts(
            cupy.empty((parts, runs)),
            cupy.empty((parts, runs * kind.outputs)),
            cupy.empty((parts, runs * kind.outputs, x.shape[1]), x.dtype),
        )
        sizes = map(np.int32, (*x.shape, intercept, runs))
        arguments = x, labels, parameters, cupy.ascontiguousarray(weights), *sizes, *sums
        self.kernel((bands, parts), (32 * layout.groups * layout.split,), arguments, shared_mem=self.shared_bytes)
        return add_up(self.rows, sums)


@functools.cache
def _parts(bands: int, slots: int) -> int:
    """The fewest parts of the rows with which the blocks fill 97% of the card, in their last wave too."""
    return next(parts for parts in itertools.count(1) if -bands * parts % slots <= 0.03 * bands * parts)


@functools.cache
def source(kind: Kind, layout: Layout) -> str:
    macros = {name.upper(): value for name, value in layout._asdict().items()}
    return loss_source(kind, "instructions.cuh", "one_pass.cu", **macros)
