"""Clocks, peak memory, tables of data and tables of results."""

import multiprocessing
import os
import platform
import re
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from gradsweep.core.batch import Batch
from gradsweep.core.design.dataset import Dataset
from gradsweep.core.design.dense import Dense
from gradsweep.core.device import CPU, Device
from gradsweep.core.families import family_named
from gradsweep.core.loop import descend
from gradsweep.core.objective import Objective
from gradsweep.core.solvers.first_order import GradientDescent

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
SHAPES = {"tall": (1_000_000, 20), "medium": (100_000, 32), "wide": (10_000, 1000), "tiny": (30, 4)}
UNTUNED = {"250,000 x 7": (250_000, 7), "40,000 x 150": (40_000, 150), "3,000 x 55": (3000, 55)}
REAL = {"adult": ("adult.data", None), "diamonds": ("diamonds.csv", "price")}
ADULT_HOURS = 12  # the column that is adult's target for counts, amounts and quantiles
CLASSES = {"linear": 0, "logistic": 2, "softmax": 10}


def hardware() -> str:
    from threadpoolctl import threadpool_info

    info = Path("/proc/cpuinfo")
    name = re.findall(r"model name\s*: (.*)", info.read_text(encoding="utf-8")) if info.exists() else []
    blas = ", ".join(f"{each['internal_api']} {each.get('architecture', '')}" for each in threadpool_info())
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return f"{[*name, platform.processor()][0]}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}, {blas}"


def real_tables() -> list[str]:
    return list(REAL) if SHARED.is_dir() else []


def table(shape: str | tuple[int, int], loss: str) -> tuple[np.ndarray, np.ndarray]:
    """Standardised features and a target. Synthetic features are correlated, as real ones are."""
    if shape in REAL:
        part = real_rows(str(shape), loss)
        x, score = np.ascontiguousarray(part.x), part.y
    else:
        rows, features = (SHAPES | UNTUNED).get(shape, shape)
        random = np.random.default_rng(0)
        x = 0.8 * random.normal(size=(rows, features)) + 0.6 * random.normal(size=(rows, 1))
        score = x @ random.normal(size=features) * 2 / features**0.5 + random.logistic(size=rows)
    if loss not in CLASSES:
        if shape in REAL or loss == "quantile":
            return x, score
        mean = np.exp(1 + (score - score.mean()) / score.std() / 2)
        return x, random.poisson(mean) * 1.0 if loss == "poisson" else random.gamma(2, mean / 2)
    if loss == "linear":
        return x, (score - score.mean()) / score.std()
    if len(np.unique(score)) == 2:
        return x, score.astype(int)
    return x, np.argsort(np.argsort(score)) * CLASSES[loss] // len(score)  # equal classes


def real_rows(name: str, loss: str) -> Dataset:
    from gradsweep.settings import DEFAULTS, update
    from gradsweep.sweep.plan import plan
    from gradsweep.workspace.project import Project

    file, target = REAL[name]
    target = ADULT_HOURS if name == "adult" and loss not in CLASSES else target
    chosen = {"data.path": str(SHARED / "data/real" / file), "data.target": target}
    (group,) = plan([update(DEFAULTS, chosen | {"split.test_size": 0, "split.validation_size": 0})], Project(ROOT))
    return group.prepared().parts["train"].sample


def objective_of(x: Any, y: np.ndarray, loss: str | int, device: Device = CPU, **settings: Any) -> Objective:
    """In x's precision. `loss` is a model's name, or the number of classes with 0 for least squares."""
    model, classes = (loss, 2) if isinstance(loss, str) else ("logistic" if loss else "linear", loss)
    rows = Dataset(Dense(x), y).on(device, x.dtype.name)
    return Objective(rows, family_named(model).of(settings, classes), precision=x.dtype.name)


def plain_steps(objective: Objective, rates: np.ndarray, steps: int) -> Callable[[], np.ndarray]:
    """A function that makes `steps` passes from zeros, as the peers do, and gives each rate's last cost."""
    zeros, each = np.zeros((len(rates), objective.parameters)), np.ones(len(rates), int)
    batch = Batch(zeros, rates, 0.0 * each, 0.0 * each, (steps - 1) * each, 0.0 * each)
    return lambda: np.array([trace.costs[-1] for trace in descend(objective, GradientDescent(), batch)])


def best_of(action: Callable[[], Any], seconds: float = 1.0) -> tuple[float, Any]:
    """The shortest time of as many calls as fit in `seconds`, at least one, and the result."""
    times: list[float] = []
    while sum(times) < seconds and len(times) < 50:
        start = time.perf_counter()
        result = action()
        times.append(time.perf_counter() - start)
    return min(times), result


class Peak:
    """The most memory that the process takes above what it had on entry, in MB, sampled every 10 ms."""

    def __enter__(self) -> "Peak":
        import psutil  # which the GPU's section does without

        process, self._done, self.mb = psutil.Process(), threading.Event(), 0.0
        start = process.memory_info().rss

        def watch() -> None:
            while not self._done.wait(0.01):
                self.mb = max(self.mb, (process.memory_info().rss - start) / 1e6)

        threading.Thread(target=watch, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._done.set()


def alone(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a process of its own, so that no library's idle threads or freed memory affect another's figures."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def show(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    print(f"| {' | '.join(header)} |\n|{' --- |' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)


def _cell(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
