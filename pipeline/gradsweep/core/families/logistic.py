"""The log loss, of two classes or more. y holds their codes, from 0."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gradsweep.core.design.dataset import Rows
from gradsweep.core.device import Array
from gradsweep.core.elementary import decay
from gradsweep.core.families.base import Family


class Logistic(Family):
    title = "logistic"
    curvature_bound = 0.25
    has_classes = True
    has_likelihood = True
    dispersion = 1.0
    baseline_name = "commonest class"

    @staticmethod
    def formula(z: Array, y: Array) -> tuple[Array, ...]:
        """log(1 + e^−margin), whose log is left to the kernel, which takes one for many rows."""
        one = np.float32(1)  # a plain 1 would widen float32 in compiled code
        sign = y + y - one
        margin = sign * z
        odds = decay(-np.abs(z))  # of the less likely class
        total = one + odds
        slope = -sign * np.maximum(odds, margin < 0) / total
        return np.maximum(-margin, np.float32(0)), slope, odds / (total * total), total

    @classmethod
    def of(cls, settings: Mapping[str, Any], classes: int = 2) -> Family:
        return Softmax(classes) if classes > 2 else cls()

    def mean(self, z: Array) -> Array:
        return np.exp(-np.logaddexp(0, -z))

    def intercept_only(self, rows: Rows) -> np.ndarray:
        logs = np.log(np.maximum(rows.class_shares(max(2, self.outputs)), 1e-300))
        return logs if self.outputs > 1 else logs[1:] - logs[0]

    def baseline_cost(self, rows: Rows, intercepts: np.ndarray) -> float:
        z = intercepts if self.outputs > 1 else np.append(0, intercepts)
        return float(rows.class_shares(len(z)) @ (np.logaddexp.reduce(z) - z))


@dataclass(frozen=True)
class Softmax(Logistic):
    """log Σ e^z − z[y], with an output for each class. That is no scalar formula, so each kernel has its own."""

    classes: int
    title = "softmax"
    curvature_bound = 0.5

    @property
    def outputs(self) -> int:
        return self.classes

    def hessian(self, z: np.ndarray, y: np.ndarray, gram: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """A row's curvature between two classes is −p·p', and that within a class is minus the sum of its others."""
        p = np.exp(z - np.logaddexp.reduce(z))
        pairs = {(a, b): -gram(p[a] * p[b]) for a, b in itertools.combinations(range(self.classes), 2)}
        blocks: list[list[Array]] = [
            [pairs.get((min(a, b), max(a, b)), 0) for b in range(self.classes)] for a in range(self.classes)
        ]
        for a, row in enumerate(blocks):
            row[a] = -sum(row)
        return np.block(blocks)
