"""One step of each optimizer, for every run at once. None of them waits for the device."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gradsweep.core.device import Array, dot

BETA = 0.9
BETA_SQUARES = 0.999
EPSILON = 1e-8
LBFGS_PAIRS = 10


class Point(NamedTuple):
    weights: Array  # (runs, parameters)
    cost: Array  # (runs,), with the penalty
    gradient: Array  # (runs, parameters)


class Landscape(NamedTuple):
    """What an optimizer may ask of the runs that are still going."""

    visit: Callable[[Array], Point]
    rate: Array  # (runs, parameters)
    precondition: Callable[[Array], Array]  # applies the inverse of a bound on the Hessian
    noise: float  # the relative rounding error of a cost


Memory = tuple[Array, ...]  # an optimizer's own state: empty at first, with runs on each array's first axis
Optimizer = Callable[[Point, Memory, Landscape], tuple[Point, Memory]]


def gd(at: Point, memory: Memory, on: Landscape) -> tuple[Point, Memory]:
    """w ← w − α∇J."""
    return on.visit(at.weights - on.rate * at.gradient), ()


def momentum(at: Point, memory: Memory, on: Landscape) -> tuple[Point, Memory]:
    """Heavy ball: v ← βv + ∇J, then w ← w − αv."""
    velocity = BETA * memory[0] + at.gradient if memory else at.gradient
    return on.visit(at.weights - on.rate * velocity), (velocity,)


def nesterov(at: Point, memory: Memory, on: Landscape) -> tuple[Point, Memory]:
    """u' ← w − α∇J, then w ← u' + k/(k+3)·(u' − u). k counts the steps since a move went uphill."""
    previous, streak = memory or (at.weights, np.full_like(at.cost, -1))
    plain = at.weights - on.rate * at.gradient
    move = plain - previous
    streak = (streak + 1) * (dot(at.gradient, move) <= 0)
    return on.visit(plain + (streak / (streak + 3))[:, None] * move), (plain, streak)


def adam(at: Point, memory: Memory, on: Landscape) -> tuple[Point, Memory]:
    """m and v are running means of ∇J and ∇J², corrected for their start at 0: w ← w − α·m/(√v + ε)."""
    mean, square, step = memory or (0, 0, np.zeros_like(at.cost[:, None]))
    step = step + 1
    mean = BETA * mean + (1 - BETA) * at.gradient
    square = BETA_SQUARES * square + (1 - BETA_SQUARES) * at.gradient**2
    direction = mean / (1 - BETA**step) / (np.sqrt(square / (1 - BETA_SQUARES**step)) + EPSILON)
    return on.visit(at.weights - on.rate * direction), (mean, square, step)


def lbfgs(at: Point, memory: Memory, on: Landscape) -> tuple[Point, Memory]:
    """w ← w − H∇J, where H estimates the inverse Hessian from recent moves s and gradient changes y.

    A move that doesn't lower the cost is not taken, and the next step tries a quarter of it.
    """
    move, scale, *history = memory or (-on.precondition(at.gradient), np.ones_like(at.cost))
    trial = on.visit(at.weights + move)
    taken = trial.cost <= at.cost * (1 + on.noise) + 1e-4 * dot(at.gradient, move)
    change = trial.gradient - at.gradient
    bend = dot(move, change)
    useful = taken & (bend > 0)
    history = [*history, move, np.where(useful[:, None], change, 0), np.where(useful, 1 / bend, 0)]
    history = history[-3 * LBFGS_PAIRS :]
    scale = np.where(useful, bend / dot(change, on.precondition(change)), scale)
    at = Point(
        np.where(taken[:, None], trial.weights, at.weights),
        np.where(taken, trial.cost, at.cost),
        np.where(taken[:, None], trial.gradient, at.gradient),
    )

    pairs = list(zip(history[::3], history[1::3], history[2::3], strict=True))
    direction, amounts = -at.gradient, []
    for s, y, rho in reversed(pairs):
        amounts.append(rho * dot(s, direction))
        direction = direction - amounts[-1][:, None] * y
    direction = scale[:, None] * on.precondition(direction)
    for s, y, rho in pairs:
        direction = direction + (amounts.pop() - rho * dot(y, direction))[:, None] * s
    return at, (np.where(taken[:, None], direction, move / 4), scale, *history)


def lbfgs_gap(at: Point, memory: Memory) -> Array:
    """What is left to gain, generously: a hundred times what the next move promises."""
    return -100 * dot(at.gradient, memory[0]) if memory else np.full_like(at.cost, np.inf)


OPTIMIZERS: dict[str, Optimizer] = {each.__name__: each for each in (gd, momentum, nesterov, adam, lbfgs)}

# Least squares with curvature L is stable below this rate, times 1/L.
STABLE_RATES = {"gd": 2.0, "momentum": 2 * (1 + BETA), "nesterov": 4 / 3}
