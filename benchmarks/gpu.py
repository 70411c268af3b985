"""The GPU: its tests, then plain steps against JAX and compiled PyTorch, then whole calls against the CPU.

Everyone's table is on the card before the clock starts, and everyone's first call, which compiles, is left out.
"""

import functools
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import gpu_peers
from gradsweep.core import fit as core
from gradsweep.core.choice import Workload, choose
from gradsweep.core.device import CPU, GPU
from gradsweep.core.hyperparameters import Hyperparameters
from gradsweep.errors import InputError
from measure import CLASSES, ROOT, alone, best_of, objective_of, plain_steps, show, table

ROWS = int(os.environ.get("BENCHMARK_ROWS", "1000000"))  # a few hundred make a rehearsal
PRECISIONS = ("float64", "float32")
PEERS = {"JAX": ("jax", gpu_peers.jax_batched), "PyTorch": ("torch", gpu_peers.torch_compiled)}


class Case(NamedTuple):
    rows: int
    features: int
    loss: str
    runs: int
    precision: str

    @property
    def steps(self) -> int:
        """Least squares includes its one pass over the rows, so it takes as many steps as a real fit might."""
        return min(self.rows // 20, 1000 if self.loss == "linear" else 100 if self.outputs * self.runs <= 100 else 20)

    @property
    def outputs(self) -> int:
        return CLASSES[self.loss] if self.loss == "softmax" else 1


class Timing(NamedTuple):
    seconds: float  # a step
    costs: np.ndarray
    tables: float  # CuPy's peak memory, in units of the table


CASES = [
    *(
        Case(ROWS, 128, loss, runs, precision)
        for loss, runs in (("logistic", 64), ("logistic", 1024), ("softmax", 64), ("linear", 64))
        for precision in PRECISIONS
    ),
    # Shapes that nothing was tuned on. The last is too wide for one pass.
    Case(3 * ROWS, 21, "logistic", 100, "float64"),
    Case(ROWS * 2 // 5, 75, "softmax", 24, "float32"),
    Case(ROWS // 5, 500, "logistic", 64, "float64"),
]

_table = functools.lru_cache(1)(table)


def gradsweep(x: np.ndarray, y: np.ndarray, classes: int, rates: np.ndarray, steps: int) -> Callable[[], np.ndarray]:
    rows = GPU.table(x, x.dtype.name)
    if classes:
        return plain_steps(objective_of(rows, y, classes, device=GPU), rates, steps)
    settings = [Hyperparameters("gd", rate, 0.0, steps - 1, 0.0) for rate in rates]
    return lambda: np.array([each.costs[-1] for each in core.fit(objective_of(rows, y, 0, device=GPU), settings)])


def _time(implementation: Any) -> list[Timing]:
    import cupy

    pool, timings = cupy.get_default_memory_pool(), []
    for case in CASES:
        x, y = _table(case[:2], case.loss)
        x, rates = x.astype(case.precision), np.geomspace(0.1, 1, case.runs) / case.features
        pool.free_all_blocks()
        descent = implementation(x, y, CLASSES[case.loss], rates, case.steps)
        descent()
        seconds, costs = best_of(descent, 0.5)
        timings.append(Timing(seconds / case.steps, costs, pool.total_bytes() / x.nbytes))
        del descent
    return timings


def _card() -> dict[str, float]:
    """Operations a second in cuBLAS's product of large matrices, and bytes a second in copying one."""
    import cupy

    def seconds(action: Callable[[], Any]) -> float:
        return best_of(lambda: ([action().shape for _ in range(4)], cupy.cuda.Device().synchronize()), 0.3)[0] / 4

    size, found = min(8192, ROWS), {}
    for precision in reversed(PRECISIONS):
        a = GPU.put(np.random.default_rng(0).random((size, size), precision))
        found[precision] = 2 * size**3 / seconds(lambda a=a: a.dot(a))
    return found | {"bytes": 2 * a.nbytes / seconds(a.copy)}


def _steps() -> Iterator[list[Any]]:
    card, ours = alone(_card), alone(_time, gradsweep)
    theirs = [alone(_time, peer) if _has_gpu(library) else [] for library, peer in PEERS.values()]
    for i, (case, timing) in enumerate(zip(CASES, ours, strict=True)):
        rivals = [timings[i] for timings in theirs if timings]
        for rival in rivals:
            np.testing.assert_allclose(timing.costs, rival.costs, rtol=1e-9 if case.precision == "float64" else 1e-5)
        ratio = f"{min(rival.seconds for rival in rivals) / timing.seconds:.1f}x" if rivals else ""
        cells = case.rows * case.features
        limit = max(
            4 * cells * case.outputs * case.runs / card[case.precision],
            cells * np.dtype(case.precision).itemsize / card["bytes"],
        )
        share = "" if case.loss == "linear" else f"{limit / timing.seconds:.0%}"
        times = [1000 * timings[i].seconds if timings else "absent" for timings in (ours, *theirs)]
        yield [f"{case.rows:,} × {case.features}", *case[2:], *times, ratio, share, f"{timing.tables:.2f}"]
    rates = ", ".join(f"{rate / 1e12:.3g} T {name}/s" for name, rate in card.items())
    print(f"\nThe card's limits, as measured: {rates}.\n")


def _has_gpu(library: str) -> bool:
    return importlib.util.find_spec(library) is not None and alone(gpu_peers.sees_gpu, library)


def _fits(device: str, cache: str) -> list[float]:
    """Seconds for a process's first fit, of a small table, and then for each large job, from the host's arrays."""
    os.environ["CUPY_CACHE_DIR"] = cache
    x, y = _table((ROWS, 128), "logistic")
    l2 = np.geomspace(1e-3, 1, 64)
    jobs = [
        (ROWS // 25, [Hyperparameters("nesterov")]),
        (ROWS, [Hyperparameters("lbfgs", l2=l2[0])]),
        (ROWS, [Hyperparameters("lbfgs", l2=each) for each in l2]),
        (ROWS, [Hyperparameters("nesterov", l2=each) for each in l2]),
    ]

    def fit(rows: int, settings: list[Hyperparameters]) -> None:
        core.fit(objective_of(x[:rows], y[:rows], 2, device=choose(device, Workload())), settings)

    def seconds(job: tuple[int, list[Hyperparameters]]) -> float:
        start = time.perf_counter()
        fit(*job)
        return time.perf_counter() - start

    return [seconds(jobs[0]), *(min(seconds(job), seconds(job)) for job in jobs[1:])]


def _whole_fits() -> Iterator[list[Any]]:
    with tempfile.TemporaryDirectory() as cache:
        cold, gpu, cpu = (alone(_fits, device, cache) for device in (GPU.name, GPU.name, CPU.name))
    yield ["a process's first small fit, with no kernel on disk", cold[0], ""]
    names = "a process's first small fit", "one run of `lbfgs`", "64 values of `l2`, `lbfgs`", "the same, `nesterov`"
    yield from map(list, zip(names, gpu, cpu, strict=True))


def measure() -> None:
    try:
        alone(choose, "gpu", Workload())
    except InputError as error:
        print(f"Not measured: {error}")
        return
    workers = [f"--numprocesses={min(8, os.cpu_count() or 1)}"] if importlib.util.find_spec("xdist") else []
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-o", "addopts=", *workers, "tests/gpu"], cwd=ROOT, check=True
    )
    print()
    show(["table", "loss", "runs", "precision", "ms a step", *PEERS, "ratio", "of the card", "memory"], _steps())
    show([f"logistic, {ROWS:,} × 128, to the optimum", "seconds", "on the CPU"], _whole_fits())
