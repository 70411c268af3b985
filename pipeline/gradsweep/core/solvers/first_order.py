"""Gradient descent and its kin, for every run at once. With an l1 penalty, each step is followed by shrinking."""

from typing import NamedTuple

import numpy as np

from gradsweep.core.device import Array, fused
from gradsweep.core.landscape import Landscape, Point
from gradsweep.core.objective import Objective
from gradsweep.core.penalties import Penalty
from gradsweep.core.solvers.rated import Rated

BETA = 0.9
BETA_SQUARES = 0.999
EPSILON = 1e-8


class GradientDescent(Rated):
    name = "gd"
    stability = 2.0

    def start(self, at: Point, on: Landscape) -> tuple[()]:
        return ()

    @staticmethod
    @fused
    def update(at: Point, state: tuple[()], rate: Array, penalty: Penalty) -> tuple[Array, tuple[()]]:
        """w ← w − α∇J."""
        return penalty.step(at.weights, at.gradient, rate)[0], ()


class Momentum(Rated):
    name = "momentum"
    stability = 2 * (1 + BETA)

    def start(self, at: Point, on: Landscape) -> Array:
        return np.zeros_like(at.weights)

    @staticmethod
    @fused
    def update(at: Point, velocity: Array, rate: Array, penalty: Penalty) -> tuple[Array, Array]:
        """Heavy ball: v ← βv + ∇J, then w ← w − αv."""
        return penalty.step(at.weights, BETA * velocity + at.gradient, rate)


class Streak(NamedTuple):
    previous: Array  # u
    length: Array  # k


class Nesterov(Rated):
    name = "nesterov"
    faster = "fastest"
    stability = 4 / 3

    def start(self, at: Point, on: Landscape) -> Streak:
        return Streak(at.weights, np.full_like(at.cost, -1))

    @staticmethod
    @fused
    def update(at: Point, streak: Streak, rate: Array, penalty: Penalty) -> tuple[Array, Streak]:
        """u' ← w − α∇J, then w ← u' + k/(k+3)·(u' − u). k counts the steps since a move went uphill."""
        plain, uphill = penalty.step(at.weights, at.gradient, rate)
        move = plain - streak.previous
        length = (streak.length + 1) * (np.vecdot(uphill, move) <= 0)
        return plain + (length / (length + 3))[:, None] * move, Streak(plain, length)


class Averages(NamedTuple):
    mean: Array  # m
    square: Array  # v
    steps: Array


class Adam(Rated):
    name = "adam"

    def automatic_rate(self, objective: Objective, curvature: np.ndarray) -> np.ndarray:
        """Its steps are in the weights' units, not the gradient's, so they follow the size of z."""
        family = objective.family
        if family.link == "log":
            return np.full(len(curvature), 0.05 / objective.parameters**0.5)
        reach = 1.0 if family.has_classes else (objective.typical_curvature * objective.mean_square) ** 0.5
        return 0.05 * reach / curvature**0.5

    def start(self, at: Point, on: Landscape) -> Averages:
        return Averages(np.zeros_like(at.weights), np.zeros_like(at.weights), np.zeros_like(at.cost))

    @staticmethod
    @fused
    def update(at: Point, averages: Averages, rate: Array, penalty: Penalty) -> tuple[Array, Averages]:
        """m and v are running means of ∇J and ∇J², corrected for their start at 0: w ← w − α·m/(√v + ε)."""
        steps = averages.steps + 1
        mean = BETA * averages.mean + (1 - BETA) * at.gradient
        square = BETA_SQUARES * averages.square + (1 - BETA_SQUARES) * np.square(at.gradient)
        size = np.sqrt(square / (1 - BETA_SQUARES ** steps[:, None])) + EPSILON
        weights, _ = penalty.step(at.weights, mean / (1 - BETA ** steps[:, None]), rate / size)
        return weights, Averages(mean, square, steps)
