"""What a family of losses must say about itself. Only `title` and `formula` have no default."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from gradsweep.core.design.dataset import Rows
from gradsweep.core.device import Array


class Terms(NamedTuple):
    """Of each row, with the slope and the curvature taken in z."""

    loss: Array
    slope: Array
    curvature: Array


@dataclass(frozen=True)
class Family:
    """A loss that is convex in the linear predictor z. Its fields are the `train.*` settings that shape it."""

    title: ClassVar[str]  # as in "Poisson regression"
    formula: ClassVar[Any]
    """A static method, (z, y, *fields) → (loss, slope, curvature), for single numbers and for arrays.

    NumPy runs it, Numba compiles it, and `cuda.trace` turns it into C. So it has no branch and calls only ufuncs
    and `elementary`. It may leave out of the loss a `constant` that is free of z, and the log of a fourth result.
    """

    link: ClassVar[str] = "identity"  # or log, where the prediction is e^z
    curvature_bound: ClassVar[float | None] = None
    is_quadratic: ClassVar[bool] = False  # so the rows are needed only once
    is_smooth: ClassVar[bool] = True  # otherwise it has `smoothed`
    has_classes: ClassVar[bool] = False
    has_units: ClassVar[bool] = False  # a field is in the units of the target as it is fitted
    has_likelihood: ClassVar[bool] = False  # so its curvature gives standard errors
    dispersion: ClassVar[float | None] = None  # where the likelihood fixes it
    targets: ClassVar[str] = "numbers"  # that it `takes`
    baseline_name: ClassVar[str] = "mean"
    metrics: ClassVar[tuple[str, ...]] = ()  # besides those of every regression, or every classifier

    @classmethod
    def of(cls, settings: Mapping[str, Any], classes: int = 0) -> "Family":
        return cls(**{name: settings[name] for name in cls.field_names()})

    @classmethod
    def field_names(cls) -> list[str]:
        return [field.name for field in dataclasses.fields(cls)]

    @property
    def outputs(self) -> int:
        return 1

    @cached_property
    def parameters(self) -> tuple[float, ...]:
        return tuple(float(getattr(self, name)) for name in self.field_names())

    def terms(self, z: Array, y: Array) -> Terms:
        loss, slope, curvature, *logged = self.formula(z, y, *self.parameters)
        loss = loss + np.log(logged[0]) if logged else loss
        return Terms(loss + self.constant(y), slope, curvature)

    def hessian(self, z: np.ndarray, y: np.ndarray, gram: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """In the weights, from z (outputs, rows) and a function from row weights to their Gram matrix."""
        return gram(self.formula(z[0], y, *self.parameters)[2] + np.zeros(len(y)))

    def constant(self, y: Array) -> Array:
        return 0.0

    def takes(self, y: np.ndarray) -> np.ndarray:
        return np.ones(len(y), bool)

    def mean(self, z: Array) -> Array:
        """The inverse of the link."""
        return z

    def intercept_only(self, rows: Rows) -> np.ndarray:
        """The baseline's intercept for each output."""
        return np.array([rows.mean(lambda part: part.y)])

    def baseline_cost(self, rows: Rows, intercepts: np.ndarray) -> float:
        return float(rows.mean(lambda part: self.terms(part.shifted(intercepts), part.y).loss))

    def explained(self, cost: Array, rows: Rows) -> Array:
        """As for R², the share is of the cost that these rows' own intercept would leave."""
        return 1 - cost / self.baseline_cost(rows, self.intercept_only(rows))

    def typical_curvature(self, baseline_cost: float) -> float:
        """Solvers first take the Hessian to be this times the Gram matrix of the rows, each with its `emphasis`."""
        return self.curvature_bound or 1.0

    def emphasis(self, z: np.ndarray, y: np.ndarray) -> np.ndarray | None:
        """A guess at each row's curvature in the end, from the baseline's z. None where the rows are alike."""
        return None

    def smoothed(self, width: float) -> "Family":
        """A smooth loss that is jointly convex in z and the width, and is this one at a width of 0."""
        raise NotImplementedError
