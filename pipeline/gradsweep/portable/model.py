"""A model is a preparation plus weights."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .column import Kind
from .preparation import Preparation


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
        if hasattr(raw, "tocsr"):  # a sparse matrix of the features themselves
            if raw.shape[1] != self.preparation.size:
                raise ValueError(f"The matrix has {raw.shape[1]:,} columns, and the model {self.preparation.size:,}.")
            weights = self.preparation.in_table_units(self.weights)
            return self.outputs((raw @ weights[:, :-1].T + weights[:, -1]).T)
        if isinstance(raw, dict):
            raw = {name: np.atleast_1d(values) for name, values in raw.items()}
        frame = pd.DataFrame(raw.get() if hasattr(type(raw), "__cuda_array_interface__") else raw)
        frame = self.preparation.named(frame) if isinstance(frame.columns, pd.RangeIndex) else frame
        return self.outputs(self.logits(self.preparation.read(frame))).set_axis(frame.index)

    def logits(self, typed: pd.DataFrame) -> np.ndarray:
        """(outputs, rows), with any exposure."""
        z, offset = np.repeat(self._average[:, None], len(typed), axis=1), self.preparation.target.offset(typed)
        for effect in self._effects(typed):
            z += effect
        return z if offset is None else z + offset

    def outputs(self, z: np.ndarray) -> pd.DataFrame:
        target = self.preparation.target
        if not target.classes:
            return pd.DataFrame({"prediction": target.restored(z[0])})
        probabilities = zip(target.classes, np.exp(log_probabilities(z)), strict=True)
        columns = {f"probability_{label}": values for label, values in probabilities}
        return pd.DataFrame({"prediction": _typed(target.classes)[decide(z, self.threshold)], **columns})

    def contributions(self, typed: pd.DataFrame, z: np.ndarray) -> pd.DataFrame:
        """What each column adds to the predicted output's logit, compared with the average training row."""
        chosen = z.argmax(axis=0), np.arange(len(typed))
        return pd.DataFrame(
            dict(zip(self.preparation.spans, (each[chosen] for each in self._effects(typed)), strict=True))
        )

    def _effects(self, typed: pd.DataFrame) -> Iterator[np.ndarray]:
        """The same for every output, (outputs, rows), one column or product at a time."""
        preparation = self.preparation
        whole = preparation.unscaled(typed).T if preparation.products else np.zeros(0)
        for name, span in preparation.spans.items():
            column = preparation.column(name)
            if column and column.kind == Kind.CATEGORY:
                yield self._of_levels[name][:, column.codes(typed[name].array)]
            else:
                features = np.array([*column.features(typed[name])]) if column else whole[span]
                yield np.dot(self._slopes[:, span], features - self._means[span, None])

    @cached_property
    def _of_levels(self) -> dict[str, np.ndarray]:
        """The effect of each of a category's labels, and last that of an unseen level."""
        found = {}
        for column in (column for column in self.preparation.columns if column.kind == Kind.CATEGORY):
            span = self.preparation.spans[column.name]
            slopes = self._slopes[:, span]
            effects = np.column_stack(
                [np.zeros((len(slopes), int(column.has_reference))), slopes, slopes @ column.unseen]
            )
            found[column.name] = effects - (slopes @ self._means[span])[:, None]
        return found

    @cached_property
    def _slopes(self) -> np.ndarray:
        return self.weights[:, :-1] / self.preparation.scales

    @cached_property
    def _means(self) -> np.ndarray:
        return np.array(self.preparation.means)

    @cached_property
    def _average(self) -> np.ndarray:
        """The logits of the average training row."""
        return self.weights[:, -1] + self._slopes @ (self._means - self.preparation.centres)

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
