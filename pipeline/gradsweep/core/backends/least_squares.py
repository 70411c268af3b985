"""Least squares from the triangle of [1 x y]. The cost is a sum of squares, so nothing cancels near a good fit."""

import numpy as np

from gradsweep.core.design.factor import Factor
from gradsweep.core.device import Array, Device, fused


class LeastSquares:
    """½‖Rw − target‖², on either device."""

    def __init__(self, upper: np.ndarray, intercept: bool, device: Device) -> None:
        self.factor, self.target = Factor(upper[:, :-1], intercept), upper[:, -1]
        self.baseline = 0.5 * float(np.sum(self.target[int(intercept) :] ** 2))
        self._r, self._r_transposed, self._target = (
            device.put(np.ascontiguousarray(each))
            for each in (self.factor.matrix, self.factor.matrix.T, self.target[None])
        )

    def __call__(self, weights: Array) -> tuple[Array, Array]:
        cost, residual = _half_squares(weights.dot(self._r_transposed), self._target)
        return cost, residual.dot(self._r)


@fused
def _half_squares(fitted: Array, target: Array) -> tuple[Array, Array]:
    residual = fitted - target
    return 0.5 * np.vecdot(residual, residual), residual
