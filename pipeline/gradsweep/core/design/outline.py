"""What stands in for the factor where the features are many. Nothing in it grows with their square."""

import itertools
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gradsweep.core.design.coded import Coded
from gradsweep.core.design.dataset import Dataset, Rows
from gradsweep.core.design.factor import RANK_CUTOFF, Centring

MOST_NUMBERS = 200  # whose correlations are taken into account


class Category(NamedTuple):
    features: slice
    heights: np.ndarray  # of each feature in its level's rows, above the others
    shares: np.ndarray  # of the rows that each level has


class Outline(Centring):
    """Of AᵀWA for A = [X 1], where `weigh` gives a part's W: its diagonal, its block of numbers, and its products."""

    def __init__(self, rows: Rows, weigh: Callable[[Dataset], np.ndarray], intercept: bool) -> None:
        self._rows, self._weigh, self._intercept = rows, weigh, intercept
        self.total = rows.sum(lambda part: weigh(part).sum()) / rows.total_weight
        means = self._mean(lambda part: part.design.transposed(weigh(part))) if intercept else np.zeros(rows.features)
        super().__init__(means, intercept)

    @cached_property
    def variances(self) -> np.ndarray:
        """0 for a constant feature."""
        weigh, means = self._weigh, self.means
        found = self._mean(lambda part: part.design.squares(weigh(part), means))
        noise = np.where(np.isnan(self.blanks), RANK_CUTOFF**2, RANK_CUTOFF) * (means - np.nan_to_num(self.blanks)) ** 2
        return found * (found > noise)

    @cached_property
    def blanks(self) -> np.ndarray:
        """Each feature's value in a row that has no entry for it. NaN unless it comes from entries of one sign."""
        design, found = self._rows.sample.design, np.full(len(self.means), np.nan)
        if isinstance(design, Coded) and design.entries.values.min(initial=0) >= 0:
            found = -design.centre
            found[design.of_numbers] = np.nan
        return found

    @cached_property
    def heights(self) -> np.ndarray:
        """How far each of those features is from its blank, in the rows that have it. NaN for the others."""
        means = self.means - self.blanks
        return self.variances / np.where(means > 0, means, np.nan) + means

    @cached_property
    def categories(self) -> list[Category]:
        design, found = self._rows.sample.design, []
        if isinstance(design, Coded) and design.categories is not None and self._intercept:
            for features in itertools.starmap(slice, design.categories):
                heights = np.nan_to_num(self.heights[features], nan=1)
                found.append(Category(features, heights, (self.means - self.blanks)[features] / heights))
        return found

    @cached_property
    def numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """Some features, and their covariance in the sample."""
        sample = self._rows.sample
        if not isinstance(sample.design, Coded) or not 1 < len(chosen := sample.design.of_numbers) <= MOST_NUMBERS:
            return np.zeros(0, int), np.zeros((0, 0))
        chosen, weights = chosen[self.variances[chosen] > 0], self._weigh(sample)
        return chosen, sample.design.only(chosen).gram(False, weights / weights.sum(), self.means[chosen])

    @cached_property
    def largest_eigenvalue(self) -> float:
        """By Lanczos's method."""
        from scipy.sparse.linalg import LinearOperator, eigsh  # slow to import

        weigh, size = self._weigh, len(self.means) + self._intercept

        def times(vector: np.ndarray) -> np.ndarray:
            def of_part(part: Dataset) -> np.ndarray:
                z = weigh(part) * (part.design.product(vector[: part.features]) + vector[part.features :].sum())
                return np.append(part.design.transposed(z), z.sum())[:size]

            return self._rows.sum(of_part) / self._rows.total_weight

        start = times(np.random.default_rng(0).normal(size=size))
        if not 0 < np.abs(start).max() < np.inf:
            return 0.0
        return float(eigsh(LinearOperator((size, size), times, dtype=float), 1, v0=start, tol=1e-7)[0][0])

    def _mean(self, sums: Callable[[Dataset], np.ndarray]) -> np.ndarray:
        return self._rows.sum(sums) / (self.total * self._rows.total_weight)
