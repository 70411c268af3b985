"""Typed columns, with a note of each decision that could have gone another way and the setting that turns it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from gradsweep.portable import cells, dates
from gradsweep.portable.column import Column, Kind
from gradsweep.settings import Data, as_override
from gradsweep.tables import placeholders
from gradsweep.tables.spellings import Levels


@dataclass
class Typed:
    data: Data
    verbatim: list[str]  # the columns that the setting lists
    columns: dict[str, Column] = field(default_factory=dict)  # a category's has every level
    values: dict[str, Any] = field(default_factory=dict)
    levels: dict[str, Levels] = field(default_factory=dict)
    set_aside: dict[str, str] = field(default_factory=dict)  # column → why
    decisions: dict[str, list[str]] = field(default_factory=dict)  # column → notes

    def note(self, name: str, text: str) -> None:
        self.decisions.setdefault(name, []).append(text)

    def blank_placeholders(self, kept: list[str], target: str) -> None:
        """Except in the `kept` columns. The note goes with the target, so that it is always shown."""
        numbers = {n: self.values[n] for n, c in self.columns.items() if c.kind == Kind.NUMBER}
        found = {n: values for n, values in placeholders.among_numbers(numbers).items() if n not in kept}
        counts: dict[float, dict[str, int]] = {}
        for name, values in found.items():
            for value in values:
                counts.setdefault(value, {})[name] = self._blank(name, value)
        for value, each in counts.items():
            where = ", ".join(f"{name} {count:,}" for name, count in each.items())
            note = f"Read {value:.10g} as a gap, since it is far off in several columns: {where}."
            self.note(target, f"{note} {self.to_keep_numbers(list(each))}")

    def settle_dates(self, raw: pd.DataFrame) -> None:
        for name in [name for name, column in self.columns.items() if column.kind == Kind.DATE]:
            text = raw[name].astype("str").fillna("")
            if count := int(cells.matches(text, dates.NO_DATE).sum()):
                self.note(name, f"Read placeholders such as 9999-12-31 in {name!r} as gaps: {count:,}.")
            for value in placeholders.among_dates(self.values[name]) if name not in self.verbatim else ():
                date, count = np.datetime64(int(value), "D"), self._blank(name, value)
                remedy = f"To keep it, set {self._as_verbatim(name)}."
                self.note(name, f"Read {date} in {name!r}, far from its other dates, as a gap: {count:,}. {remedy}")
            if self.data.first_year == "auto" and cells.matches(text, dates.SHORT_YEAR).any():
                first = self.columns[name].first_year
                self.note(
                    name, f"Read two-digit years in {name!r} as {first} to {first + 99}. If not, set data.first_year."
                )

    def note_spellings(self) -> None:
        for name, found in self.levels.items():
            if found.merges:
                listed = "; ".join(" = ".join(map(repr, each)) for each in found.merges)
                remedy = f"To keep them apart, set {self._as_verbatim(name)}."
                self.note(name, f"Merged spellings in {name!r}: {listed}. {remedy}")
            elif found.verbatim and name not in self.verbatim:
                remedy = f"To merge the spellings, set {self._as_verbatim(name)}."
                self.note(name, f"Letter case seems to tell the levels of {name!r} apart. {remedy}")

    def to_keep_numbers(self, names: list[str]) -> str:
        return f"To keep the numbers, set {as_override('data.numeric', [*self.data.numeric, *names])}."

    def _blank(self, name: str, value: float) -> int:
        column, is_gap = self.columns[name], self.values[name] == value
        self.columns[name] = replace(column, placeholders=[*column.placeholders, value])
        self.values[name] = np.where(is_gap, np.nan, self.values[name])
        return int(is_gap.sum())

    def _as_verbatim(self, name: str) -> str:
        """The setting that turns this column's reading the other way, and leaves the others'."""
        now = self.verbatim or [each for each, found in self.levels.items() if found.verbatim]
        return as_override("data.verbatim", [each for each in now if each != name] if name in now else [*now, name])
