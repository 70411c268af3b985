"""A model applied to new rows, a block at a time, with a tally of what was unusual in them."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from gradsweep.errors import InputError
from gradsweep.portable import cells
from gradsweep.portable.model import Model, logits
from gradsweep.portable.preparation import Column, find
from gradsweep.settings import Data, spell
from gradsweep.stages.column_types import Evidence, explain
from gradsweep.stages.metrics import measure


class Predictor:
    """Columns have the training table's types, but this file's own decimal mark and date order."""

    def __init__(self, model: Model, first: pd.DataFrame, separator: str, data: Data) -> None:
        preparation, target = model.preparation, model.preparation.target.column
        found = {column.name: find(column.name, first.columns) for column in preparation.columns}
        if absent := [name for name, match in found.items() if match is None]:
            raise InputError(f"The model needs {', '.join(map(repr, absent))}, which the input lacks.")
        self.data, self.target_name = data, find(target.name, first.columns)
        missing = [*preparation.missing, *data.missing]
        evidence = Evidence(first, separator, replace(data, missing=tuple(missing)))

        def adapted(column: Column, name: str) -> Column:
            if column.kind == "date":
                day_first = evidence.day_first(name)
                return replace(column, day_first=column.day_first if day_first is None else day_first)
            return (
                replace(column, decimal=evidence.decimal(name, column.decimal)) if column.kind == "number" else column
            )

        columns = [adapted(column, found[column.name]) for column in preparation.columns]
        self.model = replace(model, preparation=replace(preparation, columns=columns, missing=missing))
        self.target = adapted(target, self.target_name) if self.target_name else target
        self.found = found
        self.gaps: Counter[str] = Counter()
        self.unseen: Counter[str] = Counter()
        self._scored: list[tuple[np.ndarray, np.ndarray]] = []

    def __call__(self, raw: pd.DataFrame, reasons: int = 0) -> pd.DataFrame:
        preparation = self.model.preparation
        try:
            typed = preparation.read(raw)
        except cells.UnreadableCell as error:
            hint = f"Mend it, or add --set {spell('data.missing', [*self.data.missing, error.cell.strip()])}."
            dates = " If its day and month could be swapped, add --set data.day_first=true or false."
            raise explain(error, hint + dates * (error.expected == "a date")) from None
        for column in preparation.columns:
            self._tally(column, typed[column.name], raw[self.found[column.name]])
        x = preparation.matrix(typed)
        if self.target_name:
            self._score(x, raw[self.target_name])
        outputs = self.model.outputs(x)
        if reasons:
            contributions = self.model.contributions(x)
            order = np.argsort(-np.abs(contributions.to_numpy()), axis=1, kind="stable")
            for place, chosen in enumerate(order.T[:reasons], 1):
                outputs[f"reason_{place}"] = contributions.columns[chosen]
                outputs[f"contribution_{place}"] = contributions.to_numpy()[np.arange(len(x)), chosen]
        return outputs.set_axis(raw.index)

    def metrics(self) -> tuple[int, dict[str, float]]:
        """How many rows had a known target, and the defined metrics on them."""
        if not any(len(y) for _, y in self._scored):
            return 0, {}
        z, y = (np.concatenate(each, axis=-1) for each in zip(*self._scored, strict=True))
        found = measure(z[None], y, self.model.preparation.target, np.array([self.model.threshold]))
        return len(y), {name: value.item() for name, value in found.items() if np.isfinite(value) and name != "cost"}

    def _tally(self, column: Column, values: pd.Series, raw: pd.Series) -> None:
        if column.kind == "category":
            gaps = (values == "").to_numpy()
            unseen = (column.codes(values) < 0) & ~gaps
        else:
            gaps, unseen = values.isna().to_numpy(), np.zeros(len(values), bool)
            if column.kind == "ordinal":
                unseen = gaps & ~cells.categories(raw, self.model.preparation.missing).isin(["", *cells.GAP_WORDS])
        self.gaps += Counter({column.name: int((gaps & ~unseen).sum())})
        self.unseen += Counter({column.name: int(unseen.sum())})

    def _score(self, x: np.ndarray, raw: pd.Series) -> None:
        """A target that can't be read is not known; it never stops a prediction."""
        missing = self.model.preparation.missing
        if self.target.kind == "number":
            y, unreadable = cells.numbers(raw, self.target.decimal, missing)
            known = ~np.isnan(y) & ~unreadable
        else:
            y = replace(self.target, kind="ordinal").read(raw, missing, strict=False)
            known = ~np.isnan(y)
        y = y[known].astype(np.int64) if self.model.preparation.target.classes else y[known]
        self._scored.append((logits(self.model.weights, x)[:, known], y))
