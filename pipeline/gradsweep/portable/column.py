"""One column: how its cells are read, and how they become features."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from . import cells, dates

YEAR = 365.2425
TREND = "years since 2000"
DAY_2000 = 10957  # since 1970

CALENDAR: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    TREND: lambda days: (days - DAY_2000) / YEAR,
    "year sine": lambda days: np.sin(2 * np.pi * days / YEAR),
    "year cosine": lambda days: np.cos(2 * np.pi * days / YEAR),
    "weekend": lambda days: (days + 3) % 7 >= 5,
    "day sine": lambda days: np.sin(2 * np.pi * (days % 1)),
    "day cosine": lambda days: np.cos(2 * np.pi * (days % 1)),
}


class Kind(StrEnum):
    NUMBER = "number"
    ORDINAL = "ordinal"
    DATE = "date"
    CATEGORY = "category"


@dataclass(frozen=True)
class Column:
    """What was learnt from the training table. A cell's value depends on this and on that cell alone."""

    name: str
    kind: Kind
    # Numbers and dates:
    decimal: str = "point"
    placeholders: list[float] = field(default_factory=list)  # values that stand for a gap
    fill: float = 0.0
    usual: list[float] = field(default_factory=list)  # a value beyond these two is far from the training rows'
    # Dates:
    day_first: bool | None = None
    first_year: int = dates.FIRST_YEAR
    utc: bool = False
    calendar: list[str] = field(default_factory=list)
    trend_ends: list[float] = field(default_factory=list)  # if set, a day outside these two has the trend of `fill`
    # Categories and ordinals:
    levels: dict[str, str] = field(default_factory=dict)  # key → label; a category's first is its reference
    verbatim: bool = False  # every spelling is a level of its own
    has_reference: bool = True  # or the first level has a feature too
    has_pool: bool = False  # the last feature stands for the rare levels
    unseen: list[float] = field(default_factory=list)  # the features of any level that is not listed
    pooled: list[str] = field(default_factory=list)  # keys that go to the pool, where `unseen` doesn't

    def read(self, raw: pd.Series, missing: Sequence[str], strict: bool = True) -> Any:
        """Keys for a category, otherwise floats with NaN for gaps.

        If lenient, an unknown ordinal level is a gap, and the other decimal mark reads what this one can't.
        """
        if self.kind == Kind.CATEGORY:
            return cells.categories(raw, missing, self.verbatim)
        if self.kind == Kind.ORDINAL:
            keys = cells.categories(raw, missing, self.verbatim)
            rank = self.codes(keys)
            values = np.where(rank < 0, np.nan, rank)
            unreadable = strict & (rank < 0) & ~keys.isin(["", *cells.GAP_WORDS])
            expected = "one of its levels in data.ordinal"
        elif self.kind == Kind.DATE:
            values, unreadable = dates.days(raw, self.day_first, missing, self.first_year, self.utc)
            expected = "a date"
        else:
            (values, unreadable), expected = cells.numbers(raw, self.decimal, missing), "a number"
            if not strict and unreadable.any():
                others, neither = cells.numbers(raw, cells.OTHER_MARK[self.decimal], missing)
                values, unreadable = np.where(unreadable, others, values), unreadable & neither
        if unreadable.any():
            row = int(unreadable.argmax())
            raise cells.UnreadableCell(self.name, raw.index[row], str(raw.iloc[row]), expected)
        return np.where(np.isin(values, self.placeholders), np.nan, values) if self.placeholders else values

    @property
    def labels(self) -> list[str]:
        return [*self.levels.values(), "(rare)"] if self.has_pool else list(self.levels.values())

    @property
    def size(self) -> int:
        """How many features it makes."""
        if self.kind == Kind.CATEGORY:
            return len(self.levels) + self.has_pool - self.has_reference
        return len(self.calendar) or 1

    def names(self) -> list[str]:
        if self.kind == Kind.CATEGORY:
            return [f"{self.name}={label}" for label in self.labels[self.has_reference :]]
        return [f"{self.name} ({part})" for part in self.calendar] or [self.name]

    def features(self, values: pd.Series) -> Iterable[np.ndarray]:
        if self.kind == Kind.CATEGORY:
            return self.expanded(self.codes(values.array))
        return self.expanded(values.fillna(self.fill).to_numpy())

    def expanded(self, values: np.ndarray) -> Iterable[np.ndarray]:
        """The features of numbers, days, or a category's codes."""
        if self.kind != Kind.CATEGORY:
            return self._of_days(values) if self.calendar else [values]
        is_unseen = values < 0
        if not is_unseen.any():
            return (values == level for level in range(self.has_reference, self.has_reference + self.size))
        return (
            np.where(is_unseen, share, values == level) for level, share in enumerate(self.unseen, self.has_reference)
        )

    def _of_days(self, days: np.ndarray) -> list[np.ndarray]:
        first, last = self.trend_ends or (-np.inf, np.inf)
        held = np.where((first <= days) & (days <= last), days, self.fill)
        return [CALENDAR[part](held if part == TREND else days) for part in self.calendar]

    def codes(self, keys: pd.Categorical) -> np.ndarray:
        """Each row's place among the labels, or −1."""
        return self.places(keys.categories.tolist())[keys.codes]

    def places(self, keys: list[str]) -> np.ndarray:
        """The same for distinct keys. One that is no level may mean just what one level does."""
        found = np.array([self._places.get(key, -1) for key in keys], np.int64)
        for i in np.flatnonzero(found < 0).tolist():
            meant = cells.meaning(keys[i])
            if keys[i] and (self.verbatim or not isinstance(meant, str)):  # any other word means only itself
                found[i] = self._meanings.get(meant, -1)
        return found

    @cached_property
    def _places(self) -> dict[str, int]:
        place = dict.fromkeys(self.pooled, len(self.levels)) | {key: i for i, key in enumerate(self.levels)}
        if self.kind == Kind.CATEGORY:  # pandas turns these levels into gaps on the way to a served model
            place.setdefault("", place.get("na", place.get("none", -1)))
        return place

    @cached_property
    def _meanings(self) -> dict[str | float, int]:
        meanings = list(map(cells.meaning, self.levels))
        times = Counter(meanings)
        return {meant: i for i, meant in enumerate(meanings) if times[meant] == 1}
