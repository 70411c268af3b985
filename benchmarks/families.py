"""The lasso, the log links and quantiles, from arrays to weights, against the fastest peer that reaches the same cost.

Each solver gets its loosest tolerance that ends within the gap. A peer is dropped once it is slower than
another, or takes many times as long as gradsweep; the ratio is then only a lower bound.
"""

import multiprocessing
import statistics
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import family_peers as peers
import gradsweep
from gradsweep.core.automatic import largest_l1
from gradsweep.core.fit import fit
from gradsweep.core.hyperparameters import Hyperparameters
from gradsweep.core.solvers.fastest import optimum
from measure import best_of, objective_of, real_tables, show, table

GAP = 1e-7  # of the intercept-only model's cost
QUANTILE_GAP = 1e-4  # of the lowest cost
QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)


class Work(NamedTuple):
    """One entry of l1, l2 and the quantiles for each fit."""

    x: np.ndarray
    y: np.ndarray
    loss: str
    l1: np.ndarray
    l2: np.ndarray
    quantiles: tuple[float, ...] = ()

    def objectives(self) -> Iterator[tuple[Any, slice]]:
        for i, quantile in enumerate(self.quantiles or [None]):
            yield objective_of(self.x, self.y, self.loss, quantile=quantile), slice(i, i + 1 if quantile else None)

    def costs(self, weights: np.ndarray) -> np.ndarray:
        return np.concatenate([each.cost(weights[at], self.l1[at], self.l2[at]) for each, at in self.objectives()])

    def lowest(self) -> np.ndarray:
        return np.concatenate([optimum(each, self.l1[at], self.l2[at])[1] for each, at in self.objectives()])


def batch(work: Work, tolerance: float) -> np.ndarray:
    runs = [
        Hyperparameters("fastest", l1=l1, l2=l2, tolerance=tolerance) for l1, l2 in zip(work.l1, work.l2, strict=True)
    ]
    return np.array([each.weights[0] for each in fit(objective_of(work.x, work.y, work.loss), runs)])


def estimator(work: Work, tolerance: float) -> np.ndarray:
    models = [
        gradsweep.GradientDescentRegressor(model=work.loss, quantile=q, tolerance=tolerance)
        for q in work.quantiles or [0.5]
    ]
    return np.array([peers.weights_of(model.fit(work.x, work.y)) for model in models])


def adelie(work: Work, tolerance: float) -> tuple[float, np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        file, script = Path(folder, "arrays.npz"), Path(__file__).with_name("adelie_path.py")
        np.savez(file, x=work.x, y=work.y, l1=work.l1)
        subprocess.run(["uv", "run", "--quiet", "--script", script, file, work.loss, str(tolerance / 1000)], check=True)
        with np.load(file) as arrays:
            return float(arrays["seconds"]), arrays["weights"]


def _tries(solve: Callable[..., Any], work: Work, lowest: np.ndarray, allowed: np.ndarray, line: Any) -> None:
    """Send the seconds of each tolerance in turn, and whether it arrived."""
    warnings.simplefilter("ignore")
    solve(work._replace(x=work.x[:500, :3].copy(), y=work.y[:500], l1=work.l1[:5], l2=work.l2[:5]), 1e-2)
    line.send("warmed up")
    for tolerance in 10.0 ** -np.arange(1 if work.quantiles else 3, 12):
        seconds, weights = (
            solve(work, tolerance) if solve is adelie else best_of(lambda t=tolerance: solve(work, t), 0.3)
        )
        line.send((seconds, len(weights) == len(lowest) and bool((work.costs(weights) - lowest <= allowed).all())))


def _seconds(solve: Callable[..., Any], work: Work, lowest: np.ndarray, allowed: np.ndarray, limit: float) -> float:
    """In a process of its own. It is infinite where that would be above the limit."""
    context = multiprocessing.get_context("spawn")
    answers, line = context.Pipe(duplex=False)
    process = context.Process(target=_tries, args=(solve, work, lowest, allowed, line))
    process.start()
    line.close()
    try:
        answers.recv()
        while answers.poll(2 * limit + 4 if solve is adelie else limit + 2):  # which tries one thread and two
            seconds, has_arrived = answers.recv()
            if has_arrived or seconds > limit:
                return seconds if has_arrived else np.inf
    except EOFError:  # no tolerance arrives
        pass
    finally:
        process.kill()
    return np.inf


def _compare(
    ours: Any, rivals: list[Any], losses: list[str], describe: Callable[..., Work], patience: int = 10
) -> None:
    """A peer may take `patience` times the seconds that gradsweep takes."""
    ratios: dict[str, list[float]] = {loss: [] for loss in losses}

    def row(shape: str, loss: str) -> list[Any]:
        work = describe(*table(shape, loss), loss)
        lowest = work.lowest()
        allowed = QUANTILE_GAP * lowest if work.quantiles else GAP * next(work.objectives())[0].baseline
        seconds = _seconds(ours, work, lowest, allowed, 600)
        best, name = patience * seconds, ""
        for rival in rivals:
            if (found := _seconds(rival, work, lowest, allowed, best)) < best:
                best, name = found, rival.__name__
        ratios[loss].append(best / seconds)
        found_peer = [name, best, f"{best / seconds:.1f}x"] if name else ["none in time", "", f"over {patience}x"]
        return [shape, loss, seconds, *found_peer]

    cases = [(shape, loss) for loss in losses for shape in ["tall", "medium", "wide", *real_tables()[:1]]]
    show(["table", "loss", "seconds", "peer", "its seconds", "ratio"], (row(*case) for case in cases))
    print(
        "\nGeometric mean, at least: "
        + ", ".join(f"{loss} {statistics.geometric_mean(each):.1f}x" for loss, each in ratios.items())
    )


def lasso() -> None:
    def describe(x: np.ndarray, y: np.ndarray, loss: str) -> Work:
        return Work(x, y, loss, largest_l1(objective_of(x, y, loss)) * np.geomspace(1, 1e-3, 64), np.zeros(64))

    rivals = [adelie, peers.sklearn_lasso, peers.glum, peers.skglm]
    _compare(batch, rivals, ["logistic"], describe)
    _compare(batch, rivals, ["linear"], describe, patience=100)


def ridge() -> None:
    def describe(x: np.ndarray, y: np.ndarray, loss: str) -> Work:
        return Work(x, y, loss, np.zeros(64), np.geomspace(1, 1e-5, 64))

    _compare(batch, [peers.glum, peers.sklearn_newton, peers.sklearn_lbfgs], ["poisson", "gamma"], describe)


def one_poisson_fit() -> None:
    def describe(x: np.ndarray, y: np.ndarray, loss: str) -> Work:
        return Work(x, y, loss, np.zeros(1), np.zeros(1))

    _compare(estimator, [peers.sklearn_lbfgs, peers.sklearn_newton, peers.glum], ["poisson"], describe)


def quantiles() -> None:
    def describe(x: np.ndarray, y: np.ndarray, loss: str) -> Work:
        return Work(x, y, loss, np.zeros(5), np.zeros(5), QUANTILES)

    _compare(estimator, [peers.statsmodels_quantiles, peers.sklearn_quantiles], ["quantile"], describe)
