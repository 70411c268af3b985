"""The GPU's loss: in one pass where that is found to be right and faster, and otherwise in the general way."""

import time
from collections.abc import Callable

import cupy
import numpy as np

from gradsweep.core.backends.cuda import one_pass
from gradsweep.core.backends.cuda.general import General
from gradsweep.core.backends.cuda.passes import Kind, Rows
from gradsweep.core.design.dataset import Dataset
from gradsweep.core.device import Array, to_host
from gradsweep.core.families.base import Family

ONE_PASS_ROWS = 2**15  # a shorter table would not repay compiling and checking a second kernel
TRIAL_ROWS = 2**18
TRIAL_LOGITS = 64  # for each row
AGREEMENT = {"float64": 1e-11, "float32": 1e-4}  # relative to the largest cost, or the largest slope

_verdicts: dict[tuple[int, Kind, one_pass.Layout], bool] = {}


class Losses:
    """As the CPU's `Tiles`, for rows that are on the GPU, in their precision."""

    def __init__(self, rows: Dataset, total_weight: float, outputs: int, intercept: bool) -> None:
        columns = [rows.y, rows.weighted(np.full(rows.count, 1 / total_weight))]
        if rows.offset is not None:
            columns += [rows.offset, np.zeros(rows.count)]
        self._rows, self._outputs, self._intercept = rows, outputs, intercept
        self._labels = cupy.asarray(np.column_stack(columns).astype(rows.x.dtype))
        self._ways: dict[Family, General | one_pass.OnePass] = {}

    def __call__(self, family: Family, weights: Array) -> tuple[Array, Array]:
        return self.way(family)(weights)

    def way(self, family: Family) -> General | one_pass.OnePass:
        if family not in self._ways:
            rows, parameters = self._rows, cupy.asarray(np.array([*family.parameters, 0], self._rows.x.dtype))
            kind = Kind(rows.x.dtype.name, self._outputs, rows.weights is None, rows.offset is not None, family.formula)
            self._ways[family] = _best_way(Rows(rows.x, self._labels, int(self._intercept), parameters, kind))
        return self._ways[family]


def _best_way(rows: Rows) -> General | one_pass.OnePass:
    x, kind = rows.x, rows.kind
    layout = one_pass.layout(rows) if len(x) >= ONE_PASS_ROWS else None
    if layout is None:
        return General(rows)
    key = cupy.cuda.Device().id, kind, layout
    if key not in _verdicts:
        _verdicts[key] = _passes_trial(rows._replace(x=x[:TRIAL_ROWS]), layout)
    return one_pass.OnePass(rows, layout) if _verdicts[key] else General(rows)


def _passes_trial(rows: Rows, layout: one_pass.Layout) -> bool:
    """Whether one pass gives the general way's answer on these rows, and in less time."""
    runs, inputs = max(1, TRIAL_LOGITS // rows.kind.outputs), rows.x.shape[1] + rows.intercept
    size = np.abs(to_host(rows.x[:256])).max() or 1.0
    weights = cupy.asarray(np.random.default_rng(0).normal(size=(runs, rows.kind.outputs * inputs)) / size / inputs)
    try:
        general, single = General(rows), one_pass.OnePass(rows, layout)
    except cupy.cuda.compiler.CompileException:  # an old NVRTC lacks the instructions
        return False
    for expected, found in zip(map(to_host, general(weights)), map(to_host, single(weights)), strict=True):
        if not np.abs(found - expected).max() <= AGREEMENT[rows.kind.precision] * np.abs(expected).max():
            return False
    return _seconds(single, weights) < _seconds(general, weights)


def _seconds(loss: Callable[[Array], tuple[Array, Array]], weights: Array) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        to_host(loss(weights)[0])
        times.append(time.perf_counter() - start)
    return min(times)
