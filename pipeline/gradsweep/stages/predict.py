"""A model applied to new rows, a block at a time, with a tally of what was unusual in them."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from gradsweep.errors import InputError
from gradsweep.portable import cells, dates
from gradsweep.portable.column import Column
from gradsweep.portable.model import Model, logits
from gradsweep.portable.preparation import Form, find
from gradsweep.settings import Data, spell
from gradsweep.stages.metrics import measure
from gradsweep.tables.column_types import TWO_WAYS, ColumnTypes, explain


class Predictor:
    """Cells are read as the training table's were, unless the settings in `data` say otherwise."""

    def __init__(self, model: Model, first: pd.DataFrame, form: Form, data: Data) -> None:
        preparation, target = model.preparation, model.preparation.target
        self.found = {column.name: find(column.name, first.columns) for column in preparation.columns}
        if absent := [name for name, match in self.found.items() if match is None]:
            raise InputError(f"The model needs {', '.join(map(repr, absent))}, which the input lacks.")
        self.data, self.target_name = data, find(target.column.name, first.columns)
        # These formats hold numbers as numbers, so their text has a point whatever the training file had.
        has_own_numbers = form.kind in ("workbook", "json") and form.kind != preparation.form.kind
        decimal = "point" if data.decimal == "auto" and has_own_numbers else data.decimal

        def told(column: Column) -> Column:
            column = column if decimal == "auto" else replace(column, decimal=decimal)
            column = replace(column, first_year=data.first_year) if isinstance(data.first_year, int) else column
            return replace(column, day_first=data.day_first) if isinstance(data.day_first, bool) else column

        preparation = replace(
            preparation,
            target=replace(target, column=told(target.column)),
            columns=[told(column) for column in preparation.columns],
            missing=[*preparation.missing, *data.missing],
        )
        self.model = replace(model, preparation=preparation)
        self._contested = self._contested_columns(first, form) if data.decimal == "auto" else []
        self.gaps: Counter[str] = Counter()
        self.unseen: Counter[str] = Counter()
        self.far: Counter[str] = Counter()
        self._scored: list[tuple[np.ndarray, np.ndarray]] = []

    def __call__(self, raw: pd.DataFrame, reasons: int = 0) -> pd.DataFrame:
        preparation = self.model.preparation
        for name in self._contested:
            _refuse_two_ways(name, raw[name])
        try:
            typed = preparation.read(raw)
        except cells.UnreadableCell as error:
            if error.expected == "a date" and re.match(dates.DAY_OR_MONTH_FIRST, error.cell.strip()):
                error.expected = "a date in the training table's form"
                hint = "Say which comes first, with --set data.day_first=true or --set data.day_first=false."
            else:
                hint = f"Mend it, or add --set {spell('data.missing', [*self.data.missing, error.cell.strip()])}."
            raise explain(error, hint) from None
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

    def _contested_columns(self, first: pd.DataFrame, form: Form) -> list[str]:
        """The number columns whose decimal mark this file contradicts, there or in another such column."""
        columns = self.model.preparation.columns
        marks = {self.found[column.name]: column.decimal for column in columns if column.kind == "number"}
        types = ColumnTypes(first[list(marks)], form, self.data)
        wrong = {mark for name, mark in marks.items() if types.marks.get(name) == {cells.OTHER_MARK[mark]}}
        return [name for name, mark in marks.items() if mark in wrong and name in types.samples]

    def _tally(self, column: Column, values: pd.Series, raw: pd.Series) -> None:
        if column.kind == "category":
            gaps = (values == "").to_numpy()
            unseen = (column.codes(values.array) < 0) & ~gaps
        else:
            gaps, unseen = values.isna().to_numpy(), np.zeros(len(values), bool)
            if column.kind == "ordinal":
                unseen = gaps & ~cells.categories(raw, self.model.preparation.missing).isin(["", *cells.GAP_WORDS])
            elif column.usual:
                self.far += Counter({column.name: int(((values < column.usual[0]) | (values > column.usual[1])).sum())})
        self.gaps += Counter({column.name: int((gaps & ~unseen).sum())})
        self.unseen += Counter({column.name: int(unseen.sum())})

    def _score(self, x: np.ndarray, raw: pd.Series) -> None:
        """A target that can't be read is not known; it never stops a prediction."""
        preparation = self.model.preparation
        try:
            y = preparation.read_target(raw)
        except cells.UnreadableCell:
            point, comma = (cells.numbers(raw, mark, preparation.missing)[1] for mark in cells.NUMBER)
            y = preparation.read_target(raw.mask(point & comma))
        known = ~np.isnan(y)
        y = y[known].astype(np.int64) if preparation.target.classes else y[known]
        self._scored.append((logits(self.model.weights, x)[:, known], y))


def _refuse_two_ways(name: str, raw: pd.Series) -> None:
    is_doubtful = pc.match_substring_regex(cells.bare(cells.words(raw)), TWO_WAYS).fill_null(False)
    if is_doubtful.true_count:
        row = int(is_doubtful.to_numpy(zero_copy_only=False).argmax())
        raise InputError(
            f"Line {raw.index[row]}, column {name!r}: {raw.iloc[row]!r} can be read in two ways, since other cells "
            "lack the training table's decimal mark. Add --set data.decimal=point or --set data.decimal=comma."
        )
