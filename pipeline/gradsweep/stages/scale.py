"""Stage 4: learn the preparation from the training rows alone, and build the matrices."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gradsweep.core.design.dataset import Rows
from gradsweep.features.datasets import dataset
from gradsweep.features.limits import check_size
from gradsweep.features.plain import learn
from gradsweep.features.scaling import Moments, with_scaling
from gradsweep.features.treatment import Treatment
from gradsweep.portable.preparation import Preparation, Target
from gradsweep.settings import Encode, Scale
from gradsweep.stages.split import Selection
from gradsweep.tables.encoded import Encoded


@dataclass(frozen=True)
class Prepared:
    preparation: Preparation
    parts: dict[str, Rows]  # train, and validation and test where they have rows
    folds: list["Prepared"]
    treatment: dict[str, Treatment]  # by column
    notes: list[str]
    digest: str  # of the table
    rows_digest: str  # runs that share it are scored on the same rows, targets and row weights

    @property
    def target(self) -> Target:
        return self.preparation.target

    @property
    def classes(self) -> int:
        return len(self.target.classes)

    @property
    def sizes(self) -> dict[str, int]:
        return {name: part.count for name, part in self.parts.items()}


def scale(encoded: Encoded, rows: Selection, options: Encode, scaling: Scale, intercept: bool) -> Prepared:
    train, y = encoded.typed.iloc[rows.parts["train"]], encoded.y[rows.parts["train"]]
    plain = learn(encoded, train, y, options, rows.group, len(encoded.y))
    check_size(len(plain.preparation.names), len(encoded.y) + sum(len(fold["train"]) for fold in rows.folds))
    with np.errstate(over="ignore", invalid="ignore"):
        x = plain.preparation.unscaled(train)
    seen = Moments.of(x, encoded.target.row_weights(train))
    preparation, varies = with_scaling(plain.preparation, seen, scaling.method, intercept)
    parts: dict[str, Rows] = {
        "train": dataset(preparation, train, y, preparation.scaled(x if varies.all() else x[:, varies]))
    }
    for name, chosen in list(rows.parts.items())[1:]:
        parts[name] = dataset(preparation, encoded.typed.iloc[chosen], encoded.y[chosen])
    folds = [scale(encoded, Selection(fold, [], rows.group), options, scaling, intercept) for fold in rows.folds]
    scored = [part.sample for part in (*parts.values(), *(fold.parts["validation"] for fold in folds))]
    key = rows_digest(encoded.digest, encoded.target, (part.lines.tobytes() + part.y.tobytes() for part in scored))
    return Prepared(preparation, parts, folds, plain.treatment, encoded.notes + plain.notes, encoded.digest, key)


def rows_digest(table_digest: str, target: Target, split: Iterable[bytes]) -> str:
    about = table_digest, target.column.name, target.classes, target.weight and target.weight.name
    digest = hashlib.sha256(repr(about).encode())
    for part in split:
        digest.update(part + b"|")
    return digest.hexdigest()[:12]
