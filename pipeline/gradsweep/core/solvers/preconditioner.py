"""An inverse of the Hessian for designs too wide to factor: exact among the numbers and within each category.

Levels differ widely in their curvature, and a level whose rows all have one class loses its own as training goes on.
So it can be measured afresh, by how much the gradient changes when the intercept is nudged.
"""

from typing import NamedTuple

import numpy as np

from gradsweep.core.landscape import Landscape, Point
from gradsweep.core.objective import Objective

NUDGE = 0.01  # of a typical z
REACH = 2.0  # typical z's that its own slope may move a level in one step
FLATTEST = 1e-12  # of the typical curvature


class Preconditioner(NamedTuple):
    """Each array is (runs, outputs, …), and is for centred features."""

    means: np.ndarray  # of the features, with each row weighted by its curvature
    gains: np.ndarray  # 1 over the diagonal, with any intercept last
    is_flat: np.ndarray  # a level with no slope, curvature or penalty, which has no reason to move
    block: np.ndarray  # of the numbers
    among_numbers: np.ndarray  # its inverse
    within_categories: tuple[np.ndarray, ...]  # for each, the u with which the inverse of its block is the gains + u·uᵀ

    @classmethod
    def typical(cls, on: Landscape) -> "Preconditioner":
        objective, outline = on.objective, on.objective.outline
        overall = np.full((on.batch.runs, objective.outputs, 1), objective.typical_curvature * outline.total)
        return cls._of(on, overall, overall, np.tile(outline.means, overall.shape))

    @classmethod
    def measured(cls, at: Point, on: Landscape) -> "Preconditioner":
        """It takes a pass for each output, and needs an intercept."""
        objective, outline, unit = on.objective, on.objective.outline, typical_z(on.objective)
        shape = on.batch.runs, objective.outputs, objective.inputs
        gradient = (at.gradient if on.penalty.l2 is None else at.gradient - on.penalty.l2 * at.weights).reshape(shape)
        change = np.empty(shape)  # each output's row of the Hessian for its own intercept
        for output in range(objective.outputs):
            nudged = at.weights.reshape(shape).copy()
            nudged[:, output, -1] += NUDGE * unit
            change[:, output] = objective.loss(nudged.reshape(at.weights.shape))[1].reshape(shape)[:, output]
        change = (change - gradient) / (NUDGE * unit)

        def on_own_rows(sums: np.ndarray) -> np.ndarray:
            return (sums[..., :-1] - outline.blanks * sums[..., -1:]) / (outline.means - outline.blanks) / outline.total

        least = FLATTEST * objective.typical_curvature
        overall = np.maximum(np.maximum(change[..., -1:], np.abs(gradient[..., -1:]) / (REACH * unit)), least)
        own = np.maximum(np.maximum(on_own_rows(change), np.abs(on_own_rows(gradient)) / (REACH * unit)), least)
        means = np.where(change[..., -1:] > least, change[..., :-1] / change[..., -1:], outline.means)
        return cls._of(on, overall, np.where(np.isfinite(own), own * outline.total, overall), means)

    @classmethod
    def _of(cls, on: Landscape, overall: np.ndarray, own: np.ndarray, means: np.ndarray) -> "Preconditioner":
        """From the mean curvature of all the rows, and of each feature's."""
        outline, l2 = on.objective.outline, on.batch.l2[:, None, None]
        diagonal = np.concatenate([own * outline.variances + l2, overall], axis=2)[..., : on.objective.inputs]
        chosen, covariance = outline.numbers
        block = overall[..., None] * (covariance + 1e-10 * np.diag(np.diag(covariance))) + l2[..., None] * np.eye(
            len(chosen)
        )
        within = []
        for features, heights, shares in outline.categories:  # by Sherman and Morrison's formula
            mass = np.broadcast_to(own, means.shape)[..., features] * shares
            diagonal[..., features] = mass * heights**2 + l2
            held = l2 / np.maximum(diagonal[..., features], 1e-300)  # the share of each level's curvature that is l2
            rest = overall * (1 - shares.sum()) + np.vecdot(mass, held)[..., None]
            within.append(np.where((rest > 1e-9 * overall) & (mass > 0), (1 - held) / heights / np.sqrt(rest), 0))
        is_unpenalised = l2 + on.batch.l1[:, None, None] == 0
        is_flat = is_unpenalised & (own <= FLATTEST * on.objective.typical_curvature * outline.total)
        gains = np.where(diagonal > 0, 1 / diagonal, 0)
        return cls(means, gains, is_flat, block, np.linalg.inv(block), tuple(within))

    def __call__(self, gradient: np.ndarray, on: Landscape, is_free: np.ndarray | None = None) -> np.ndarray:
        """Weights that are not free don't move."""
        by_output, objective = gradient.reshape(self.gains.shape), on.objective
        if objective.outputs == 1 or is_free is not None:
            return self._apply(by_output, on, is_free).reshape(gradient.shape)
        common = by_output.mean(axis=1, keepdims=True)  # to all classes, which only the penalty feels
        move = self._apply(by_output - common, on, None)
        penalised = (on.batch.l2[:, None, None] > 0) & objective.is_penalised[: objective.inputs]
        move += np.where(penalised, common / on.batch.l2[:, None, None], 0) - move.mean(axis=1, keepdims=True)
        return move.reshape(gradient.shape)

    def _apply(self, gradient: np.ndarray, on: Landscape, is_free: np.ndarray | None) -> np.ndarray:
        features, outline, (chosen, _) = self.means.shape[2], on.objective.outline, on.objective.outline.numbers
        centred = gradient.copy()
        if on.objective.intercept:
            centred[..., :features] -= self.means * gradient[..., features:]
        move = centred * self.gains
        if is_free is None:
            move[..., chosen] = np.matvec(self.among_numbers, centred[..., chosen])
            for category, u in zip(outline.categories, self.within_categories, strict=True):
                move[..., category.features] += u * np.vecdot(u, centred[..., category.features])[..., None]
        else:
            is_free = is_free.reshape(move.shape)
            linked = (is_free[..., chosen, None] & is_free[..., None, chosen]) | np.eye(len(chosen), dtype=bool)
            move[..., chosen] = np.linalg.solve(self.block * linked, centred[..., chosen, None])[..., 0]
            move *= is_free
        move[..., features:] -= np.vecdot(self.means, move[..., :features])[..., None]
        return move


def typical_z(objective: Objective) -> float:
    if objective.family.has_classes or objective.family.link == "log":
        return 1.0
    return (objective.baseline / objective.typical_curvature) ** 0.5 or 1.0
