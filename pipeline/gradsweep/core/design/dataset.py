"""A design with its targets, row weights and offsets."""

import functools
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from gradsweep.core.design.base import Design
from gradsweep.core.design.dense import Dense
from gradsweep.core.design.order import quantile
from gradsweep.core.device import Array, Device, like, to_host

T = TypeVar("T")


class Rows(ABC):
    """Rows in one dataset here, or in many on a cluster. All that is wanted of them is a sum over those parts."""

    @property
    @abstractmethod
    def sample(self) -> "Dataset":
        """The rows that this process holds, which on a cluster are only some of them."""

    @abstractmethod
    def map(self, function: Callable[["Dataset"], T]) -> Iterable[T]:
        """The function's result for each part."""

    @abstractmethod
    def changed(self, change: Callable[["Dataset"], "Dataset"]) -> "Rows":
        """With each part changed."""

    @abstractmethod
    def summing(self, make: Callable[["Dataset"], Callable[..., tuple]]) -> Callable[..., tuple]:
        """A function that adds up the results of the functions that `make` gives, once, for each part."""

    @property
    @abstractmethod
    def count(self) -> int: ...

    @cached_property
    def total_weight(self) -> float:
        return float(self.count if self.sample.weights is None else self.sum(lambda part: part.weights.sum()))

    @property
    def features(self) -> int:
        return self.sample.design.shape[1]

    def sum(self, function: Callable[["Dataset"], Any]) -> Any:
        return functools.reduce(operator.add, self.map(function))

    def mean(self, values: Callable[["Dataset"], Any]) -> float:
        """The weighted mean of a value for each row."""
        total = self.sum(lambda part: part.weighted(np.broadcast_to(values(part), len(part.y))).sum())
        return total / self.total_weight

    def class_shares(self, classes: int) -> np.ndarray:
        return self.sum(lambda part: np.bincount(part.y, part.weights, classes)) / self.total_weight

    def balancing_factors(self, classes: int) -> np.ndarray:
        """What each class's weights are multiplied by for all to weigh the same, with the total unchanged."""
        shares = self.class_shares(classes)
        return 1 / (np.count_nonzero(shares) * np.where(shares > 0, shares, 1))

    def quantile(self, share: float) -> float:
        """Of the sample's targets."""
        return quantile(self.sample.y, share, self.sample.weights)


@dataclass(frozen=True)
class Dataset(Rows):
    """All but the design is on the host."""

    design: Design
    y: np.ndarray  # numbers, or class codes
    weights: Array = None  # each above 0
    offset: Array = None
    lines: Array = None  # where each row is in its table

    @property
    def x(self) -> Array:
        """The design written out, which suits few rows or few features."""
        return self.design.dense()

    @property
    def sample(self) -> "Dataset":
        return self

    @property
    def count(self) -> int:
        return len(self.y)

    def map(self, function: Callable[["Dataset"], T]) -> Iterable[T]:
        return [function(self)]

    def changed(self, change: Callable[["Dataset"], "Dataset"]) -> "Dataset":
        return change(self)

    def summing(self, make: Callable[["Dataset"], Callable[..., tuple]]) -> Callable[..., tuple]:
        return make(self)

    def take(self, rows: np.ndarray) -> "Dataset":
        columns = (None if each is None else each[rows] for each in (self.weights, self.offset, self.lines))
        return Dataset(self.design.take(rows), self.y[rows], *columns)

    def on(self, device: Device, precision: str) -> "Dataset":
        """A GPU takes the rows written out. The CPU's kernels take them as they are, in any precision."""
        return replace(self, design=Dense(device.table(self.x, precision))) if device.is_gpu else self

    def weighted(self, values: Array) -> Array:
        """The values (…, rows) times the row weights."""
        return values if self.weights is None else values * self.weights

    def shifted(self, z: Array) -> Array:
        """z (…, rows) plus the offsets."""
        return z if self.offset is None else z + self.offset

    def logits(self, weights: np.ndarray) -> Array:
        """z, on the design's device: (…, features), then any intercept → (…, rows)."""
        z = self.design.product(weights[..., : self.features])
        z += like(z, weights[..., self.features :].sum(axis=-1, keepdims=True))
        return z if self.offset is None else z + like(z, self.offset)

    def predictor(self, weights: np.ndarray) -> np.ndarray:
        """The same on the host."""
        return to_host(self.logits(weights))
