"""A model is a preparation plus weights."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .preparation import Preparation


def logits(weights: np.ndarray, x: np.ndarray) -> np.ndarray:
    """(…, outputs, features + 1) and (rows, features) → (…, outputs, rows)."""
    flat = weights.reshape(-1, weights.shape[-1])
    z = flat[:, :-1] @ x.T
    z += flat[:, -1:]
    return z.reshape(*weights.shape[:-1], len(x))


def log_probabilities(z: np.ndarray) -> np.ndarray:
    """(…, outputs, rows) → (…, classes, rows). Two classes have one output, the second's logit."""
    if z.shape[-2] == 1:
        z = np.concatenate([np.zeros_like(z), z], axis=-2)
    z = z - z.max(axis=-2, keepdims=True)
    return z - np.log(np.exp(z).sum(axis=-2, keepdims=True))


def decide(z: np.ndarray, threshold: Any) -> np.ndarray:
    """Class codes (…, rows). The positive class needs a probability above the threshold."""
    if z.shape[-2] > 1:
        return z.argmax(axis=-2)
    return (z[..., 0, :] > np.log(threshold / (1 - threshold))).astype(np.int8)


@dataclass(frozen=True)
class Model:
    preparation: Preparation
    weights: np.ndarray  # (outputs, features + 1) in scaled units, with the intercept last
    threshold: float = 0.5
    parameters: dict[str, float] = field(default_factory=dict)  # of its loss, such as the quantile

    def predict(self, raw: Any, params: Any = None) -> pd.DataFrame:
        """A `prediction` for each raw row and, for classes, a `probability_<label>` for each."""
        if isinstance(raw, dict):
            raw = {name: np.atleast_1d(values) for name, values in raw.items()}
        frame = pd.DataFrame(raw.get() if hasattr(type(raw), "__cuda_array_interface__") else raw)
        frame = self.preparation.named(frame) if isinstance(frame.columns, pd.RangeIndex) else frame
        typed = self.preparation.read(frame)
        return self.outputs(self.preparation.matrix(typed), self.preparation.target.offset(typed)).set_axis(frame.index)

    def outputs(self, x: np.ndarray, offset: np.ndarray | None = None) -> pd.DataFrame:
        target, z = self.preparation.target, logits(self.weights, x)
        if not target.classes:
            return pd.DataFrame({"prediction": target.restored(z[0] if offset is None else z[0] + offset)})
        probabilities = zip(target.classes, np.exp(log_probabilities(z)), strict=True)
        columns = {f"probability_{label}": values for label, values in probabilities}
        return pd.DataFrame({"prediction": _typed(target.classes)[decide(z, self.threshold)], **columns})

    def contributions(self, x: np.ndarray) -> pd.DataFrame:
        """What each column adds to the predicted output's logit, compared with the average training row."""
        preparation = self.preparation
        chosen = logits(self.weights, x).argmax(axis=0)
        each = (x - preparation.scaled(np.array(preparation.means))) * self.weights[chosen, :-1]
        names, starts = np.unique(preparation.sources, return_index=True)
        return pd.DataFrame(np.add.reduceat(each, np.sort(starts), axis=1), columns=names[starts.argsort()])

    def to_json(self) -> str:
        stored = {"weights": self.weights.tolist(), "threshold": self.threshold, "parameters": self.parameters}
        return json.dumps({"preparation": self.preparation.to_dict(), **stored}, ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str) -> "Model":
        stored = json.loads(text)
        return cls(Preparation.from_dict(stored.pop("preparation")), np.array(stored.pop("weights")), **stored)


def _typed(labels: list[str]) -> np.ndarray:
    """Labels as pandas would have read them, so that predictions compare equal to the user's column."""
    if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", label, re.ASCII) for label in labels):
        return np.array([int(label) for label in labels])
    if sorted(labels) == ["False", "True"]:
        return np.array([label == "True" for label in labels])
    return np.array(labels, object)
