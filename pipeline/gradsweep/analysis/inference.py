"""The exact solution, its standard errors, and the features that can't be told apart."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from gradsweep.core.design.dense import Dense
from gradsweep.core.fit import Fit, as_weights
from gradsweep.core.objective import Objective
from gradsweep.core.solvers.fastest import optimum
from gradsweep.portable.preparation import Preparation
from gradsweep.settings import Settings
from gradsweep.stages import train
from gradsweep.stages.scale import Prepared

HESSIAN_WORK = 1e11  # multiply-adds
OVERDISPERSED = 0.01  # the chance below which counts are taken to vary more than Poisson's do


class Errors(NamedTuple):
    values: np.ndarray | None  # NaN for a weight that the rows don't determine
    note: str = ""  # why there are none, or what they assume
    quantile: float = float(special.ndtri(0.975))  # of a 95% interval


@dataclass(frozen=True)
class Inference:
    """Arrays are (outputs, features + 1). Softmax weights are relative to the first class's."""

    optimum: np.ndarray  # in scaled units
    estimate: np.ndarray  # the same in the table's units
    errors: Errors
    collinear: list[list[int]]  # sets of features that are linear combinations of each other


def contrasts(weights: np.ndarray) -> np.ndarray:
    """Softmax is unchanged by adding the same to every class, so only differences mean anything."""
    return weights[..., 1:, :] - weights[..., :1, :] if weights.shape[-2] > 1 else weights


def infer(prepared: Prepared, settings: Settings, fit: Fit) -> Inference:
    preparation, objective = prepared.preparation, train.objective(prepared, settings)
    parameters, (lowest,) = optimum(objective, np.array([fit.l1]), np.array([fit.l2]))
    best = as_weights(parameters, objective)[0]

    lengths = np.maximum(np.linalg.norm(objective.factor.matrix, axis=0), 1e-300)
    _, values, right = np.linalg.svd(objective.factor.matrix / lengths)
    rank = int((values > 1e-10 * values[0]).sum())
    linked = np.abs(right[rank:].T @ right[rank:]) > 1e-8
    groups = sorted({tuple(np.flatnonzero(row[: objective.rows.features]).tolist()) for row in linked if row.any()})

    if why := _why_no_errors(objective, settings, fit, rank, lowest):
        errors = Errors(None, f"There are no standard errors. {why}")
    else:
        errors = _errors(objective, preparation, best, right[:rank] / values[:rank, None] / lengths)
        assert errors.values is not None
        errors.values[:, np.flatnonzero(linked.any(axis=0))] = np.nan
        null = _in_table_units(right[rank:] / lengths, preparation)
        if not objective.intercept or np.abs(null[:, -1]).max(initial=0) > 1e-6:
            errors.values[:, -1] = np.nan
    return Inference(best, preparation.in_table_units(contrasts(best)), errors, list(map(list, groups)))


def _why_no_errors(objective: Objective, settings: Settings, fit: Fit, rank: int, lowest: float) -> str:
    family, rows = objective.family, objective.rows.sample
    if not family.has_likelihood:
        return f"The usual ones don't hold for {family.title} regression."
    if fit.l1 or fit.l2:
        return "They hold for unpenalised fits: train with train.l1=0 and train.l2=0 to see them."
    if settings.train.class_weight != "none" or (rows.weights is not None and (rows.weights % 1).any()):
        return "They hold only where each row's weight is a count of rows."
    if rows.total_weight <= rank:
        return "There are no more rows than weights."
    if rows.count * (rank * family.outputs) ** 2 > HESSIAN_WORK and not family.is_quadratic:
        return "This model is too large to compute them quickly."
    if family.has_classes and not lowest > 1e-6 * objective.baseline:
        return "The classes are separable, so no finite weights are best."
    return ""


def _errors(objective: Objective, preparation: Preparation, best: np.ndarray, basis: np.ndarray) -> Errors:
    """From the expected information. In the basis (rank, inputs), the features are white."""
    family, rows, rank = objective.family, objective.rows.sample, len(basis)
    z = np.array([rows.predictor(each) for each in best])
    if family.is_quadratic:
        information = rows.total_weight * np.eye(rank)
    else:
        white = Dense(np.column_stack([rows.x, np.ones(rows.count)])[:, : objective.inputs] @ basis.T)
        information = family.hessian(
            z, family.mean(z[0]), lambda each: white.gram(False, rows.weighted(each), np.zeros(rank))
        )
        information = information[rank:, rank:] if family.outputs > 1 else information
    covariance, in_units = np.linalg.pinv(information, 1e-14, hermitian=True), _in_table_units(basis, preparation)
    blocks = [covariance[first : first + rank, first : first + rank] for first in range(0, len(covariance), rank)]
    values = np.sqrt(np.abs([(in_units * (block @ in_units)).sum(axis=0) for block in blocks]))
    note = "The standard errors count a row of weight n as n rows. " if rows.weights is not None else ""
    if family.has_classes:
        return Errors(values, note)

    slope, variance = family.terms(z[0], rows.y).slope, family.formula(z[0], family.mean(z[0]), *family.parameters)[2]
    pearson, freedom = rows.weighted(slope**2 / variance).sum(), rows.total_weight - rank
    if family.dispersion is not None:
        if special.chdtrc(freedom, pearson / family.dispersion) > OVERDISPERSED:
            return Errors(values * family.dispersion**0.5, note)
        note += (
            f"The target varies {pearson / freedom:.3g} times as much as the {family.title} model expects, "
            "so the standard errors are widened to match."
        )
    return Errors(values * (pearson / freedom) ** 0.5, note, float(special.stdtrit(freedom, 0.975)))


def _in_table_units(directions: np.ndarray, preparation: Preparation) -> np.ndarray:
    return preparation.in_table_units(
        np.pad(directions, ((0, 0), (0, len(preparation.scales) + 1 - directions.shape[1])))
    )
