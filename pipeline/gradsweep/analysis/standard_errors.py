"""The standard errors of an unpenalised fit's weights, where they hold."""

import functools
from typing import NamedTuple

import numpy as np
from scipy import special

from gradsweep.core.design.dense import Dense
from gradsweep.core.fit import Fit
from gradsweep.core.objective import Objective
from gradsweep.settings import Train

HESSIAN_WORK = 1e11  # multiply-adds
OVERDISPERSED = 0.01  # the chance below which a target is taken to vary more than its family expects
NO_INFORMATION = 1e-9  # of the most that any direction has
NORMAL_QUANTILE = float(special.ndtri(0.975))


class Errors(NamedTuple):
    values: np.ndarray | None  # (outputs, features + 1), with NaN for a weight that the rows don't determine
    notes: list[str]  # why there are none, or what they assume
    quantile: float = NORMAL_QUANTILE  # of a 95% interval


def why_none(objective: Objective, options: Train, fit: Fit, rank: int, lowest: float) -> str:
    family, rows = objective.family, objective.rows.sample
    if not family.has_likelihood:
        return f"The usual ones don't hold for {family.title} regression."
    if fit.l1 or fit.l2:
        return "They hold for unpenalised fits: train with train.l1=0 and train.l2=0 to see them."
    if options.class_weight != "none" or (rows.weights is not None and (rows.weights % 1).any()):
        return "They hold only where each row's weight is a count of rows."
    if rows.total_weight <= rank:
        return "There are no more rows than weights."
    if rows.count * (rank * family.outputs) ** 2 > HESSIAN_WORK and not family.is_quadratic:
        return "This model is too large to compute them quickly."
    if family.has_classes and not lowest > 1e-6 * objective.baseline:
        return "The classes are separable, so no finite weights are best."
    return ""


def standard_errors(objective: Objective, best: np.ndarray, basis: np.ndarray, in_units: np.ndarray) -> Errors:
    """From the expected information. In the basis (rank, inputs) the features are white; `in_units` is the same basis
    as weights in the table's units."""
    family, rows, rank = objective.family, objective.rows.sample, len(basis)
    z = rows.predictor(best)

    @functools.cache
    def white() -> np.ndarray:
        return rows.design.product(basis[:, : rows.features]).T + basis.T[rows.features :].sum(axis=0)

    def gram(each: np.ndarray) -> np.ndarray:
        return Dense(white()).gram(False, rows.weighted(each), np.zeros(rank))

    def roots(covariance: np.ndarray) -> np.ndarray:
        blocks = [covariance[first : first + rank, first : first + rank] for first in range(0, len(covariance), rank)]
        return np.sqrt(np.abs([(in_units * (block @ in_units)).sum(axis=0) for block in blocks]))

    if family.is_quadratic:
        information = rows.total_weight * np.eye(rank)
    else:  # softmax's first class is the one that the others are measured from
        first = rank if family.outputs > 1 else 0
        information = family.hessian(z, family.mean(z[0]), gram)[first:, first:]
    covariance, notes = np.linalg.pinv(information, NO_INFORMATION, hermitian=True), []
    unseen = np.eye(len(covariance)) - covariance @ information
    is_endless = roots(unseen) > 0.01 * np.linalg.norm(in_units, axis=0)
    if is_endless.any():
        notes.append("A weight with no standard error may have no finite best value, as for a level that is always 0.")
    if rows.weights is not None:
        notes.append("The standard errors count a row of weight n as n rows.")

    quantile = NORMAL_QUANTILE
    if not family.has_classes:
        slope, variance = family.terms(z[0], rows.y).slope, family.terms(z[0], family.mean(z[0])).curvature
        pearson, freedom = rows.weighted(slope**2 / variance).sum(), rows.total_weight - rank
        if family.dispersion is None:
            covariance, quantile = covariance * pearson / freedom, float(special.stdtrit(freedom, 0.975))
        elif special.chdtrc(freedom, pearson / family.dispersion) < OVERDISPERSED:
            covariance = covariance @ gram(slope**2) @ covariance
            notes.append(
                f"The target varies more than the {family.title} model expects, so the standard errors are the "
                "robust (sandwich) ones."
            )
    return Errors(np.where(is_endless, np.nan, roots(covariance)), notes, quantile)
