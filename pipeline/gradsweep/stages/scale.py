"""Stage 4: learn the preparation from the training rows alone, and build the matrices."""

import hashlib
import itertools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import psutil

from gradsweep.errors import InputError
from gradsweep.features import levels, numbers, trends
from gradsweep.portable.column import CALENDAR, Column
from gradsweep.portable.preparation import Preparation, Target
from gradsweep.settings import Encode, Scale, spell
from gradsweep.stages.encode import Encoded
from gradsweep.stages.split import Rows

MAX_FEATURES = 5000


@dataclass(frozen=True)
class Part:
    x: np.ndarray  # (rows, features), scaled
    y: np.ndarray  # in the target's own units, or class codes
    lines: np.ndarray
    shards: Any = None  # if the rows are on a cluster, of which those above are then a sample

    @property
    def rows(self) -> int:
        return self.shards.y.count if self.shards else len(self.y)


@dataclass(frozen=True)
class Prepared:
    preparation: Preparation
    parts: dict[str, Part]  # train, and validation and test where they have rows
    folds: list["Prepared"]
    treatment: dict[str, str]  # column → what was done to it
    notes: list[str]
    digest: str  # of the table
    contest: str  # runs with the same rows, target and loss share it, and can be ranked together

    @property
    def classes(self) -> int:
        return len(self.preparation.target.classes)

    @property
    def sizes(self) -> dict[str, int]:
        return {name: part.rows for name, part in self.parts.items()}


def scale(encoded: Encoded, rows: Rows, options: Encode, scaling: Scale, intercept: bool) -> Prepared:
    train = encoded.typed.iloc[rows.parts["train"]]
    plain, treatment = learn(encoded, train, encoded.y[rows.parts["train"]], options, rows.group, len(encoded.y))
    _check_size(len(plain.names), len(encoded.y) + sum(len(fold["train"]) for fold in rows.folds))
    with np.errstate(over="ignore", invalid="ignore"):
        x = plain.unscaled(train)
    seen = Moments.of(x)
    plain, trend_notes = trends.limited(plain, x, encoded.y[rows.parts["train"]], options.trend)
    preparation, varies = with_scaling(plain, seen, scaling.method, intercept)
    x = preparation.scaled(x if varies.all() else x[:, varies])
    parts = {
        name: Part(
            x if name == "train" else preparation.matrix(encoded.typed.iloc[chosen]),
            encoded.y[chosen],
            encoded.typed.index.to_numpy()[chosen],
        )
        for name, chosen in rows.parts.items()
    }
    folds = [scale(encoded, Rows(fold, [], rows.group), options, scaling, intercept) for fold in rows.folds]
    contest = hashlib.sha256(repr((encoded.digest, encoded.target)).encode())
    for part in [*parts.values(), *(fold.parts["validation"] for fold in folds)]:
        contest.update(part.lines.tobytes() + part.y.tobytes() + b"|")
    notes = [*reading_notes(encoded, treatment), *trend_notes]
    return Prepared(preparation, parts, folds, treatment, notes, encoded.digest, contest.hexdigest()[:12])


def reading_notes(encoded: Encoded, treatment: dict[str, str]) -> list[str]:
    """On the file, and on the columns that count."""
    unused = {name for name, what in treatment.items() if what.startswith(("set aside", "dropped"))}
    return [*encoded.notes, *(note for name, each in encoded.decisions.items() if name not in unused for note in each)]


def learn(
    encoded: Encoded, train: pd.DataFrame, y: np.ndarray, options: Encode, group: str | None, rows: int
) -> tuple[Preparation, dict[str, str]]:
    """All of the preparation but its scaling, and what it does to each column. The table has that many `rows`."""
    treatment = {name: f"set aside: {why}" for name, why in encoded.set_aside.items()}
    treatment |= dict.fromkeys(encoded.dropped, "dropped")
    if group is not None:
        treatment[group] = "set aside: it groups the split"
    candidates = [column for column in encoded.columns if column.name not in treatment]
    counts = {column.name: levels.counted(train[column.name]) for column in candidates if column.kind == "category"}
    taken = sum(len(CALENDAR) if column.kind == "date" else 1 for column in candidates if column.name not in counts)
    kept = levels.kept_counts(counts, options, MAX_FEATURES - taken, rows)
    columns, constant = [], []
    for column in candidates:
        values = train[column.name]
        if column.kind == "category":
            learnt, treatment[column.name] = levels.learn(column, counts[column.name], kept[column.name])
        elif numbers.is_constant(values.min(), values.max()):
            learnt, treatment[column.name] = None, "no weight: constant in the training rows"
            constant.append(column.name)
        elif column.name not in encoded.numeric and numbers.is_identifier(column, values):
            keep = spell("data.numeric", [*encoded.numeric, column.name])
            learnt, treatment[column.name] = None, f"set aside: an identifier (to use it, set {keep})"
        else:
            learnt, treatment[column.name] = numbers.learn(column, values)
        if learnt:
            columns.append(learnt)
    treatment = {name: treatment[name] for name in encoded.header if name in treatment}
    if not columns:
        why = "; ".join(f"{name!r} is {what}" for name, what in list(treatment.items())[:5])
        raise InputError(f"No column is left to predict {encoded.target.name!r} from. {why or 'It is the only one'}.")
    target = Target(encoded.target, _log_shift(encoded.target, y) if options.log_target else None)
    products = _products(columns, options.degree)
    return Preparation(target, columns, encoded.header, encoded.missing, constant, products, encoded.form), treatment


@dataclass(frozen=True)
class Moments:
    """Of each feature."""

    count: int
    mean: np.ndarray
    variance: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray) -> "Moments":
        low, high = x.min(axis=0), x.max(axis=0)
        if not np.maximum(-low, high).max() <= 1e100:
            raise InputError("encode.degree makes numbers above 1e100. Lower it, or use smaller units.")
        return cls(len(x), x.mean(axis=0), np.array([column.var() for column in x.T]), low, high)

    def merge(self, other: "Moments") -> "Moments":
        share, shift = other.count / (self.count + other.count), other.mean - self.mean
        variance = (1 - share) * self.variance + share * other.variance + share * (1 - share) * shift**2
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Moments(self.count + other.count, self.mean + share * shift, variance, low, high)


def with_scaling(plain: Preparation, seen: Moments, method: str, intercept: bool) -> tuple[Preparation, np.ndarray]:
    """The whole preparation, and which of the plain one's features it keeps: a constant product goes."""
    varies = ~numbers.is_constant(seen.low, seen.high)
    first_product = len(varies) - len(plain.products)
    varies[:first_product] = True
    centres, scales = {
        "standard": (seen.mean, np.sqrt(seen.variance)),
        "minmax": (seen.low, seen.high - seen.low),
        "none": (np.zeros(len(varies)), np.ones(len(varies))),
    }[method]
    products = list(itertools.compress(plain.products, varies[first_product:]))
    fitted = {"centres": centres * intercept + 0.0, "scales": np.where(scales > 0, scales, 1.0)}
    fitted |= {"means": seen.mean, "deviations": np.sqrt(seen.variance)}
    return replace(plain, products=products, **{k: v[varies].tolist() for k, v in fitted.items()}), varies


def _products(columns: list[Column], degree: int) -> list[list[int]]:
    """Every product of up to `degree` features, but for dates, and with a category at most once."""
    owners = [column for column in columns for _ in column.names()]
    usable = [i for i, owner in enumerate(owners) if owner.kind != "date"]
    products: list[list[int]] = []
    last = [[i] for i in usable]
    for _ in range(degree - 1):
        longer = (
            [*factors, i]
            for factors in last
            for i in usable
            if i >= factors[-1] and not (owners[i].kind == "category" and owners[i] is owners[factors[-1]])
        )
        last = list(itertools.islice(longer, MAX_FEATURES + 1))
        products += last
        _check_size(len(owners) + len(products), 0)
    return products


def _log_shift(target: Column, y: np.ndarray) -> float:
    if target.levels or y.min() < 0:
        holds = "classes" if target.levels else f"{y.min():g}"
        raise InputError(f"encode.log_target needs numbers from 0 up, but {target.name!r} holds {holds}.")
    return float(y.min() == 0)


def _check_size(features: int, rows: int) -> None:
    if features > MAX_FEATURES:
        raise InputError(
            f"That makes more than the limit of {MAX_FEATURES:,} features. "
            "Lower encode.degree or encode.max_levels, or leave columns out with data.drop."
        )
    needed, free = 2 * 8 * rows * features, psutil.virtual_memory().available
    if needed > free:
        raise InputError(
            f"{rows:,} rows of {features:,} features need {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB is free. "
            "Use fewer features, or a folder of Parquet files with engine=ray."
        )
