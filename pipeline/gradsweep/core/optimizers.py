"""One step of each optimizer, for every run at once. None of them waits for the device."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gradsweep.core.device import Array, fused, is_on_gpu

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


def _with_rate(update: Callable[[Point, Memory, Array], tuple[Array, Memory]]) -> Optimizer:
    """The optimizer that moves to the weights that `update` gives."""
    update = fused(update)

    @functools.wraps(update)
    def step(at: Point, memory: Memory, on: Landscape) -> tuple[Point, Memory]:
        weights, memory = update(at, memory, on.rate)
        return on.visit(weights), memory

    return step


@_with_rate
def gd(at: Point, memory: Memory, rate: Array) -> tuple[Array, Memory]:
    """w ← w − α∇J."""
    return at.weights - rate * at.gradient, ()


@_with_rate
def momentum(at: Point, memory: Memory, rate: Array) -> tuple[Array, Memory]:
    """Heavy ball: v ← βv + ∇J, then w ← w − αv."""
    velocity = BETA * memory[0] + at.gradient if memory else at.gradient
    return at.weights - rate * velocity, (velocity,)


@_with_rate
def nesterov(at: Point, memory: Memory, rate: Array) -> tuple[Array, Memory]:
    """u' ← w − α∇J, then w ← u' + k/(k+3)·(u' − u). k counts the steps since a move went uphill."""
    previous, streak = memory or (at.weights, np.full_like(at.cost, -1))
    plain = at.weights - rate * at.gradient
    move = plain - previous
    streak = (streak + 1) * (np.vecdot(at.gradient, move) <= 0)
    return plain + (streak / (streak + 3))[:, None] * move, (plain, streak)


@_with_rate
def adam(at: Point, memory: Memory, rate: Array) -> tuple[Array, Memory]:
    """m and v are running means of ∇J and ∇J², corrected for their start at 0: w ← w − α·m/(√v + ε)."""
    mean, square, step = memory or (0, 0, np.full_like(at.cost, 0))
    step = step + 1
    mean = BETA * mean + (1 - BETA) * at.gradient
    square = BETA_SQUARES * square + (1 - BETA_SQUARES) * np.square(at.gradient)
    direction = mean / (1 - BETA ** step[:, None]) / (np.sqrt(square / (1 - BETA_SQUARES ** step[:, None])) + EPSILON)
    return at.weights - rate * direction, (mean, square, step)


class _Pair(NamedTuple):
    """One step that L-BFGS remembers. With a ρ of 0 it has no effect."""

    s: Array  # the move
    y: Array  # the change in the gradient
    rho: Array  # 1 / s·y


def lbfgs(at: Point, memory: Memory, on: Landscape) -> tuple[Point, Memory]:
    """w ← w − H∇J, where H estimates the inverse Hessian from recent moves s and gradient changes y.

    A move that doesn't lower the cost is not taken, and the next step tries a quarter of it.
    """
    move, scale, *history = memory or _first_memory(at, on)
    trial = on.visit(at.weights + move)
    change = trial.gradient - at.gradient
    at, taken, scale, newest = _judge(at, trial, move, change, on.precondition(change), scale, on.noise)
    history = [*history, *newest][-3 * LBFGS_PAIRS :]
    pairs = tuple(map(_Pair, history[::3], history[1::3], history[2::3]))
    direction, amounts = _newest_to_oldest(at.gradient, pairs)
    move = _oldest_to_newest(on.precondition(direction), scale, pairs, amounts, taken, move)
    return at, (move, scale, *history)


def _first_memory(at: Point, on: Landscape) -> Memory:
    """A GPU starts with a full history of blank pairs, or each length would need kernels of its own."""
    history: Memory = ()
    if is_on_gpu(at.weights):
        history = _Pair(np.zeros_like(at.weights), np.zeros_like(at.weights), np.zeros_like(at.cost)) * LBFGS_PAIRS
    return -on.precondition(at.gradient), np.ones_like(at.cost), *history


@fused
def _judge(
    at: Point, trial: Point, move: Array, change: Array, preconditioned: Array, scale: Array, noise: float
) -> tuple[Point, Array, Array, _Pair]:
    """The point to go on from, whether it is the trial, the preconditioner's scale, and the pair to remember."""
    taken = trial.cost <= at.cost * (1 + noise) + 1e-4 * np.vecdot(at.gradient, move)
    bend = np.vecdot(move, change)
    useful = taken & (bend > 0)
    at = Point(
        np.where(taken[:, None], trial.weights, at.weights),
        np.where(taken, trial.cost, at.cost),
        np.where(taken[:, None], trial.gradient, at.gradient),
    )
    scale = np.where(useful, bend / np.vecdot(change, preconditioned), scale)
    return at, taken, scale, _Pair(move, np.where(useful[:, None], change, 0), np.where(useful, 1 / bend, 0))


@fused
def _newest_to_oldest(gradient: Array, pairs: tuple[_Pair, ...]) -> tuple[Array, tuple[Array, ...]]:
    """The first loop of the two-loop recursion."""
    direction, amounts = -gradient, []
    for s, y, rho in reversed(pairs):
        amounts.append(rho * np.vecdot(s, direction))
        direction = direction - amounts[-1][:, None] * y
    return direction, tuple(reversed(amounts))


@fused
def _oldest_to_newest(
    direction: Array, scale: Array, pairs: tuple[_Pair, ...], amounts: tuple[Array, ...], taken: Array, last: Array
) -> Array:
    """The second loop, which gives the next move."""
    direction = scale[:, None] * direction
    for (s, y, rho), amount in zip(pairs, amounts, strict=True):
        direction = direction + (amount - rho * np.vecdot(y, direction))[:, None] * s
    return np.where(taken[:, None], direction, last / 4)


@fused
def lbfgs_gap(at: Point, memory: Memory) -> Array:
    """What is left to gain, generously: a hundred times what the next move promises."""
    return -100 * np.vecdot(at.gradient, memory[0]) if memory else np.full_like(at.cost, np.inf)


OPTIMIZERS: dict[str, Optimizer] = {each.__name__: each for each in (gd, momentum, nesterov, adam, lbfgs)}

# Least squares with curvature L is stable below this rate, times 1/L.
STABLE_RATES = {"gd": 2.0, "momentum": 2 * (1 + BETA), "nesterov": 4 / 3}
