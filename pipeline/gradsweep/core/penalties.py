"""The elastic net, l1·‖w‖₁ + ½·l2·‖w‖², with strengths for each run and each parameter."""

from typing import NamedTuple

import numpy as np

from gradsweep.core.device import Array, Device


class Penalty(NamedTuple):
    """Each strength is (runs, parameters), or None if it is 0 throughout. The methods can be part of a fused formula.

    The l2 term is smooth, so it goes into the gradient. The l1 term doesn't: a step treats it by shrinking.
    """

    l1: Array
    l2: Array

    @classmethod
    def of(cls, l1: np.ndarray, l2: np.ndarray, is_penalised: np.ndarray, device: Device) -> "Penalty":
        return cls(*(device.put(np.outer(each, is_penalised)) if each.any() else None for each in (l1, l2)))

    def added(self, weights: Array, cost: Array, gradient: Array) -> tuple[Array, Array]:
        if self.l2 is not None:
            pull = self.l2 * weights
            cost, gradient = cost + 0.5 * np.vecdot(pull, weights), gradient + pull
        if self.l1 is not None:
            cost = cost + np.vecdot(self.l1, np.abs(weights))
        return cost, gradient

    def step(self, weights: Array, direction: Array, rate: Array) -> tuple[Array, Array]:
        """w − α·direction, with each weight then moved α·l1 towards 0 but not past it; and the direction of both."""
        plain = weights - rate * direction
        if self.l1 is None:
            return plain, direction
        shrinkage = np.minimum(np.maximum(plain, -rate * self.l1), rate * self.l1)
        return plain - shrinkage, direction + shrinkage / rate

    def rise(self, gradient: Array, weights: Array, move: Array) -> Array:
        """The change in cost from a move: to first order in the smooth part, and exactly in the l1 term."""
        smooth = np.vecdot(gradient, move)
        return smooth if self.l1 is None else smooth + np.vecdot(self.l1, np.abs(weights + move) - np.abs(weights))
