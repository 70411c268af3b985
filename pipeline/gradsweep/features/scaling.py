"""Each feature's centre and scale."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from gradsweep.core.device import Array, is_on_gpu, to_host
from gradsweep.errors import InputError
from gradsweep.features.numbers import is_constant
from gradsweep.portable.preparation import Preparation


@dataclass(frozen=True)
class Moments:
    """Of each feature."""

    weight: float  # of all the rows
    mean: np.ndarray
    variance: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, x: Array, weights: np.ndarray | None = None) -> "Moments":
        low, high = to_host(x.min(axis=0)), to_host(x.max(axis=0))
        if not np.maximum(-low, high).max() <= 1e100:
            raise InputError("encode.degree makes numbers above 1e100. Lower it, or use smaller units.")
        if weights is None:  # a column at a time on the host, which needs no second table
            variance = to_host(x.var(axis=0)) if is_on_gpu(x) else np.array([column.var() for column in x.T])
            return cls(len(x), to_host(x.mean(axis=0)), variance, low, high)
        shares = weights / weights.sum()
        mean = shares @ x
        variance = np.array([shares @ (column - centre) ** 2 for column, centre in zip(x.T, mean, strict=True)])
        return cls(weights.sum(), mean, variance, low, high)

    def merge(self, other: "Moments") -> "Moments":
        share, shift = other.weight / (self.weight + other.weight), other.mean - self.mean
        variance = (1 - share) * self.variance + share * other.variance + share * (1 - share) * shift**2
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Moments(self.weight + other.weight, self.mean + share * shift, variance, low, high)


def with_scaling(plain: Preparation, seen: Moments, method: str, intercept: bool) -> tuple[Preparation, np.ndarray]:
    """The whole preparation, and which of the plain one's features it keeps: a constant product goes."""
    varies = ~is_constant(seen.low, seen.high)
    first_product = len(varies) - len(plain.products)
    varies[:first_product] = True
    centres, scales = {
        "standard": (seen.mean, np.sqrt(seen.variance)),
        "minmax": (seen.low, seen.high - seen.low),
        "none": (np.zeros(len(varies)), np.ones(len(varies))),
    }[method]
    products = list(itertools.compress(plain.products, varies[first_product:]))
    fitted = {"centres": centres if intercept else np.zeros(len(varies)), "scales": np.where(scales > 0, scales, 1.0)}
    fitted |= {"means": seen.mean, "deviations": np.sqrt(seen.variance)}
    return replace(plain, products=products, **{k: v[varies].tolist() for k, v in fitted.items()}), varies
