"""A fixed number of plain steps: the core against NumPy, JAX and PyTorch.

Times are for the steps alone. A peer's compilation is left out, and so is gradsweep's laying out of the rows,
except for least squares, where the factorisation is most of the work.
"""

import itertools
import statistics
from typing import Any, NamedTuple

import numpy as np

import peers
from gradsweep.core import fit as core
from gradsweep.core.hyperparameters import Hyperparameters
from measure import CLASSES, SHAPES, UNTUNED, Peak, alone, best_of, objective_of, plain_steps, real_tables, show, table

FLOPS = 1e10  # that a case's steps should add up to, within 2 to 200 steps
# A peer holds every logit, so past this many it must take a batch in equal pieces.
# One piece is timed, and counted as many times as there are pieces.
LOGITS = 2**26
PRECISIONS = ("float64", "float32")


class Case(NamedTuple):
    shape: Any
    loss: str
    runs: int
    precision: str = "float64"
    steps: int = 0


class Timing(NamedTuple):
    seconds: float  # a step
    costs: np.ndarray
    peak: float
    steps: int
    flops: float  # a step
    table_bytes: int


def gradsweep(x: np.ndarray, y: np.ndarray, classes: int, rates: np.ndarray, steps: int) -> Any:
    if not classes:
        settings = [Hyperparameters("gd", rate, 0.0, 1000, 0.0) for rate in rates]
        return lambda: np.array([each.costs[steps - 1] for each in core.fit(objective_of(x, y, 0), settings)])
    objective = objective_of(x, y, classes)
    objective.loss(np.zeros((1, objective.parameters)))  # loads the compiled kernel
    return plain_steps(objective, rates, steps)


def _time(implementation: Any, case: Case) -> Timing:
    x, y = table(case.shape, case.loss)
    x, classes = x.astype(case.precision), CLASSES[case.loss]
    flops = 4.0 * x.size * case.runs * (classes if classes > 2 else 1)
    steps = case.steps or int(np.clip(FLOPS / max(flops, 12 * x.size), 2, 200))
    rates = np.geomspace(0.1, 1, case.runs) / x.shape[1]
    if implementation in (peers.jax_vmap, peers.torch_batched):
        while len(rates) > 8 and len(rates) * len(y) * max(1, classes - 1) > LOGITS:
            rates = rates[len(rates) // 2 :]
    with Peak() as peak:
        descent = implementation(x, y, classes, rates, steps)
        seconds, costs = best_of(descent)
    taken = 1000 if implementation is gradsweep and not classes else steps
    return Timing(seconds / taken * case.runs / len(rates), costs, peak.mb, steps, flops, x.nbytes)


def compare(case: Case, rivals: list[Any]) -> tuple[Timing, list[Timing], float]:
    """Everyone's timing, and the ratio to the fastest rival. They must reach the same costs."""
    ours = alone(_time, gradsweep, case)
    theirs = [alone(_time, rival, case) for rival in rivals]
    for timing in theirs:
        np.testing.assert_allclose(
            ours.costs[-len(timing.costs) :], timing.costs, rtol=1e-9 if case.precision == "float64" else 5e-3
        )
    return ours, theirs, min(timing.seconds for timing in theirs) / ours.seconds


def _rows(cases: list[Case], rivals: list[Any], extra: Any = lambda case, ours, ratio: []) -> Any:
    for case in cases:
        ours, theirs, ratio = compare(case, rivals)
        times = [1000 * each.seconds for each in (ours, *theirs)]
        peaks = " / ".join(f"{each.peak:,.0f}" for each in (ours, *theirs))
        cost = f"{ours.costs[-1]:.5f} at {ours.steps - 1}"
        yield [*case[:4], *times, f"{ratio:,.1f}x", cost, peaks, *extra(case, ours, ratio)]


def _header(*rivals: str) -> list[str]:
    return [
        "table",
        "loss",
        "runs",
        "precision",
        "ms a step",
        *rivals,
        "ratio",
        "cost, at step",
        "peak MB, in that order",
    ]


def against_a_loop() -> None:
    batch = [Case("medium", "logistic", 64, steps=10), Case("medium", "linear", 64, steps=1000)]
    single = [Case(*each) for each in itertools.product(("tall", "medium"), ("logistic", "softmax"), [1], PRECISIONS)]
    show(
        _header("NumPy"),
        _rows([*batch, *single, Case("tall", "linear", 1), Case("medium", "linear", 1)], [peers.numpy_loop]),
    )


def _machine() -> dict[str, float]:
    """Operations a second in a large matrix product, and bytes a second in reading a large matrix."""
    found = {}
    for precision in PRECISIONS:
        a = np.ones((2048, 2048), precision)
        found[precision] = 2 * 2048**3 / best_of(lambda a=a: a @ a.copy())[0]
    large = np.ones((2**16, 1024))
    return found | {"bytes": large.nbytes / best_of(lambda: large @ large[0])[0]}


def batches() -> None:
    machine, ratios, shares = alone(_machine), [], []
    print(", ".join(f"{rate / 1e9:.0f} G {name}/s" for name, rate in machine.items()) + " measured.\n")

    def share(case: Case, ours: Timing, ratio: float) -> list[str]:
        ratios.extend([ratio] * (case.shape not in ("wide", "tiny")))
        used = max(ours.flops / machine[case.precision], ours.table_bytes / machine["bytes"]) / ours.seconds
        shares.extend([used] * (case.shape in ("tall", "medium")))
        return [f"{used:.0%}"]

    grid = itertools.product([*SHAPES, *real_tables()], ("logistic", "softmax"), (16, 64, 1024), PRECISIONS)
    cases = [Case(*each) for each in grid if each[:2] != ("adult", "softmax")]
    show([*_header("JAX", "PyTorch"), "of the machine"], _rows(cases, [peers.jax_vmap, peers.torch_batched], share))
    print(
        f"\nGeometric mean of the ratio, on the tall, medium and real tables: {statistics.geometric_mean(ratios):.1f}x."
    )
    print(f"Of the machine, tall and medium: {min(shares):.0%} at least, median {statistics.median(shares):.0%}.")


def untuned() -> None:
    cases = [Case(shape, loss, 32) for shape in UNTUNED for loss in ("logistic", "softmax")]
    show(_header("JAX", "PyTorch"), _rows(cases, [peers.jax_vmap, peers.torch_batched]))


def least_squares() -> None:
    """gradsweep takes 1,000 steps, factorisation included. The peers take fewer, each the same work as the last."""
    cases = [Case(shape, "linear", 64, precision) for shape in [*SHAPES, *real_tables()] for precision in PRECISIONS]
    show(_header("JAX", "PyTorch"), _rows(cases, [peers.jax_vmap, peers.torch_batched]))
