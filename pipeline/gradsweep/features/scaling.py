"""Each feature's centre and scale."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from gradsweep.core.device import Array, is_on_gpu, to_host
from gradsweep.errors import InputError
from gradsweep.features.numbers import is_constant
from gradsweep.portable.column import Column, Kind
from gradsweep.portable.preparation import Preparation
from gradsweep.tables.encoded import Chosen


@dataclass(frozen=True)
class Moments:
    """Of each feature."""

    weight: float  # of all the rows
    mean: np.ndarray
    variance: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of_rows(cls, preparation: Preparation, typed: Chosen) -> "Moments":
        """A column at a time, unless there are products."""
        weights = preparation.target.row_weights(typed)
        if preparation.products:
            with np.errstate(over="ignore", invalid="ignore"):
                return cls.of(preparation.unscaled(typed), weights)
        parts = [
            cls._of_levels(column, column.codes(typed[column.name].array), weights)
            if column.kind == Kind.CATEGORY
            else cls.of(np.array([*column.features(typed[column.name])], float).T, weights)
            for column in preparation.columns
        ]
        names = "mean", "variance", "low", "high"
        return cls(parts[0].weight, *(np.concatenate([getattr(part, name) for part in parts]) for name in names))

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

    @classmethod
    def _of_levels(cls, column: Column, codes: np.ndarray, weights: np.ndarray | None) -> "Moments":
        counts = np.bincount(codes + 1, weights, 1 + column.has_reference + column.size)
        total, unseen = counts.sum(), np.array(column.unseen)
        of_unseen, own = counts[0] / total, counts[1 + column.has_reference :] / total
        others = (total - counts[0] - counts[1 + column.has_reference :]) / total
        mean, values = own + of_unseen * unseen, [np.zeros(len(own)), unseen, np.ones(len(own))]
        shares = [others, np.full(len(own), of_unseen), own]  # of the rows with each of those values
        variance = np.sum(shares * (values - mean) ** 2, axis=0)
        occurring = np.where(np.greater(shares, 1e-15), values, np.nan)
        return cls(total, mean, variance, np.fmin.reduce(occurring), np.fmax.reduce(occurring))

    def merge(self, other: "Moments") -> "Moments":
        share, shift = other.weight / (self.weight + other.weight), other.mean - self.mean
        variance = (1 - share) * self.variance + share * other.variance + share * (1 - share) * shift**2
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Moments(self.weight + other.weight, self.mean + share * shift, variance, low, high)


def with_scaling(plain: Preparation, seen: Moments, method: str, intercept: bool) -> Preparation:
    """The whole preparation. A constant product goes."""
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
    return replace(plain, products=products, **{k: v[varies].tolist() for k, v in fitted.items()})
