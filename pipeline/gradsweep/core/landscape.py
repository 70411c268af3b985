"""What a solver sees of the runs that are still going."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from gradsweep.core.batch import Batch
from gradsweep.core.device import Array, fused
from gradsweep.core.objective import Objective
from gradsweep.core.penalties import Penalty


class Point(NamedTuple):
    weights: Array  # (runs, parameters)
    cost: Array  # (runs,), with the penalty
    gradient: Array  # (runs, parameters), of all but the l1 term


class Landscape:
    def __init__(self, objective: Objective, batch: Batch, optimum: np.ndarray | None) -> None:
        self.objective, self.batch, device = objective, batch, objective.device
        self.penalty = Penalty.of(batch.l1, batch.l2, objective.is_penalised, device)
        self.optimum = None if optimum is None else device.put(optimum)
        self._has_penalty = any(strength is not None for strength in self.penalty)

    def visit(self, weights: Array) -> Point:
        at = Point(weights, *self.objective.loss(weights))
        return _penalised(at, self.penalty) if self._has_penalty else at

    @cached_property
    def rate(self) -> Array:
        """(runs, parameters)."""
        return self.objective.device.put(np.repeat(self.batch.rate[:, None], self.objective.parameters, axis=1))

    def precondition(self, gradient: Array) -> Array:
        """Apply the inverse of the typical Hessian."""
        basis, gain = self._inverse
        return (gradient.reshape(-1, self.objective.inputs).dot(basis.T) * gain).dot(basis).reshape(gradient.shape)

    @cached_property
    def _inverse(self) -> tuple[Array, Array]:
        objective, put = self.objective, self.objective.device.put
        bases, gains = zip(*objective.factor.inverses(objective.typical_curvature, self.batch.l2), strict=True)
        return put(np.vstack(bases)), put(np.repeat(np.hstack(gains), objective.outputs, axis=0))


@fused
def _penalised(at: Point, penalty: Penalty) -> Point:
    return Point(at.weights, *penalty.added(*at))
