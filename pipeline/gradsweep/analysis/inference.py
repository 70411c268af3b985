"""The exact solution, its standard errors, and the features that can't be told apart."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from gradsweep.core import fit as core
from gradsweep.portable.model import log_probabilities, logits
from gradsweep.settings import Settings
from gradsweep.stages import train
from gradsweep.stages.scale import Prepared

HESSIAN_WORK = 1e11  # multiply-adds


@dataclass(frozen=True)
class Inference:
    """Arrays are (outputs, features + 1). Softmax weights are relative to the first class's."""

    optimum: np.ndarray  # in scaled units
    estimate: np.ndarray  # the same in the table's units
    error: np.ndarray | None  # NaN for a weight that the rows don't determine
    quantile: float  # of a 95% interval
    why_no_error: str
    tangled: list[list[int]]  # sets of features that are linear combinations of each other


def contrasts(weights: np.ndarray) -> np.ndarray:
    """Softmax is unchanged by adding the same to every class, so only differences mean anything."""
    return weights[..., 1:, :] - weights[..., :1, :] if weights.shape[-2] > 1 else weights


def infer(prepared: Prepared, settings: Settings, l2: float) -> Inference:
    preparation, part, intercept = prepared.preparation, prepared.parts["train"], settings.train.intercept
    objective = train.objective(prepared, settings)
    best, lowest = core.optimum(objective, np.array([l2]))
    optimum = core.from_parameters(best, objective)[0]
    rows, width = len(part.y), part.x.shape[1] + intercept

    upper = np.roll(objective.factor.upper, -intercept, axis=1)  # with the intercept last
    lengths = np.maximum(np.linalg.norm(upper, axis=0), 1e-300)
    _, values, right = np.linalg.svd(upper / lengths)
    rank = int((values > 1e-10 * values[0]).sum())
    linked = np.abs(right[rank:].T @ right[rank:]) > 1e-8
    tangled = sorted({tuple(np.flatnonzero(row).tolist()) for row in linked if row.any()})
    basis = right[:rank] / values[:rank, None] / lengths  # (rank, width): x·basisᵀ is white
    in_units = preparation.in_table_units(np.pad(basis, ((0, 0), (0, 1 - intercept))))

    error, quantile, why, outputs = None, float(special.ndtri(0.975)), "", max(1, prepared.classes - 1)
    if l2 or settings.train.class_weight != "none":
        why = "They hold for unpenalised, unweighted fits: train with train.l2=0 to see them."
    elif rows <= rank:
        why = "There are no more rows than weights."
    elif not prepared.classes:
        variance = 2 * lowest[0] / (rows - rank)
        error, quantile = (
            np.sqrt(variance * (in_units**2).sum(axis=0))[None],
            float(special.stdtrit(rows - rank, 0.975)),
        )
    elif rows * (rank * outputs) ** 2 > HESSIAN_WORK:
        why = "This model is too large to compute them quickly."
    elif not lowest[0] > 1e-6 * objective.baseline:
        why = "The classes are separable, so no finite weights are best."
    else:
        covariance = np.linalg.pinv(_information(part.x, optimum, basis, intercept), 1e-14, hermitian=True)
        blocks = [covariance[c * rank : (c + 1) * rank, c * rank : (c + 1) * rank] for c in range(outputs)]
        error = np.sqrt(np.abs([(in_units * (block @ in_units)).sum(axis=0) for block in blocks]))
    if error is not None:
        undetermined = np.flatnonzero(linked.any(axis=0))
        error[:, undetermined] = np.nan
        null = preparation.in_table_units(np.pad(right[rank:] / lengths, ((0, 0), (0, 1 - intercept))))
        if not intercept or np.abs(null[:, -1]).max(initial=0) > 1e-6:
            error[:, -1] = np.nan
    groups = [[i for i in group if i < width - intercept] for group in tangled]
    return Inference(optimum, preparation.in_table_units(contrasts(optimum)), error, quantile, why, groups)


def _information(x: np.ndarray, weights: np.ndarray, basis: np.ndarray, intercept: bool) -> np.ndarray:
    """The Hessian of the summed log loss, for every class but the first, in the basis."""
    rank, outputs = len(basis), max(1, len(weights) - 1)
    total = np.zeros((outputs, rank, outputs, rank))
    for start in range(0, len(x), 20_000):
        block = x[start : start + 20_000]
        white = np.hstack([block, np.ones((len(block), int(intercept)))]) @ basis.T
        p = np.exp(log_probabilities(logits(weights, block)))[1:]
        for a in range(outputs):
            for b in range(outputs):
                total[a, :, b] += white.T @ (white * (p[a] * ((a == b) - p[b]))[:, None])
    return total.reshape(outputs * rank, -1)
