"""The quadratic model's Hessian B, which is never written out whole.

B is scale·Gram, plus l2 on its diagonal, updated by BFGS with any moves that are remembered. For softmax, the Gram
matrix applies to each class's move less the mean of those, since adding the same to every class changes no loss.
"""

from typing import NamedTuple

import numpy as np

from gradsweep.core.backends.cpu.compiling import part

DAMPING = 1e-10  # of the Gram matrix's diagonal, which gives collinear features a lowest point


class Hessian(NamedTuple):
    """scale·Gram + diag(ridge) + vectors·diag(signs)·vectorsᵀ."""

    gram: np.ndarray  # (inputs, inputs)
    scale: float
    ridge: np.ndarray  # (parameters,)
    vectors: np.ndarray  # (parameters, 2 × pairs)
    signs: np.ndarray
    diagonal: np.ndarray


@part
def add_row(into: np.ndarray, common: np.ndarray, hessian: Hessian, j: int, amount: float) -> None:
    """Add that amount of row j of scale·Gram. What that adds to every class alike goes into `common`."""
    inputs, amount = len(common), amount * hessian.scale
    row, block = hessian.gram[j % inputs], into[j - j % inputs :]
    for i in range(inputs):
        block[i] += amount * row[i]
    for i in range(inputs if len(into) > inputs else 0):
        common[i] -= amount * inputs / len(into) * row[i]


@part
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@part
def add_rest(into: np.ndarray, common: np.ndarray, hessian: Hessian, move: np.ndarray) -> None:
    """Add what `add_row` leaves of B·move."""
    along = np.zeros(len(hessian.signs))
    for j in range(len(move)):
        for k in range(len(along)):
            along[k] += move[j] * hessian.signs[k] * hessian.vectors[j, k]
    for j in range(len(move)):
        into[j] += hessian.ridge[j] * move[j] + dot(hessian.vectors[j], along)
    for first in range(0, len(move), len(common)):
        for i in range(len(common)):
            into[first + i] += common[i]


@part
def times(hessian: Hessian, move: np.ndarray) -> np.ndarray:
    product, common = np.zeros(len(move)), np.zeros(len(hessian.gram))
    for j in range(len(move)):
        if move[j]:
            add_row(product, common, hessian, j, move[j])
    add_rest(product, common, hessian, move)
    return product


@part
def built(
    gram: np.ndarray, scale: float, l2: np.ndarray, moves: np.ndarray, changes: np.ndarray, gram_moves: np.ndarray
) -> Hessian:
    """BFGS: for each move s and change y,  B ← B − BssᵀB/sᵀBs + yyᵀ/sᵀy."""
    size, inputs = len(l2), len(gram)
    own_share = 1 - inputs / size if size > inputs else 1.0
    ridge, diagonal, vectors, signs = (
        np.empty(size),
        np.empty(size),
        np.zeros((size, 2 * len(moves))),
        np.zeros(2 * len(moves)),
    )
    for j in range(size):
        of_gram = scale * gram[j % inputs, j % inputs]
        ridge[j], diagonal[j] = l2[j] + DAMPING * of_gram, l2[j] + (own_share + DAMPING) * of_gram
    hessian = Hessian(gram, scale, ridge, vectors, signs, diagonal)
    for k in range(len(moves)):
        expected = scale * gram_moves[k]
        add_rest(expected, np.zeros(inputs), hessian, moves[k])
        before, after = dot(moves[k], expected), dot(moves[k], changes[k])
        if after > 1e-6 * before > 0:
            signs[2 * k], signs[2 * k + 1] = -1 / before, 1 / after
            for j in range(size):
                vectors[j, 2 * k], vectors[j, 2 * k + 1] = expected[j], changes[k, j]
                diagonal[j] += changes[k, j] ** 2 / after - expected[j] ** 2 / before
    return hessian


@part
def among(hessian: Hessian, free: np.ndarray) -> np.ndarray:
    """The rows and columns of B that belong to these weights."""
    count, inputs, size = len(free), len(hessian.gram), len(hessian.ridge)
    matrix, shared = np.empty((count, count)), inputs / size if size > inputs else 0.0
    signed, outputs, columns = np.empty(len(hessian.signs)), np.empty(count, np.int64), np.empty(count, np.int64)
    for a, j in enumerate(free):
        outputs[a], columns[a] = divmod(j, inputs)
        for k in range(len(signed)):
            signed[k] = hessian.signs[k] * hessian.vectors[j, k]
        for b in range(a + 1):
            of_gram = hessian.scale * ((outputs[a] == outputs[b]) - shared) * hessian.gram[columns[a], columns[b]]
            matrix[a, b] = matrix[b, a] = of_gram + dot(signed, hessian.vectors[free[b]])
        matrix[a, a] += hessian.ridge[j]
    return matrix
