"""The rows reduced to one triangle R with RᵀR = AᵀWA, which gives the curvature and solves least squares."""

import contextlib
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gradsweep.core.device import Array

RANK_CUTOFF = 1e-12
INFLATION = 1e6  # a feature's variance inflation, up to which the Gram matrix can be inverted as it is


class _Spectrum(NamedTuple):
    left: np.ndarray  # (rank, rows of R)
    values: np.ndarray  # (features,), zero past the rank
    right: np.ndarray  # (features, features)


def merged(triangles: Iterable[np.ndarray]) -> np.ndarray:
    """The triangle of all the rows, from those of their parts."""
    others = iter(triangles)
    upper: Array = next(others)
    for each in others:
        upper = np.linalg.qr(np.vstack([upper, each]), mode="r")
    return upper


class Centring:
    """Between the features as they are, and less their means."""

    def __init__(self, means: np.ndarray, intercept: bool) -> None:
        self.means, self._shift = means, np.append(means, np.zeros(int(intercept)))

    def centred_gradient(self, gradient: np.ndarray) -> np.ndarray:
        """A gradient (…, parameters) as it would be for centred features."""
        by_output = gradient.reshape(-1, len(self._shift))
        return (by_output - by_output[:, -1:] * self._shift).reshape(gradient.shape)

    def centred_move(self, move: np.ndarray, sign: int = 1) -> np.ndarray:
        """The same for a change in the weights, or with a sign of −1 back again. Only the intercepts differ."""
        by_output = move.reshape(-1, len(self._shift)).copy()
        by_output[:, -1] += sign * (by_output @ self._shift)
        return by_output.reshape(move.shape)


class Factor(Centring):
    """From R of [1 x], for row weights that sum to about 1. Its results have the intercept last."""

    def __init__(self, upper: np.ndarray, intercept: bool) -> None:
        self._lead = lead = int(intercept)
        self._ones = np.diag(upper)[:lead]  # the length of that column, if there is one
        self._centred = upper[lead:, lead:]
        self.matrix = np.roll(upper, -lead, axis=1)
        self.features = upper.shape[1] - lead
        super().__init__(upper[0, 1:] / upper[0, 0] if intercept else np.zeros(self.features), intercept)

    @cached_property
    def largest_eigenvalue(self) -> float:
        rows, columns = self.matrix.shape
        gram = self.matrix.T @ self.matrix if columns <= rows else self.matrix @ self.matrix.T
        return float(np.linalg.eigvalsh(gram)[-1])

    @cached_property
    def gram(self) -> np.ndarray:
        """Of [x − means, 1]."""
        gram = np.diag(np.append(np.zeros(self.features), self._ones**2))
        gram[: self.features, : self.features] = self._centred.T @ self._centred
        return gram

    def least_squares(self, target: np.ndarray, l2: np.ndarray) -> np.ndarray:
        """The shortest w that minimises ½‖Rw − target‖² + ½·l2·‖w‖², for each l2."""
        weights = np.zeros((len(l2), self.features))
        for chosen, (left, values, right) in self._spectra(l2):
            rank = len(left)
            gain = values[:rank] * _reciprocal(values[:rank] ** 2 + l2[chosen, None])
            weights[chosen] = (gain * (left @ target[self._lead :])) @ right[:rank]
        return np.hstack([weights, target[: self._lead] / self._ones - (weights @ self.means)[:, None]])

    def inverses(self, scale: float, l2: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Pairs (B, g) such that Σ Bᵀ·diag(g[k])·B is the pseudo-inverse of scale·RᵀR + l2[k]."""
        # For one penalty, a triangle will do in place of the slower SVD.
        if (l2 == l2[0]).all() and (root := self._inverse_root(scale, l2[0])) is not None:
            yield self._with_intercept(root, np.ones((len(l2), self.features)), scale)
            return
        for chosen, (_, values, right) in self._spectra(l2):
            basis, gains = self._with_intercept(right, _reciprocal(scale * values**2 + l2[:, None]), scale)
            yield basis, gains * chosen[:, None]

    def _with_intercept(self, basis: np.ndarray, gains: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray]:
        whole = np.eye(self.features + self._lead)
        whole[: self.features, : self.features] = basis
        of_intercept = np.tile(1 / (scale * self._ones**2), (len(gains), 1))
        return self.centred_move(whole, -1), np.hstack([gains, of_intercept])

    def _inverse_root(self, scale: float, l2: float) -> np.ndarray | None:
        """B with BᵀB the inverse of the centred features' curvature, if that has one."""
        curvature = scale * self.gram[: self.features, : self.features] + l2 * np.eye(self.features)
        with contextlib.suppress(np.linalg.LinAlgError):
            root = np.linalg.inv(np.linalg.cholesky(curvature))
            if l2 or (self._varies.all() and ((root**2).sum(axis=0) * np.diag(curvature)).max() < INFLATION):
                return root
        return None

    def _spectra(self, l2: np.ndarray) -> Iterator[tuple[np.ndarray, _Spectrum]]:
        if (l2 == 0).any():
            yield l2 == 0, self._unit_free
        if (l2 > 0).any():
            yield l2 > 0, self._in_units

    @cached_property
    def _varies(self) -> np.ndarray:
        whole = np.linalg.norm(self.matrix[:, : self.features], axis=0)
        return np.linalg.norm(self._centred, axis=0) > RANK_CUTOFF * whole

    @cached_property
    def _in_units(self) -> _Spectrum:
        return self._decompose(np.ones(self.features), cutoff=0)

    @cached_property
    def _unit_free(self) -> _Spectrum:
        """Without a penalty the units don't matter, so the rank is judged with every column at one length."""
        return self._decompose(_reciprocal(np.linalg.norm(self._centred, axis=0) * self._varies), RANK_CUTOFF)

    def _decompose(self, scales: np.ndarray, cutoff: float) -> _Spectrum:
        left, found, right = np.linalg.svd(self._centred * scales)
        values = np.zeros(len(scales))
        values[: len(found)] = found * (found > cutoff * found.max(initial=0))
        return _Spectrum(left.T[: len(found)], values, right * scales)


def _reciprocal(values: np.ndarray) -> np.ndarray:
    return np.divide(1.0, values, out=np.zeros(values.shape), where=values > 0)
