"""What the loop minimises: a family's mean loss on some rows for a batch of weights, and what is known of its shape."""

import copy
import functools
from collections.abc import Callable
from functools import cached_property

import numpy as np

from gradsweep.core.backends.least_squares import LeastSquares
from gradsweep.core.design.coded import Coded
from gradsweep.core.design.dataset import Dataset, Rows
from gradsweep.core.design.factor import Factor, merged
from gradsweep.core.design.outline import Outline
from gradsweep.core.device import CPU, GPU, Array, to_host
from gradsweep.core.families.base import Family
from gradsweep.core.penalties import Penalty


class Objective:
    """It is computed on the device where the rows are."""

    def __init__(self, rows: Rows, family: Family, intercept: bool = True, precision: str = "float64") -> None:
        self.rows, self.family, self.intercept = rows, family, intercept
        design = rows.sample.design
        self.is_narrow = design.is_narrow  # otherwise only `exact` and `newton` use the factor
        self.is_reduced = family.is_quadratic and self.is_narrow  # to a triangle, so that no step reads the rows
        self.precision = "float64" if family.is_quadratic or design.has_entries else precision
        self.noise = 1e-15 if self.precision == "float64" else 1e-7  # the relative rounding error of a cost
        self.device = design.device
        self.outputs, self.inputs = family.outputs, rows.features + intercept
        self.parameters = self.outputs * self.inputs
        self.is_penalised = np.tile(np.arange(self.inputs) < rows.features, self.outputs)
        # The multiply-adds in one product, for one run.
        of_rows = max(rows.count * (design.cells / design.shape[0] + intercept), self.inputs)
        self.work = self.outputs * (self.inputs * min(rows.count, self.inputs + 1) if self.is_reduced else of_rows)

    def loss(self, weights: Array) -> tuple[Array, Array]:
        """The cost (runs,) and the gradient (runs, parameters), without a penalty."""
        if self.is_reduced:
            return self.least_squares(weights)
        cost, gradient = self._passes(self.family, weights)
        return cost + self._constant if self._constant else cost, gradient

    def cost(self, weights: np.ndarray, l1: np.ndarray, l2: np.ndarray) -> np.ndarray:
        """J at each row of `weights`, on the host."""
        loss = to_host(self.loss(self.device.put(weights))[0])
        return Penalty.of(l1, l2, self.is_penalised, CPU).added(weights, loss, 0.0)[0]

    def smoothed(self, width: float) -> "Objective":
        """With the family's corner rounded. It shares the baseline, the factor and the rows as they are laid out."""
        names = "_passes", "factor" if self.is_narrow else "outline", "mean_square", "typical_curvature"
        shared = {name: getattr(self, name) for name in names}
        other = copy.copy(self)
        vars(other).update(shared, family=self.family.smoothed(width))
        return other

    def near(self, weights: np.ndarray) -> "Objective":
        """The same cost, whose factor has the curvature at these weights. For a family with one output."""
        other = copy.copy(self)
        vars(other).pop("factor", None)
        vars(other).update(
            _passes=self._passes, _weigh=functools.partial(_curved, self.family, weights, self.typical_curvature)
        )
        return other

    @cached_property
    def baseline_weights(self) -> np.ndarray:
        """Those of the intercept-only model."""
        weights = np.zeros((self.outputs, self.inputs))
        if self.intercept:
            weights[:, -1] = self._intercepts
        return weights.ravel()

    @cached_property
    def baseline(self) -> float:
        """Its cost, which is the unit of every tolerance."""
        if self.is_reduced:
            return self.least_squares.baseline
        return self.family.baseline_cost(self.rows, self._intercepts)

    @cached_property
    def mean_square(self) -> float:
        """Of the targets."""
        if self.is_reduced:
            return float(self.least_squares.target @ self.least_squares.target)
        return self.rows.mean(lambda part: part.y**2)

    @cached_property
    def typical_curvature(self) -> float:
        """Times the factor's RᵀR, it is a bound on the Hessian if the family has one, and otherwise a guess."""
        return self.family.typical_curvature(self.baseline)

    @cached_property
    def factor(self) -> Factor:
        if self.family.is_quadratic:
            return self.least_squares.factor
        intercept, weigh = self.intercept, self._weigh
        triangles = self.rows.map(lambda part: part.design.triangle(intercept, weigh(part)))
        return Factor(merged(triangles) / self.rows.total_weight**0.5, intercept)

    @cached_property
    def outline(self) -> Outline:
        weigh = self._weigh
        return Outline(self.rows, lambda part: np.ones(part.count) if (w := weigh(part)) is None else w, self.intercept)

    @property
    def gram(self) -> Factor | Outline:
        """What is known of the Gram matrix."""
        return self.factor if self.is_narrow else self.outline

    @cached_property
    def least_squares(self) -> LeastSquares:
        intercept = self.intercept
        upper = merged(self.rows.map(lambda part: part.design.triangle(intercept, part.weights, part.y)))
        return LeastSquares(upper / self.rows.total_weight**0.5, intercept, self.device)

    def hessian(self, weights: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """Of the loss at one run's weights, for features less `centre`."""
        family, intercept, by_output = self.family, self.intercept, weights.reshape(self.outputs, self.inputs)

        def of_part(part: Dataset) -> np.ndarray:
            z = part.predictor(by_output)
            return family.hessian(z, part.y, lambda each: part.design.gram(intercept, part.weighted(each), centre))

        return self.rows.sum(of_part) / self.rows.total_weight

    def largest_curvature(self, weights: np.ndarray) -> float:
        """That Hessian's largest eigenvalue, or 0 if it is not finite. For a family with one output."""
        if self.is_narrow:
            hessian = self.hessian(weights, np.zeros(self.rows.features))
            return np.linalg.eigvalsh(hessian)[-1] if np.isfinite(hessian).all() else 0.0
        curvature = functools.partial(_curved, self.family, weights, 1.0)
        return Outline(self.rows, curvature, self.intercept).largest_eigenvalue

    @cached_property
    def _weigh(self) -> Callable[[Dataset], np.ndarray | None]:
        """From a part to its rows' weights in the typical Hessian."""
        return functools.partial(_emphasised, self.family, self._intercepts[0])

    @cached_property
    def _intercepts(self) -> np.ndarray:
        return self.family.intercept_only(self.rows) if self.intercept else np.zeros(self.outputs)

    @cached_property
    def _constant(self) -> float:
        family = self.family
        return self.rows.mean(lambda part: family.constant(part.y))

    @cached_property
    def _passes(self) -> Callable[..., tuple]:
        shape = self.rows.total_weight, self.outputs, self.intercept, self.precision
        return self.rows.summing(functools.partial(_backend, *shape))


def _emphasised(family: Family, intercept: float, part: Dataset) -> np.ndarray | None:
    emphasis = family.emphasis(part.shifted(intercept), part.y)
    return part.weights if emphasis is None else part.weighted(emphasis)


def _curved(family: Family, weights: np.ndarray, unit: float, part: Dataset) -> np.ndarray:
    return part.weighted(family.terms(part.predictor(weights), part.y).curvature) / unit


def _backend(total_weight: float, outputs: int, intercept: bool, precision: str, part: Dataset) -> Callable[..., tuple]:
    if isinstance(part.design, Coded) and part.design.has_entries:
        from gradsweep.core.backends.cpu.gathered import Gathered

        return Gathered(part, part.design, total_weight, outputs, intercept)
    if part.design.device.is_gpu:
        from gradsweep.core.backends.cuda.loss import Losses

        return Losses(part.on(GPU, precision), total_weight, outputs, intercept)
    from gradsweep.core.backends.cpu.tiles import Tiles  # Numba is slow to import

    return Tiles(part, total_weight, outputs, intercept, precision)
