"""What the loop minimises: the mean loss of a batch of weights, and its gradient."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gradsweep.core.device import CPU, Array, Device, fused, is_on_gpu
from gradsweep.core.factor import Factor, triangle

Loss = Callable[[Array], tuple[Array, Array]]  # weights → cost (runs,), gradient (runs, parameters)


@dataclass
class Objective:
    """A mean loss without the penalty, and what is known of its shape."""

    loss: Loss
    factorise: Callable[[], Factor]
    outputs: int
    inputs: int
    intercept: bool
    bound: float  # on the loss's second derivative in a logit
    baseline: float  # the intercept-only model's cost, which is the unit of every tolerance
    work: int  # multiply-adds in one product, for one run
    device: Device = CPU
    noise: float = 1e-15  # the relative rounding error of a cost
    target: np.ndarray | None = None  # for least squares, whose cost is ½‖Rw − target‖²

    @cached_property
    def factor(self) -> Factor:
        return self.factorise()

    @property
    def curvature(self) -> float:
        """L, a bound on the Hessian's largest eigenvalue; exact for least squares."""
        return self.bound * self.factor.largest_eigenvalue

    @property
    def parameters(self) -> int:
        return self.outputs * self.inputs

    def penalties(self, l2: np.ndarray) -> np.ndarray:
        """Each parameter's l2, which is 0 for an intercept: (runs, parameters)."""
        return np.outer(l2, np.tile(np.arange(self.inputs) >= self.intercept, self.outputs))


def least_squares(upper: np.ndarray, rows: int, intercept: bool, device: Device = CPU) -> Objective:
    """From the triangle of [1 x y]. The cost is a sum of squares, so nothing cancels near a good fit."""
    upper = upper / np.sqrt(rows)
    factor, target = Factor(upper[:, :-1], intercept), upper[:, -1]
    r, r_transposed, t = (device.put(np.ascontiguousarray(a)) for a in (factor.upper, factor.upper.T, target[None]))

    def loss(weights: Array) -> tuple[Array, Array]:
        cost, residual = _half_squares(weights.dot(r_transposed), t)
        return cost, residual.dot(r)

    baseline = 0.5 * float(np.sum(target[int(intercept) :] ** 2))
    return Objective(
        loss, lambda: factor, 1, factor.inputs, intercept, 1.0, baseline, upper.size, device, target=target
    )


@fused
def _half_squares(fitted: Array, target: Array) -> tuple[Array, Array]:
    residual = fitted - target
    return 0.5 * np.vecdot(residual, residual), residual


def classification(
    loss: Loss,
    factorise: Callable[[], np.ndarray],
    counts: np.ndarray,
    shares: np.ndarray,
    features: int,
    intercept: bool,
    precision: str,
    device: Device = CPU,
) -> Objective:
    """Logistic for two classes, softmax for more. A row of class c weighs shares[c] in the mean."""
    mass = (counts * shares)[counts > 0]
    baseline = float(-mass @ np.log(mass)) if intercept else float(np.log(len(counts)))
    outputs, bound = (1, 0.25) if len(counts) == 2 else (len(counts), 0.5)
    inputs = features + intercept
    work, noise = int(counts.sum()) * inputs * outputs, 1e-15 if precision == "float64" else 1e-7
    return Objective(
        loss, lambda: Factor(factorise(), intercept), outputs, inputs, intercept, bound, baseline, work, device, noise
    )


def row_shares(counts: np.ndarray, balanced: bool) -> np.ndarray:
    """The weight in the mean of one row of each class."""
    if balanced:
        return 1 / (np.count_nonzero(counts) * np.maximum(counts, 1))
    return np.full(len(counts), 1 / counts.sum())


def log_loss(x: Array, y: np.ndarray, shares: np.ndarray, intercept: bool, precision: str) -> Loss:
    """The log loss of these rows, on the device where they are."""
    if is_on_gpu(x):
        from gradsweep.core.cuda.log_loss import log_loss

        return log_loss(x, y, shares, intercept)
    from gradsweep.core.tiles import TiledLogLoss  # Numba is slow to import

    return TiledLogLoss(x, y, shares, intercept, precision)


def from_rows(
    x: Array,
    y: np.ndarray,
    classes: int = 0,
    *,
    intercept: bool = True,
    balanced: bool = False,
    precision: str = "float64",
    device: Device = CPU,
) -> Objective:
    """The objective of a table. With `classes`, y holds codes from 0; without, it is least squares."""
    if not classes:
        x = x if is_on_gpu(x) else device.table(x, "float64")
        return least_squares(triangle(x, intercept, device.put(y)), len(x), intercept, device)
    x = device.table(x, precision)
    counts = np.bincount(y, minlength=classes)
    shares = row_shares(counts, balanced)

    def factorise() -> np.ndarray:
        if balanced:
            return triangle(x, intercept, row_weights=device.put(shares[y]))
        return triangle(x, intercept) / np.sqrt(len(y))

    loss = log_loss(x, y, shares, intercept, precision)
    return classification(loss, factorise, counts, shares, x.shape[1], intercept, precision, device)
