"""How raw columns become the matrix of features: the same for training, test and new rows."""

import dataclasses
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from . import cells, formats
from .column import Column, Kind


@dataclass(frozen=True)
class Target:
    column: Column  # a number, or a category whose levels are the classes; of two, the second is positive
    log_shift: float | None = None  # if set, the model fits log(y + log_shift)
    floor: float | None = 0.0  # the lowest prediction of such a model
    family: str = "linear"
    link: str = "identity"  # or log
    exposure: Column | None = None  # its log is added to z
    weight: Column | None = None  # of each row in the metrics

    @property
    def classes(self) -> list[str]:
        return list(self.column.levels.values())

    def fitted(self, y: np.ndarray) -> np.ndarray:
        return y if self.log_shift is None else np.log(y + self.log_shift)

    def restored(self, z: np.ndarray) -> np.ndarray:
        """Predictions, in the target's own units."""
        if self.link == "log":
            return np.exp(np.minimum(z, 700))
        if self.log_shift is None:
            return z
        y = np.exp(np.minimum(z, 700)) - self.log_shift
        return y if self.floor is None else np.maximum(y, self.floor)

    def offset(self, typed: pd.DataFrame) -> np.ndarray | None:
        """The log of each row's exposure."""
        if self.exposure is None:
            return None
        exposure = typed[self.exposure.name].to_numpy()
        if not (exposure >= 0).all():
            row = int((exposure >= 0).argmin())
            cell = "" if np.isnan(exposure[row]) else f"{exposure[row]:g}"
            raise cells.UnreadableCell(self.exposure.name, typed.index[row], cell, "an exposure, a number from 0 up")
        with np.errstate(divide="ignore"):
            return np.log(exposure)

    def row_weights(self, typed: pd.DataFrame) -> np.ndarray | None:
        return None if self.weight is None else typed[self.weight.name].to_numpy()


@dataclass(frozen=True)
class Form:
    """How the training file was saved. A file of new rows is read the same way, wherever it can be."""

    kind: str = ""  # text, workbook, json or parquet; empty where there was no file
    encoding: str = ""
    separator: str = ""
    sheet: str = ""
    has_header: bool = True


@dataclass(frozen=True)
class Preparation:
    target: Target
    columns: list[Column]  # those that the model uses
    header: list[str]  # every column of the training table
    missing: list[str]
    constant: list[str]  # columns that get no weight
    products: list[list[int]]  # further features, each a product of these plain ones
    form: Form = Form()
    centres: list[float] = field(default_factory=list)
    scales: list[float] = field(default_factory=list)
    means: list[float] = field(default_factory=list)  # these two describe the training rows, in the table's units
    deviations: list[float] = field(default_factory=list)

    @property
    def needed(self) -> list[Column]:
        """For a prediction."""
        return self.columns if self.target.exposure is None else [*self.columns, self.target.exposure]

    @property
    def has_categories(self) -> bool:
        return any(column.kind == Kind.CATEGORY for column in self.columns)

    @cached_property
    def size(self) -> int:
        """How many features it makes."""
        return sum(column.size for column in self.columns) + len(self.products)

    @cached_property
    def names(self) -> list[str]:
        plain = [name for column in self.columns for name in column.names()]
        powers = [
            [f"{plain[i]}^{factors.count(i)}" if factors.count(i) > 1 else plain[i] for i in sorted(set(factors))]
            for factors in self.products
        ]
        return plain + [" * ".join(parts) for parts in powers]

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each column's features are. A product stands for itself."""
        sizes = {column.name: column.size for column in self.columns}
        for name in self.names[-len(self.products) :] if self.products else ():
            while name in sizes:  # a column may be called x^2 too
                name += " (product)"
            sizes[name] = 1
        stops = itertools.accumulate(sizes.values())
        return {name: slice(stop - size, stop) for (name, size), stop in zip(sizes.items(), stops, strict=True)}

    @cached_property
    def sources(self) -> list[str]:
        """The name of each feature's span."""
        return [name for name, span in self.spans.items() for _ in range(span.start, span.stop)]

    def column(self, name: str) -> Column | None:
        return self._columns.get(name)

    @cached_property
    def _columns(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def _scaling(self) -> np.ndarray:
        return np.array([self.centres, self.scales])

    def named(self, raw: pd.DataFrame) -> pd.DataFrame:
        """Rows with no header have the training table's columns, with or without the target."""
        features = [name for name in self.header if name != self.target.column.name]
        if raw.shape[1] not in (len(features), len(self.header)):
            raise ValueError(
                f"The rows have no header and {raw.shape[1]} columns, but the training table has {len(features)} "
                f"besides the target. Add a header: {', '.join(features[:20])}."
            )
        return raw.set_axis(features if raw.shape[1] == len(features) else self.header, axis=1)

    def read(self, raw: pd.DataFrame, with_weight: bool = False) -> pd.DataFrame:
        """The typed columns that the model uses."""
        wanted = [*self.needed, self.target.weight] if with_weight and self.target.weight else self.needed
        found = {column.name: find(column.name, raw.columns) for column in wanted}
        if absent := [name for name, match in found.items() if match is None]:
            raise ValueError(f"These columns are needed, but missing: {', '.join(map(repr, absent))}.")
        typed = {c.name: c.read(raw[found[c.name]], self.missing, strict=False) for c in wanted}
        return pd.DataFrame(typed, raw.index, copy=False)

    def read_target(self, raw: pd.Series) -> np.ndarray:
        """Numbers or class codes, with NaN for a gap or an unknown class."""
        column = self.target.column
        column = dataclasses.replace(column, kind=Kind.ORDINAL) if column.kind == Kind.CATEGORY else column
        return column.read(raw, self.missing, strict=False)

    def unscaled(self, typed: pd.DataFrame) -> np.ndarray:
        """The features written out, in the table's units: (rows, features)."""
        x = np.empty((self.size, len(typed)))
        plain = (feature for column in self.columns for feature in column.features(typed[column.name]))
        for i, feature in enumerate(plain):
            x[i] = feature
        self.multiply(x.T)
        return x.T

    def multiply(self, x: np.ndarray) -> None:
        """Fill in the products, from the plain features before them."""
        for i, factors in enumerate(self.products, x.shape[1] - len(self.products)):
            x[:, i] = x.T[factors].prod(axis=0)

    def scaled(self, x: np.ndarray) -> np.ndarray:
        """Scale in place."""
        x -= self._scaling[0]
        x /= self._scaling[1]
        return x

    def matrix(self, typed: pd.DataFrame) -> np.ndarray:
        return self.scaled(self.unscaled(typed))

    def in_table_units(self, weights: np.ndarray) -> np.ndarray:
        """Weights (…, features + 1), with the intercept last, for unscaled features."""
        centres, scales = self._scaling
        slopes = weights[..., :-1] / scales
        return np.concatenate([slopes, weights[..., -1:] - (slopes @ centres)[..., None]], axis=-1)

    def to_dict(self) -> dict[str, Any]:
        return {"format": formats.FORMAT, **formats.plain(self)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Preparation":
        fields = formats.unpacked(formats.upgraded(stored, formats.PREPARATION))
        del fields["format"]
        columns = {key: Column(**each) for key, each in fields["target"].items() if isinstance(each, dict)}
        fields["target"] = Target(**fields["target"] | columns)
        fields["form"] = Form(**fields["form"])
        fields["columns"] = [Column(**formats.unpacked(each)) for each in fields["columns"]]
        return cls(**fields)


def find(name: str, among: Iterable[Any]) -> Any:
    """The column of this name, else the only one that differs from it in letter case or spaces, else None."""
    among = list(among)
    if name in among:
        return name
    near = [each for each in among if cells.fold(each) == cells.fold(name)]
    return near[0] if len(near) == 1 else None
