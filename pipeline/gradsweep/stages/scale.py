"""Stage 4: learn the preparation from the training rows alone, and build the matrices."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from gradsweep.core.design.coded import Coded
from gradsweep.core.design.dataset import Rows
from gradsweep.features.datasets import dataset, with_folds
from gradsweep.features.limits import check_memory
from gradsweep.features.plain import Plain, learn
from gradsweep.features.scaling import Moments, with_scaling
from gradsweep.features.treatment import Treatment
from gradsweep.portable.preparation import Preparation, Target
from gradsweep.settings import Encode, Scale
from gradsweep.stages.split import Selection
from gradsweep.tables.encoded import Chosen, Encoded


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
    def nbytes(self) -> int:
        """Roughly, for the rows that this process holds. Folds that share them add little."""
        designs = [part.sample.design for each in (self, *self.folds) for part in each.parts.values()]
        return 8 * sum(each.cells for each in designs if not isinstance(each, Coded) or each.rows is None)

    @property
    def sizes(self) -> dict[str, int]:
        return {name: part.count for name, part in self.parts.items()}


def scale(encoded: Encoded, rows: Selection, options: Encode, scaling: Scale, intercept: bool) -> Prepared:
    def learnt(chosen: np.ndarray) -> Plain:
        typed = Chosen(encoded.typed, chosen)
        plain = learn(encoded, typed, encoded.y[chosen], options, rows.group)
        check_memory(plain.preparation, len(encoded.y), sum(len(fold["train"]) for fold in rows.folds))
        seen = Moments.of_rows(plain.preparation, typed)
        return replace(plain, preparation=with_scaling(plain.preparation, seen, scaling.method, intercept))

    train = np.sort(rows.parts["train"])  # in the table's order, rows are read several times faster
    plain, folds = learnt(train), []
    for fold in rows.folds:
        own = learnt(np.sort(fold["train"])).preparation
        folds.append((own, {name: train.searchsorted(np.sort(each)) for name, each in fold.items()}))
    parts: dict[str, Rows] = {}
    parts["train"], fold_parts = with_folds(plain.preparation, Chosen(encoded.typed, train), encoded.y[train], folds)
    for name, chosen in list(rows.parts.items())[1:]:
        parts[name] = dataset(plain.preparation, Chosen(encoded.typed, chosen), encoded.y[chosen])
    scored = [part.sample for part in (*parts.values(), *(each["validation"] for each in fold_parts))]
    key = rows_digest(encoded.digest, encoded.target, (part.lines.tobytes() + part.y.tobytes() for part in scored))
    of_folds = [
        Prepared(preparation, dict(each), [], {}, [], encoded.digest, key)
        for (preparation, _), each in zip(folds, fold_parts, strict=True)
    ]
    return Prepared(
        plain.preparation, parts, of_folds, plain.treatment, encoded.notes + plain.notes, encoded.digest, key
    )


def rows_digest(table_digest: str, target: Target, split: Iterable[bytes]) -> str:
    about = table_digest, target.column.name, target.classes, target.weight and target.weight.name
    digest = hashlib.sha256(repr(about).encode())
    for part in split:
        digest.update(part + b"|")
    return digest.hexdigest()[:12]
