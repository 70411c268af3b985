"""The best move of the weights that are not zero, solved for by Cholesky's method."""

import numpy as np

from gradsweep.core.backends.cpu.compiling import part
from gradsweep.core.solvers.subproblem.hessian import Hessian, among, dot


@part
def best_move(
    point: np.ndarray, l1: np.ndarray, hessian: Hessian, free: np.ndarray, downhill: np.ndarray
) -> np.ndarray:
    """A weight that reaches zero on the way is held there, and the others go on."""
    move, residual, upper = np.zeros(len(point)), np.empty(len(free)), among(hessian, free)
    try:
        lower = np.linalg.cholesky(upper)
    except Exception:  # rounding has made it indefinite
        return move
    for a, j in enumerate(free):
        residual[a] = downhill[j]
        for b in range(len(free)):
            upper[a, b] = lower[b, a]
    while True:
        rest, share, first = _solved(upper, residual), 1.0, -1
        for a, j in enumerate(free):
            if l1[j] and rest[a] and point[j] * (point[j] + move[j] + share * rest[a]) < 0:
                share, first = -(point[j] + move[j]) / rest[a], a
        for a, j in enumerate(free):
            move[j] += share * rest[a]
            residual[a] *= 1 - share
        if first < 0:
            return move
        move[free[first]], residual[first] = -point[free[first]], 0.0
        _hold(upper, first)


@part
def _solved(upper: np.ndarray, right: np.ndarray) -> np.ndarray:
    """x with UᵀUx = right."""
    x = right.copy()
    for a in range(len(x)):
        x[a] = amount = x[a] / upper[a, a]
        row, later = upper[a, a + 1 :], x[a + 1 :]
        for b in range(len(row)):
            later[b] -= amount * row[b]
    for a in range(len(x) - 1, -1, -1):
        x[a] = (x[a] - dot(upper[a, a + 1 :], x[a + 1 :])) / upper[a, a]
    return x


@part
def _hold(upper: np.ndarray, held: int) -> None:
    """Make U the factor of the matrix without that row and column, by rotating its row into those below."""
    leftover = upper[held].copy()
    for a in range(len(upper)):
        upper[a, held] = upper[held, a] = 1.0 if a == held else 0.0
    for a in range(held + 1, len(upper)):
        length = np.hypot(upper[a, a], leftover[a])
        cosine, sine, row, rest = upper[a, a] / length, leftover[a] / length, upper[a, a:], leftover[a:]
        for b in range(len(row)):
            row[b], rest[b] = cosine * row[b] + sine * rest[b], cosine * rest[b] - sine * row[b]
