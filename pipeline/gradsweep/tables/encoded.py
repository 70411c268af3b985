"""A table whose columns have their types and roles."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gradsweep.portable.column import Column
from gradsweep.portable.preparation import Form, Target


@dataclass(frozen=True)
class Encoded:
    typed: pd.DataFrame  # the rows that count, indexed by line number
    y: np.ndarray  # numbers, or class codes
    columns: list[Column]  # with every level of each category
    target: Target
    header: list[str]
    missing: list[str]
    dropped: list[str]  # by data.drop: no features, but a split may go by them
    numeric: list[str]  # by data.numeric: never taken for identifiers
    set_aside: dict[str, str]  # column → why
    decisions: dict[str, list[str]]  # column → notes on how it was read, which matter if it is used
    form: Form
    digest: str
    notes: list[str]


@dataclass(frozen=True)
class Chosen:
    """Some rows of a typed table. It is read as a DataFrame is, but copies only the column that is asked for."""

    table: pd.DataFrame
    rows: np.ndarray

    @classmethod
    def all(cls, table: pd.DataFrame) -> "Chosen":
        return cls(table, np.arange(len(table)))

    def __getitem__(self, name: str) -> pd.Series:
        return pd.Series(self.table[name].values.take(self.rows), copy=False)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def index(self) -> pd.Index:
        return self.table.index[self.rows]

    def take(self, rows: np.ndarray | slice) -> "Chosen":
        return Chosen(self.table, self.rows[rows])
