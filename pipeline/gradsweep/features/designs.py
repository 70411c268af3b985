"""Typed rows as a design in which categories stay codes. The preparations of all the folds can share one."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from gradsweep.core.design.coded import Coded
from gradsweep.core.design.compressed import Compressed
from gradsweep.portable.column import Column, Kind
from gradsweep.portable.preparation import Preparation
from gradsweep.tables.encoded import Chosen

ROWS_AT_ONCE = 2**15
MOST_AVERAGED = 2**20  # entries of a shared mapping that unseen levels may take, each of which is the average level


class _Links(NamedTuple):
    """Entries of a mapping: these numbers or slots add that much to those features. They are broadcast together."""

    sources: np.ndarray | int
    features: np.ndarray
    amounts: np.ndarray | float


class _Slots(NamedTuple):
    first: int
    keys: list[str]  # one for each slot, from among the levels that it stands for


class Stored:
    """Some rows' numbers, as the first preparation scales them, and their levels. None may have products."""

    def __init__(self, typed: Chosen, preparations: Sequence[Preparation]) -> None:
        self.typed, self.scaling = typed, _of_numbers(preparations[0])
        self.numbers = np.empty((len(typed), self.scaling.size))
        for start in range(0, len(typed), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            self.numbers[rows] = self.scaling.matrix(typed.take(rows))

        versions: dict[str, list[Column]] = {}
        for column in (column for preparation in preparations for column in preparation.columns):
            versions.setdefault(column.name, []).append(column)
        self.slots: dict[str, _Slots] = {}
        codes, width = [], 0
        for name, columns in versions.items():
            if columns[0].kind == Kind.CATEGORY:
                keys, places = _levels(typed[name].array, columns)
            elif len({column.fill for column in columns}) > 1 and (gaps := typed[name].isna().to_numpy()).any():
                keys, places = [""], gaps.astype(np.int32) - 1  # each fold fills them with its own median
            else:
                continue
            self.slots[name] = _Slots(self.scaling.size + width, keys)
            codes.append(np.where(places < 0, places, places + width))
            width += len(keys)
        self.entries = Compressed.of_codes(np.column_stack(codes or [np.full(len(typed), -1, np.int32)]), width)

    def design(self, preparation: Preparation, rows: np.ndarray | None = None, are_seen: bool = False) -> Coded | None:
        """Of these rows, which `are_seen` if it was learnt from them. None if they are not stored as it needs them."""
        from scipy import sparse  # slow to import

        links, centre, categories = [], np.array(preparation.centres, float), []
        for column in preparation.columns:
            span = preparation.spans[column.name]
            if column.kind == Kind.CATEGORY:
                found = self._of_levels(column, span, are_seen)
                categories.append([span.start, span.stop])
            else:
                found = self._of_number(column, span, centre, rows)
            if found is None:
                return None
            links += found
        sources, features, amounts = map(
            np.concatenate, zip(*(np.broadcast_arrays(*each) for each in links), strict=True)
        )
        scales, shape = np.array(preparation.scales), (self.scaling.size + self.entries.width, preparation.size)
        mapping = Compressed.of(sparse.coo_array((amounts / scales[features], (sources, features)), shape))
        return Coded(
            self.numbers, self.entries, mapping, centre / scales, np.array(categories, int).reshape(-1, 2), rows
        )

    def _of_levels(self, column: Column, span: slice, are_seen: bool) -> list[_Links] | None:
        first, keys = self.slots[column.name]
        places = column.places(keys)
        own, unseen = np.flatnonzero(places >= column.has_reference), np.flatnonzero(places < 0)
        links = [_Links(first + own, span.start + places[own] - column.has_reference, 1.0)]
        if are_seen and not column.has_pool:
            return links
        shares = np.array(column.unseen)
        shared = np.flatnonzero(shares)
        if not column.has_pool and len(unseen) > 1 and len(unseen) * len(shared) > MOST_AVERAGED:
            return None
        features, amounts = np.tile(span.start + shared, len(unseen)), np.tile(shares[shared], len(unseen))
        return [*links, _Links(np.repeat(first + unseen, len(shared)), features, amounts)]

    def _of_number(
        self, column: Column, span: slice, centre: np.ndarray, rows: np.ndarray | None
    ) -> list[_Links] | None:
        """The stored numbers' own centres are taken out of `centre`."""
        stored = self.scaling.column(column.name)
        if stored is None or not set(column.calendar) <= set(stored.calendar):
            return None
        if column.trend_ends != stored.trend_ends:
            days = self.typed.take(slice(None) if rows is None else rows)[column.name].fillna(stored.fill)
            if not all(days.between(*ends).all() for ends in (column.trend_ends, stored.trend_ends) if ends):
                return None
        parts = np.array([stored.calendar.index(part) for part in column.calendar] or [0])
        sources, features = self.scaling.spans[column.name].start + parts, np.arange(span.start, span.stop)
        centre[span] -= [self.scaling.centres[i] for i in sources]
        links = [_Links(sources, features, np.array([self.scaling.scales[i] for i in sources]))]
        if column.name in self.slots:
            own, other = (np.concatenate([*each.expanded(np.array([each.fill]))]) * 1.0 for each in (column, stored))
            links.append(_Links(self.slots[column.name].first, features, own - other[parts]))
        return links


def _of_numbers(preparation: Preparation) -> Preparation:
    """Without its categories."""
    columns = [column for column in preparation.columns if column.kind != Kind.CATEGORY]
    spans = [preparation.spans[column.name] for column in columns]
    centres, scales = (
        [value for span in spans for value in each[span]] for each in (preparation.centres, preparation.scales)
    )
    return replace(preparation, columns=columns, centres=centres, scales=scales)


def _levels(values: pd.Categorical, columns: list[Column]) -> tuple[list[str], np.ndarray]:
    """A key for each slot, and each row's slot. A level that is always the reference has none, which is −1."""
    keys = values.categories.tolist()
    places = np.column_stack([column.places(keys) for column in columns])
    kinds = np.zeros(len(keys), np.int64)
    for each in places.T:
        _, firsts, kinds = np.unique(kinds * (places.max() + 2) + each + 1, return_index=True, return_inverse=True)
    is_used = (places[firsts] != 0).any(axis=1) | (not columns[0].has_reference)
    slots = np.where(is_used, np.cumsum(is_used) - 1, -1).astype(np.int32)
    return [keys[i] for i in firsts[is_used]], slots[kinds][values.codes]
