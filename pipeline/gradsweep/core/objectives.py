"""What the loop minimises: the mean loss of a batch of weights, and its gradient."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gradsweep.core import losses
from gradsweep.core.device import CPU, Array, Device, dot
from gradsweep.core.factor import Factor, triangle

Loss = Callable[[Array], tuple[Array, Array]]  # weights → cost (runs,), gradient (runs, parameters)

GPU_TILE = 2**26  # logits held at once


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
    r, r_transposed, t = (device.put(np.ascontiguousarray(a)) for a in (factor.upper, factor.upper.T, target))

    def loss(weights: Array) -> tuple[Array, Array]:
        residual = weights @ r_transposed - t
        return 0.5 * dot(residual, residual), residual @ r

    baseline = 0.5 * float(np.sum(target[int(intercept) :] ** 2))
    return Objective(
        loss, lambda: factor, 1, factor.inputs, intercept, 1.0, baseline, upper.size, device, target=target
    )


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


def log_loss(x: Array, y: np.ndarray, shares: np.ndarray, intercept: bool, precision: str, device: Device) -> Loss:
    """The log loss of these rows, in the form that is fastest on the device."""
    if device.is_gpu:
        return _array_log_loss(x, y, shares, intercept, precision, device)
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
    x = device.put(x)
    if not classes:
        return least_squares(triangle(x, intercept, device.put(y), device=device), len(x), intercept, device)
    counts = np.bincount(y, minlength=classes)
    shares = row_shares(counts, balanced)

    def factorise() -> np.ndarray:
        if balanced:
            return triangle(x, intercept, row_weights=device.put(shares[y]), device=device)
        return triangle(x, intercept, device=device) / np.sqrt(len(y))

    loss = log_loss(x, y, shares, intercept, precision, device)
    return classification(loss, factorise, counts, shares, x.shape[1], intercept, precision, device)


def _array_log_loss(
    x: Array, y: np.ndarray, shares: np.ndarray, intercept: bool, precision: str, device: Device
) -> Loss:
    binary = len(shares) == 2
    ones = device.put(np.ones((len(y), int(intercept)), precision))
    x = np.concatenate([ones, x.astype(precision, copy=False)], axis=1)
    share = device.put(shares[y].astype(precision))
    truth = device.put((2 * y - 1 if binary else y == np.arange(len(shares))[:, None]).astype(precision))
    logistic_loss = losses.logistic_loss
    if device.fused:
        from gradsweep.core.gpu_kernel import logistic_loss

    def loss(weights: Array) -> tuple[Array, Array]:
        flat = weights.reshape(-1, x.shape[1]).astype(precision)  # (runs × outputs, inputs)
        cost, gradient = np.zeros_like(weights[:, 0]), np.zeros_like(weights)
        size = max(1, GPU_TILE // len(flat))
        for start in range(0, len(x), size):
            rows = slice(start, start + size)
            logits = flat @ x[rows].T
            if binary:
                each, slope = logistic_loss(logits * truth[rows])
                slope *= truth[rows] * share[rows]
            else:
                each, slope = losses.softmax_loss(logits.reshape(len(weights), len(shares), -1), truth[:, rows])
                slope *= share[rows]
            cost += (each * share[rows]).sum(axis=1, dtype=np.float64)
            gradient += (slope.reshape(logits.shape) @ x[rows]).reshape(weights.shape)
        return cost, gradient

    return loss
