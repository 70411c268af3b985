"""A model applied to new rows, a block at a time, with a tally of what was unusual in them."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from gradsweep.core.design.dataset import Dataset
from gradsweep.core.design.dense import Dense
from gradsweep.errors import InputError
from gradsweep.portable import cells, dates
from gradsweep.portable.column import Column, Kind
from gradsweep.portable.model import Model
from gradsweep.portable.preparation import Form, find
from gradsweep.scoring.losses import family_for
from gradsweep.scoring.metrics import measure_one
from gradsweep.scoring.sums import Models
from gradsweep.settings import Data, as_override
from gradsweep.tables.column_types import TWO_WAYS, ColumnTypes, explain


class Predictor:
    """Cells are read as the training table's were, unless the settings in `data` say otherwise."""

    def __init__(self, model: Model, first: pd.DataFrame, form: Form, data: Data) -> None:
        preparation, target = model.preparation, model.preparation.target
        self.found = {column.name: find(column.name, first.columns) for column in preparation.needed}
        if absent := [name for name, match in self.found.items() if match is None]:
            raise InputError(f"The model needs {', '.join(map(repr, absent))}, which the input lacks.")
        self.data, self.target_name = data, find(target.column.name, first.columns)
        self.weight_name = target.weight and find(target.weight.name, first.columns)
        self.family = family_for(target, model.parameters)
        # These formats hold numbers as numbers, so their text has a point whatever the training file had.
        has_own_numbers = form.kind in ("workbook", "json") and form.kind != preparation.form.kind
        decimal = "point" if data.decimal == "auto" and has_own_numbers else data.decimal

        def told(column: Column) -> Column:
            column = column if decimal == "auto" else replace(column, decimal=decimal)
            column = replace(column, first_year=data.first_year) if isinstance(data.first_year, int) else column
            return replace(column, day_first=data.day_first) if isinstance(data.day_first, bool) else column

        exposure, weight = (each and told(each) for each in (target.exposure, target.weight))
        preparation = replace(
            preparation,
            target=replace(target, column=told(target.column), exposure=exposure, weight=weight),
            columns=[told(column) for column in preparation.columns],
            missing=[*preparation.missing, *data.missing],
        )
        self.model = replace(model, preparation=preparation)
        self._contested = self._contested_columns(first, form) if data.decimal == "auto" else []
        self.gaps: Counter[str] = Counter()
        self.unseen: Counter[str] = Counter()
        self.far: Counter[str] = Counter()
        self._scored: list[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]] = []

    def __call__(self, raw: pd.DataFrame, reasons: int = 0) -> pd.DataFrame:
        preparation = self.model.preparation
        for name in self._contested:
            _refuse_two_ways(name, raw[name])
        try:
            typed = preparation.read(raw)
            offset = preparation.target.offset(typed)
        except cells.UnreadableCell as error:
            if error.expected == "a date" and re.match(dates.DAY_OR_MONTH_FIRST, error.cell.strip()):
                error.expected = "a date in the training table's form"
                hint = "Say which comes first, with --set data.day_first=true or --set data.day_first=false."
            elif preparation.target.exposure and error.column == preparation.target.exposure.name:
                hint = "Mend it. For the expected amount per unit of exposure, write 1."
            else:
                hint = f"Mend it, or add --set {as_override('data.missing', [*self.data.missing, error.cell.strip()])}."
            raise explain(error, hint) from None
        for column in preparation.columns:
            self._tally(column, typed[column.name], raw[self.found[column.name]])
        z = self.model.logits(typed)
        if self.target_name:
            self._score(z, offset, raw)
        outputs = self.model.outputs(z)
        if reasons:
            contributions = self.model.contributions(typed, z)
            order = np.argsort(-np.abs(contributions.to_numpy()), axis=1, kind="stable")
            for place, chosen in enumerate(order.T[:reasons], 1):
                outputs[f"reason_{place}"] = contributions.columns[chosen]
                outputs[f"contribution_{place}"] = contributions.to_numpy()[np.arange(len(raw)), chosen]
        return outputs.set_axis(raw.index)

    def metrics(self) -> tuple[int, dict[str, float]]:
        """How many rows had a known target, and the defined metrics on them."""
        if not any(len(y) for _, y, _, _ in self._scored):
            return 0, {}
        z, y, weights, offset = map(np.concatenate, zip(*self._scored, strict=True))
        rows = Dataset(Dense(z), y, weights if self.weight_name else None, offset)
        as_they_are = np.eye(z.shape[1], z.shape[1] + 1)[None]  # the logits stand in for the features
        models = Models(self.model.preparation.target, self.family, as_they_are, np.array([[self.model.threshold]]))
        return len(y), {name: value for name, value in measure_one(models, rows).items() if name != "cost"}

    def _contested_columns(self, first: pd.DataFrame, form: Form) -> list[str]:
        """The number columns whose decimal mark this file contradicts, there or in another such column."""
        columns = self.model.preparation.needed
        marks = {self.found[column.name]: column.decimal for column in columns if column.kind == Kind.NUMBER}
        types = ColumnTypes(first[list(marks)], form, self.data)
        wrong = {mark for name, mark in marks.items() if types.marks.get(name) == {cells.OTHER_MARK[mark]}}
        return [name for name, mark in marks.items() if mark in wrong and name in types.samples]

    def _tally(self, column: Column, values: pd.Series, raw: pd.Series) -> None:
        if column.kind == Kind.CATEGORY:
            gaps = (values == "").to_numpy()
            unseen = (column.codes(values.array) < 0) & ~gaps
        else:
            gaps, unseen = values.isna().to_numpy(), np.zeros(len(values), bool)
            if column.kind == Kind.ORDINAL:
                unseen = gaps & ~cells.categories(raw, self.model.preparation.missing).isin(["", *cells.GAP_WORDS])
            elif column.usual:
                self.far += Counter({column.name: int(((values < column.usual[0]) | (values > column.usual[1])).sum())})
        self.gaps += Counter({column.name: int((gaps & ~unseen).sum())})
        self.unseen += Counter({column.name: int(unseen.sum())})

    def _score(self, z: np.ndarray, offset: np.ndarray | None, raw: pd.DataFrame) -> None:
        """A row whose target or weight can't be read or can't be one is not scored; it never stops a prediction."""
        preparation, weight = self.model.preparation, self.model.preparation.target.weight
        y = self._leniently(preparation.read_target, raw[self.target_name])
        weights, offset = np.ones(len(y)), np.zeros(len(y)) if offset is None else offset
        if weight and self.weight_name:
            weights = self._leniently(lambda each: weight.read(each, preparation.missing, False), raw[self.weight_name])
        known = ~np.isnan(y) & self.family.takes(y) & (weights > 0) & np.isfinite(offset)
        y = y[known].astype(np.int64) if preparation.target.classes else y[known]
        self._scored.append((z.T[known] - offset[known, None], y, weights[known], offset[known]))

    def _leniently(self, read: Callable[[pd.Series], np.ndarray], raw: pd.Series) -> np.ndarray:
        try:
            return read(raw)
        except cells.UnreadableCell:
            point, comma = (cells.numbers(raw, mark, self.model.preparation.missing)[1] for mark in cells.NUMBER)
            return read(raw.mask(point & comma))


def _refuse_two_ways(name: str, raw: pd.Series) -> None:
    is_doubtful = pc.match_substring_regex(cells.bare(cells.words(raw)), TWO_WAYS).fill_null(False)
    if is_doubtful.true_count:
        row = int(is_doubtful.to_numpy(zero_copy_only=False).argmax())
        raise InputError(
            f"Line {raw.index[row]}, column {name!r}: {raw.iloc[row]!r} can be read in two ways, since other cells "
            "lack the training table's decimal mark. Add --set data.decimal=point or --set data.decimal=comma."
        )
