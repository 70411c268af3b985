"""A table's cells as typed columns, with a note of each decision that could have gone another way."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gradsweep.errors import InputError
from gradsweep.portable import cells, dates
from gradsweep.portable.column import Column, Kind
from gradsweep.portable.preparation import Form
from gradsweep.settings import Data, as_override
from gradsweep.tables import date_columns, placeholders, spellings
from gradsweep.tables.column_types import ColumnTypes, explain
from gradsweep.tables.names import resolve

PADDED_CLASSES = 20  # a target of more padded numbers than this holds amounts


class Roles(NamedTuple):
    target: str
    wants_numbers: bool  # the model can't take classes
    weight: str | None
    exposure: str | None


@dataclass
class Typed:
    columns: dict[str, Column] = field(default_factory=dict)  # a category's has every level
    values: dict[str, Any] = field(default_factory=dict)
    set_aside: dict[str, str] = field(default_factory=dict)  # column → why
    decisions: dict[str, list[str]] = field(default_factory=dict)  # column → notes

    def note(self, name: str, text: str) -> None:
        self.decisions.setdefault(name, []).append(text)


class _Typing:
    """The user's word on each column comes first, and then its cells."""

    def __init__(self, raw: pd.DataFrame, form: Form, data: Data, roles: Roles) -> None:
        self.raw, self.data, self.target, self.wants_numbers = raw, data, roles.target, roles.wants_numbers
        self.sizes = [name for name in (roles.weight, roles.exposure) if name is not None]
        self.categorical, self.numeric = named(data, "categorical", raw), [*named(data, "numeric", raw), *self.sizes]
        self.verbatim = [] if data.verbatim == "auto" else named(data, "verbatim", raw)
        self.levels: dict[str, spellings.Levels] = {}
        self.ordinal = {resolve(_position(name), raw, "data.ordinal"): levels for name, levels in data.ordinal}
        self.types, self.typed = ColumnTypes(raw, form, data), Typed()

    def add(self, name: str, column: Column) -> None:
        raw, typed = self.raw[name], self.typed
        if date_columns.is_ambiguous(column, raw):
            typed.set_aside[name] = "dates that could be day-first or month-first; set data.day_first to use them"
        elif column.kind == Kind.CATEGORY:
            verbatim = None if self.data.verbatim == "auto" else name in self.verbatim
            found = self.levels[name] = spellings.levels(raw, self.data.missing, verbatim, name == self.target)
            typed.columns[name] = replace(column, levels=found.labels, verbatim=found.verbatim)
            typed.values[name] = found.keys
        else:
            typed.columns[name], typed.values[name] = column, self._read(column)
            is_free = column.kind == Kind.NUMBER and name not in (self.target, *self.numeric)
            if is_free and (form := date_columns.written_as_numbers(name, typed.values[name])):
                values, unreadable = dates.days(pd.Series(typed.values[name]), None)
                if not unreadable.any():
                    typed.columns[name], typed.values[name] = Column(name, Kind.DATE), values
                    typed.note(name, f"Read {name!r} as dates, from {form}. {self._to_keep_numbers([name])}")

    def column(self, name: str) -> Column:
        if name in self.sizes:
            return Column(name, Kind.NUMBER, self.types.decimal(name))
        if name in self.ordinal:
            levels = self.ordinal[name]
            verbatim = name in self.verbatim or len({*map(cells.key, levels)}) < len(levels)
            return Column(
                name, Kind.ORDINAL, levels={cells.key(each, verbatim): each for each in levels}, verbatim=verbatim
            )
        if name in self.categorical:
            return Column(name, Kind.CATEGORY)
        if name in self.numeric:
            return Column(name, Kind.NUMBER, self.types.decimal(name))
        if self.types.is_padded_code(name) and not self._is_amount(name):
            self.typed.note(name, f"Read {name!r} as codes, since zeros pad them. {self._to_keep_numbers([name])}")
            return Column(name, Kind.CATEGORY)
        return self.types.column(name)

    def blank_placeholders(self) -> None:
        typed = self.typed
        numbers = {n: typed.values[n] for n, c in typed.columns.items() if c.kind == Kind.NUMBER}
        found = {n: values for n, values in placeholders.among_numbers(numbers).items() if n not in self.numeric}
        counts: dict[float, dict[str, int]] = {}
        for name, values in found.items():
            for value in values:
                counts.setdefault(value, {})[name] = self._blank(name, value)
        for value, each in counts.items():
            where = ", ".join(f"{name} {count:,}" for name, count in each.items())
            note = f"Read {value:.10g} as a gap, since it is far off in several columns: {where}."
            typed.note(self.target, f"{note} {self._to_keep_numbers(list(each))}")

    def settle_dates(self) -> None:
        typed = self.typed
        for name in [name for name, column in typed.columns.items() if column.kind == Kind.DATE]:
            text = self.raw[name].astype("str").fillna("")
            if count := int(cells.matches(text, dates.NO_DATE).sum()):
                typed.note(name, f"Read placeholders such as 9999-12-31 in {name!r} as gaps: {count:,}.")
            for value in placeholders.among_dates(typed.values[name]) if name not in self.verbatim else ():
                date, count = np.datetime64(int(value), "D"), self._blank(name, value)
                remedy = f"To keep it, set {self._as_verbatim(name)}."
                typed.note(name, f"Read {date} in {name!r}, far from its other dates, as a gap: {count:,}. {remedy}")
            if self.data.first_year == "auto" and cells.matches(text, dates.SHORT_YEAR).any():
                first = typed.columns[name].first_year
                typed.note(
                    name, f"Read two-digit years in {name!r} as {first} to {first + 99}. If not, set data.first_year."
                )

    def note_spellings(self) -> None:
        for name, found in self.levels.items():
            if found.merges:
                listed = "; ".join(" = ".join(map(repr, each)) for each in found.merges)
                remedy = f"To keep them apart, set {self._as_verbatim(name)}."
                self.typed.note(name, f"Merged spellings in {name!r}: {listed}. {remedy}")
            elif found.verbatim and name not in self.verbatim:
                remedy = f"To merge the spellings, set {self._as_verbatim(name)}."
                self.typed.note(name, f"Letter case seems to tell the levels of {name!r} apart. {remedy}")

    def _is_amount(self, name: str) -> bool:
        return name == self.target and (self.wants_numbers or self.raw[name].nunique() > PADDED_CLASSES)

    def _blank(self, name: str, value: float) -> int:
        column, is_gap = self.typed.columns[name], self.typed.values[name] == value
        self.typed.columns[name] = replace(column, placeholders=[*column.placeholders, value])
        self.typed.values[name] = np.where(is_gap, np.nan, self.typed.values[name])
        return int(is_gap.sum())

    def _read(self, column: Column) -> np.ndarray:
        data = self.data
        try:
            return column.read(self.raw[column.name], data.missing)
        except cells.UnreadableCell as error:
            as_gap = as_override("data.missing", [*data.missing, error.cell.strip()])
            hint = f'Mend it, or if it means "missing", set {as_gap}.'
            if column.kind != Kind.ORDINAL and column.name not in self.sizes:
                holds = "classes" if column.name == self.target else "categories"
                as_category = as_override("data.categorical", [*data.categorical, column.name])
                hint += f" If the column holds {holds}, set {as_category}."
            raise explain(error, f"{hint} To leave the row out, set 'data.skip_lines=[{error.row}]'.") from None

    def _as_verbatim(self, name: str) -> str:
        """The setting that turns this column's reading the other way, and leaves the others'."""
        now = self.verbatim or [each for each, found in self.levels.items() if found.verbatim]
        return as_override("data.verbatim", [each for each in now if each != name] if name in now else [*now, name])

    def _to_keep_numbers(self, names: list[str]) -> str:
        return f"To keep the numbers, set {as_override('data.numeric', [*self.data.numeric, *names])}."


def type_columns(raw: pd.DataFrame, form: Form, data: Data, roles: Roles) -> Typed:
    """A dropped column is typed too, since a split may go by it, but it never stops a run."""
    typing, dropped = _Typing(raw, form, data, roles), named(data, "drop", raw)
    for name in raw:
        try:
            typing.add(name, typing.column(name))
        except InputError:
            if name not in dropped or name in typing.sizes:
                raise
            typing.add(name, Column(name, Kind.CATEGORY))
    typing.blank_placeholders()
    typing.settle_dates()
    typing.note_spellings()
    return typing.typed


def named(data: Data, key: str, raw: pd.DataFrame) -> list[str]:
    """The columns that one of the settings lists."""
    return [resolve(name, raw, f"data.{key}") for name in getattr(data, key)]


def _position(name: str) -> str | int:
    return int(name) if name.isdecimal() else name
