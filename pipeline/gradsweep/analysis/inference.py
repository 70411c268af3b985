"""The exact solution, its standard errors, and the features that can't be told apart."""

from dataclasses import dataclass

import numpy as np

from gradsweep.analysis.standard_errors import Errors, standard_errors, why_none
from gradsweep.core.design.base import MAX_SQUARE
from gradsweep.core.fit import Fit, as_weights
from gradsweep.core.solvers.fastest import optimum
from gradsweep.portable.preparation import Preparation
from gradsweep.settings import Settings
from gradsweep.stages import train
from gradsweep.stages.scale import Prepared

MOST_LEVELS = 1500  # features of a wide design that are factored within a few seconds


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
    estimate = preparation.in_table_units(contrasts(best))
    if objective.rows.features > (MAX_SQUARE if objective.is_narrow else MOST_LEVELS):
        why = f"With more than {MOST_LEVELS:,} features, there are no standard errors and no search for collinear ones."
        return Inference(best, estimate, Errors(None, [why]), [])

    lengths = np.maximum(np.linalg.norm(objective.factor.matrix, axis=0), 1e-300)
    _, values, right = np.linalg.svd(objective.factor.matrix / lengths)
    rank = int((values > 1e-10 * values[0]).sum())
    linked = np.abs(right[rank:].T @ right[rank:]) > 1e-8
    groups = sorted({tuple(np.flatnonzero(row[: objective.rows.features]).tolist()) for row in linked if row.any()})

    if why := why_none(objective, settings.train, fit, rank, lowest):
        errors = Errors(None, [f"There are no standard errors. {why}"])
    else:
        basis = right[:rank] / values[:rank, None] / lengths
        errors = standard_errors(objective, best, basis, _in_table_units(basis, preparation))
        assert errors.values is not None
        errors.values[:, np.flatnonzero(linked.any(axis=0))] = np.nan
        null = _in_table_units(right[rank:] / lengths, preparation)
        if not objective.intercept or np.abs(null[:, -1]).max(initial=0) > 1e-6:
            errors.values[:, -1] = np.nan
    return Inference(best, estimate, errors, list(map(list, groups)))


def _in_table_units(directions: np.ndarray, preparation: Preparation) -> np.ndarray:
    return preparation.in_table_units(
        np.pad(directions, ((0, 0), (0, len(preparation.scales) + 1 - directions.shape[1])))
    )
