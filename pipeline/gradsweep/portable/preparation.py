"""How raw columns become the matrix of features: the same for training, test and new rows."""

import dataclasses
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from . import cells

FORMAT = 1
YEAR = 365.2425

CALENDAR: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "years since 2000": lambda days: (days - 10957) / YEAR,
    "year sine": lambda days: np.sin(2 * np.pi * days / YEAR),
    "year cosine": lambda days: np.cos(2 * np.pi * days / YEAR),
    "weekend": lambda days: (days + 3) % 7 >= 5,
    "day sine": lambda days: np.sin(2 * np.pi * (days % 1)),
    "day cosine": lambda days: np.cos(2 * np.pi * (days % 1)),
}


@dataclass(frozen=True)
class Column:
    """How to read one column and, once the training rows have been seen, how to turn it into features."""

    name: str
    kind: str  # number, ordinal, date or category
    decimal: str = "point"
    day_first: bool | None = None
    levels: dict[str, str] = field(default_factory=dict)  # key → label; a category's first is its reference
    pooled: list[str] = field(default_factory=list)  # keys of rare levels, which share one feature
    calendar: list[str] = field(default_factory=list)
    fill: float = 0.0

    def read(self, raw: pd.Series, missing: list[str], strict: bool = True) -> Any:
        """Keys for a category, otherwise floats with NaN for gaps. If lenient, an unknown level is a gap."""
        if self.kind == "category":
            return cells.categories(raw, missing)
        if self.kind == "ordinal":
            keys = cells.categories(raw, missing)
            rank = pd.Index(list(self.levels)).get_indexer(keys.categories)[keys.codes]
            values = np.where(rank < 0, np.nan, rank)
            unreadable = strict & (rank < 0) & ~keys.isin(["", *cells.GAP_WORDS])
            expected = "one of its levels in data.ordinal"
        elif self.kind == "date":
            (values, unreadable), expected = cells.days(raw, self.day_first, missing), "a date"
        else:
            (values, unreadable), expected = cells.numbers(raw, self.decimal, missing), "a number"
        if unreadable.any():
            row = int(unreadable.argmax())
            raise cells.UnreadableCell(self.name, raw.index[row], str(raw.iloc[row]), expected)
        return values

    def names(self) -> list[str]:
        if self.kind == "category":
            labels = [*self.levels.values(), *["(rare)"] * bool(self.pooled)]
            return [f"{self.name}={label}" for label in labels[1:]]
        return [f"{self.name} ({part})" for part in self.calendar] or [self.name]

    def features(self, values: pd.Series) -> Iterable[np.ndarray]:
        if self.kind == "category":
            codes = np.maximum(self.codes(values), 0)  # an unseen level gets no weight
            return (codes == level for level in range(1, len(self.levels) + bool(self.pooled)))
        filled = values.fillna(self.fill).to_numpy()
        return [CALENDAR[part](filled) for part in self.calendar] or [filled]

    def codes(self, values: pd.Series) -> np.ndarray:
        """Each row's place among the levels, with the pool last, or −1."""
        place = dict.fromkeys(self.pooled, len(self.levels)) | {key: i for i, key in enumerate(self.levels)}
        # pandas turns these levels into gaps on the way to a served model.
        place.setdefault("", place.get("na", place.get("none", -1)))
        return np.array([place.get(key, -1) for key in values.cat.categories.tolist()])[values.cat.codes]


@dataclass(frozen=True)
class Target:
    column: Column  # a number, or a category whose levels are the classes; of two, the second is positive
    log_shift: float | None = None  # if set, the model fits log(y + log_shift)

    @property
    def classes(self) -> list[str]:
        return list(self.column.levels.values())

    def fitted(self, y: np.ndarray) -> np.ndarray:
        return y if self.log_shift is None else np.log(y + self.log_shift)

    def restored(self, z: np.ndarray) -> np.ndarray:
        return z if self.log_shift is None else np.exp(np.minimum(z, 700)) - self.log_shift


@dataclass(frozen=True)
class Preparation:
    target: Target
    columns: list[Column]  # those that the model uses
    header: list[str]  # every column of the training table
    missing: list[str]
    constant: list[str]  # columns that get no weight
    products: list[list[int]]  # further features, each a product of these plain ones
    centres: list[float] = field(default_factory=list)
    scales: list[float] = field(default_factory=list)
    means: list[float] = field(default_factory=list)  # these two describe the training rows, in the table's units
    deviations: list[float] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        plain = [name for column in self.columns for name in column.names()]
        powers = [[plain[i] + f"^{p.count(i)}" * (p.count(i) > 1) for i in sorted(set(p))] for p in self.products]
        return plain + [" * ".join(parts) for parts in powers]

    @property
    def sources(self) -> list[str]:
        """The column that each feature comes from. A product stands for itself."""
        plain = [column.name for column in self.columns for _ in column.names()]
        return plain + self.names[len(plain) :]

    def named(self, raw: pd.DataFrame) -> pd.DataFrame:
        """Rows with no header have the training table's columns, with or without the target."""
        features = [name for name in self.header if name != self.target.column.name]
        if raw.shape[1] not in (len(features), len(self.header)):
            raise ValueError(
                f"The rows have no header and {raw.shape[1]} columns, but the training table has {len(features)} "
                f"besides the target. Add a header: {', '.join(features[:20])}."
            )
        return raw.set_axis(features if raw.shape[1] == len(features) else self.header, axis=1)

    def read(self, raw: pd.DataFrame) -> pd.DataFrame:
        """The typed columns that the model uses."""
        found = {column.name: find(column.name, raw.columns) for column in self.columns}
        if absent := [name for name, match in found.items() if match is None]:
            raise ValueError(f"These columns are needed, but missing: {', '.join(map(repr, absent))}.")
        typed = {c.name: c.read(raw[found[c.name]], self.missing, strict=False) for c in self.columns}
        return pd.DataFrame(typed, raw.index, copy=False)

    def unscaled(self, typed: pd.DataFrame) -> np.ndarray:
        """The features in the table's units: (rows, features)."""
        x = np.empty((len(self.names), len(typed)))
        plain = (feature for column in self.columns for feature in column.features(typed[column.name]))
        for i, feature in enumerate(plain):
            x[i] = feature
        for i, factors in enumerate(self.products, len(x) - len(self.products)):
            x[i] = x[factors].prod(axis=0)
        return x.T

    def scaled(self, x: np.ndarray) -> np.ndarray:
        """Scale in place."""
        x -= self.centres
        x /= self.scales
        return x

    def matrix(self, typed: pd.DataFrame) -> np.ndarray:
        return self.scaled(self.unscaled(typed))

    def in_table_units(self, weights: np.ndarray) -> np.ndarray:
        """Weights (…, features + 1), with the intercept last, for unscaled features."""
        slopes = weights[..., :-1] / self.scales
        return np.concatenate([slopes, weights[..., -1:] - (slopes @ self.centres)[..., None]], axis=-1)

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **dataclasses.asdict(self)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Preparation":
        fields = dict(stored)
        if (version := fields.pop("format")) != FORMAT:
            raise ValueError(f"This model has format {version}, which needs a newer gradsweep.")
        fields["target"] = Target(Column(**fields["target"]["column"]), fields["target"]["log_shift"])
        fields["columns"] = [Column(**each) for each in fields["columns"]]
        return cls(**fields)


def find(name: str, among: Iterable[Any]) -> Any:
    """The column of this name, else the only one that differs from it in letter case or spaces, else None."""
    among = list(among)
    if name in among:
        return name
    near = [each for each in among if cells.fold(each) == cells.fold(name)]
    return near[0] if len(near) == 1 else None
