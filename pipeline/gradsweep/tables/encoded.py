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
