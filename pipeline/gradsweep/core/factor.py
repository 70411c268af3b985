"""The rows reduced to one triangle R with RᵀR = AᵀA, which gives the curvature and solves least squares."""

import contextlib
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gradsweep.core.device import Array, is_on_gpu, like, to_host

GRAM_CONDITION = 1e5  # up to this, the Cholesky factor of the Gram matrix keeps 11 digits
RANK_CUTOFF = 1e-12
GPU_BLOCK = 2**24  # the most numbers read at once


def triangle(x: Array, intercept: bool, y: Array = None, row_weights: Array = None) -> np.ndarray:
    """R of A = [1 x y], reading a block of rows at a time."""
    width = intercept + x.shape[1] + (y is not None)
    few = max(2048, 4 * width)  # rows
    size = max(few, min(GPU_BLOCK // width, len(x) // 16)) if is_on_gpu(x) else few

    def blocks() -> Iterator[Array]:
        buffer = np.ones_like(x, np.float64, order="C", shape=(min(size, len(x)), width))
        for start in range(0, len(x), size):
            rows = slice(start, start + size)
            block = buffer[: len(x[rows])]
            block[:, int(intercept) : intercept + x.shape[1]] = x[rows]
            if y is not None:
                block[:, -1] = y[rows]
            yield block if row_weights is None else block * np.sqrt(row_weights[rows])[:, None]

    if len(x) > few:  # several times faster than QR, where it is as good
        gram = to_host(sum(block.T @ block for block in blocks()))
        norms = np.sqrt(np.diag(gram))
        used = norms > 0
        kept = np.ix_(used, used)
        spectrum = np.linalg.eigvalsh(gram[kept] / np.outer(norms[used], norms[used]))
        if spectrum.size and spectrum[0] * GRAM_CONDITION > spectrum[-1]:
            gram[kept] = np.linalg.cholesky(gram[kept], upper=True)
            return gram
    upper = like(x, np.zeros((0, width)))
    for block in blocks():
        upper = np.linalg.qr(np.concatenate([upper, block]), mode="r")
    return to_host(upper)


class _Spectrum(NamedTuple):
    left: np.ndarray  # (rank, rows of R)
    values: np.ndarray  # (features,), zero past the rank
    right: np.ndarray  # (features, features)


class Factor:
    """R of [1 x]/√m. Its first row holds the features' means, and the rest is R of the centred features."""

    def __init__(self, upper: np.ndarray, intercept: bool) -> None:
        self.upper = upper
        self.lead = int(intercept)
        self.inputs = upper.shape[1]
        self.means = upper[: self.lead, self.lead :] / upper[: self.lead, :1]  # (0 or 1, features)

    @cached_property
    def largest_eigenvalue(self) -> float:
        rows, columns = self.upper.shape
        gram = self.upper.T @ self.upper if columns <= rows else self.upper @ self.upper.T
        return float(np.linalg.eigvalsh(gram)[-1])

    def least_squares(self, target: np.ndarray, l2: np.ndarray) -> np.ndarray:
        """The shortest w that minimises ½‖Rw − target‖² + ½·l2·‖w‖², for each l2."""
        weights = np.zeros((len(l2), self.inputs - self.lead))
        for chosen, (left, values, right) in self._spectra(l2):
            rank = len(left)
            gain = values[:rank] * _reciprocal(values[:rank] ** 2 + l2[chosen, None])
            weights[chosen] = (gain * (left @ target[self.lead :])) @ right[:rank]
        offset = target[: self.lead] / np.diag(self.upper)[: self.lead]
        return np.hstack([offset - weights @ self.means.T, weights])

    def inverses(self, bound: float, l2: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Pairs (B, g) such that Σ Bᵀ·diag(g[k])·B is the pseudo-inverse of bound·RᵀR + l2[k]."""
        features = self.inputs - self.lead
        spectra: Iterable[tuple[np.ndarray, _Spectrum]] = self._spectra(l2)
        if l2[0] > 0 and (l2 == l2[0]).all():  # for one penalty, a triangle will do in place of the slower SVD
            centred = self.upper[self.lead :, self.lead :]
            with contextlib.suppress(np.linalg.LinAlgError):
                lower = np.linalg.cholesky(bound * centred.T @ centred + l2[0] * np.eye(features))
                # With values of 0 the gain below is 1/l2, which the root here cancels.
                spectra = [(l2 > 0, _Spectrum(centred, np.zeros(features), l2[0] ** 0.5 * np.linalg.inv(lower)))]
        for chosen, (_, values, right) in spectra:
            basis = np.eye(self.inputs)
            basis[self.lead :] = np.hstack([-right @ self.means.T, right])
            curvature = np.empty((len(l2), self.inputs))
            curvature[:, : self.lead] = bound * np.diag(self.upper)[: self.lead] ** 2
            curvature[:, self.lead :] = bound * values**2 + l2[:, None]
            yield basis, _reciprocal(curvature) * chosen[:, None]

    def _spectra(self, l2: np.ndarray) -> Iterator[tuple[np.ndarray, _Spectrum]]:
        if (l2 == 0).any():
            yield l2 == 0, self._unit_free
        if (l2 > 0).any():
            yield l2 > 0, self._in_units

    @cached_property
    def _in_units(self) -> _Spectrum:
        return self._decompose(np.ones(self.inputs - self.lead), cutoff=0)

    @cached_property
    def _unit_free(self) -> _Spectrum:
        """Without a penalty the units don't matter, so the rank is judged with every column at one length."""
        lengths = np.linalg.norm(self.upper[self.lead :, self.lead :], axis=0)
        varies = lengths > 1e-14 * np.linalg.norm(self.upper[:, self.lead :], axis=0)
        return self._decompose(_reciprocal(lengths * varies), RANK_CUTOFF)

    def _decompose(self, scales: np.ndarray, cutoff: float) -> _Spectrum:
        left, found, right = np.linalg.svd(self.upper[self.lead :, self.lead :] * scales)
        values = np.zeros(len(scales))
        values[: len(found)] = found * (found > cutoff * found.max(initial=0))
        return _Spectrum(left.T[: len(found)], values, right * scales)


def _reciprocal(values: np.ndarray) -> np.ndarray:
    return np.divide(1.0, values, out=np.zeros(values.shape), where=values > 0)
