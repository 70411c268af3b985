"""A table's cells as typed columns. The user's word on each column comes first, and then its cells."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from gradsweep.errors import InputError
from gradsweep.portable import cells, dates
from gradsweep.portable.column import Column, Kind
from gradsweep.portable.preparation import Form
from gradsweep.settings import Data, as_override
from gradsweep.tables import date_columns, spellings
from gradsweep.tables.column_types import ColumnTypes, explain
from gradsweep.tables.decisions import Typed
from gradsweep.tables.names import resolve

PADDED_CLASSES = 20  # a target of more padded numbers than this holds amounts


class Roles(NamedTuple):
    target: str
    wants_numbers: bool  # the model can't take classes
    weight: str | None
    exposure: str | None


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
    typing.typed.blank_placeholders(typing.numeric, roles.target)
    typing.typed.settle_dates(raw)
    typing.typed.note_spellings()
    return typing.typed


def named(data: Data, key: str, raw: pd.DataFrame) -> list[str]:
    """The columns that one of the settings lists."""
    return [resolve(name, raw, f"data.{key}") for name in getattr(data, key)]


class _Typing:
    def __init__(self, raw: pd.DataFrame, form: Form, data: Data, roles: Roles) -> None:
        self.raw, self.data, self.target, self.wants_numbers = raw, data, roles.target, roles.wants_numbers
        self.sizes = [name for name in (roles.weight, roles.exposure) if name is not None]
        self.categorical, self.numeric = named(data, "categorical", raw), [*named(data, "numeric", raw), *self.sizes]
        self.verbatim = [] if data.verbatim == "auto" else named(data, "verbatim", raw)
        self.ordinal = {resolve(_position(name), raw, "data.ordinal"): levels for name, levels in data.ordinal}
        self.types, self.typed = ColumnTypes(raw, form, data), Typed(data, self.verbatim)

    def add(self, name: str, column: Column) -> None:
        raw, typed = self.raw[name], self.typed
        if date_columns.is_ambiguous(column, raw):
            typed.set_aside[name] = "dates that could be day-first or month-first; set data.day_first to use them"
        elif column.kind == Kind.CATEGORY:
            verbatim = None if self.data.verbatim == "auto" else name in self.verbatim
            found = typed.levels[name] = spellings.levels(raw, self.data.missing, verbatim, name == self.target)
            typed.columns[name] = replace(column, levels=found.labels, verbatim=found.verbatim)
            typed.values[name] = found.keys
        else:
            typed.columns[name], typed.values[name] = column, self._read(column)
            is_free = column.kind == Kind.NUMBER and name not in (self.target, *self.numeric)
            if is_free and (form := date_columns.written_as_numbers(name, typed.values[name])):
                values, unreadable = dates.days(pd.Series(typed.values[name]), None)
                if not unreadable.any():
                    typed.columns[name], typed.values[name] = Column(name, Kind.DATE), values
                    typed.note(name, f"Read {name!r} as dates, from {form}. {self.typed.to_keep_numbers([name])}")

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
            self.typed.note(name, f"Read {name!r} as codes, since zeros pad them. {self.typed.to_keep_numbers([name])}")
            return Column(name, Kind.CATEGORY)
        return self.types.column(name)

    def _is_amount(self, name: str) -> bool:
        return name == self.target and (self.wants_numbers or self.raw[name].nunique() > PADDED_CLASSES)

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


def _position(name: str) -> str | int:
    return int(name) if name.isdecimal() else name
