"""The preparation of a sparse matrix or an array on the GPU, whose columns are plain numbers."""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np

from gradsweep.core.design.base import Design
from gradsweep.core.design.coded import Coded
from gradsweep.core.design.compressed import Compressed
from gradsweep.core.design.dataset import Rows
from gradsweep.core.design.dense import Dense
from gradsweep.core.device import is_on_gpu, like
from gradsweep.errors import InputError
from gradsweep.features.datasets import dataset
from gradsweep.features.limits import check_features
from gradsweep.features.scaling import Moments, with_scaling
from gradsweep.portable.column import Column, Kind
from gradsweep.portable.preparation import Preparation
from gradsweep.settings import DEFAULTS, Settings
from gradsweep.stages.scale import Prepared, rows_digest
from gradsweep.stages.split import Selection, split
from gradsweep.sweep import plan
from gradsweep.tables.encoded import Chosen, Encoded
from gradsweep.training.batches import Group


def is_matrix(x: Any) -> bool:
    return is_on_gpu(x) or hasattr(x, "tocsr")


def group(x: Any, encoded: Encoded, runs: list[Settings]) -> Group:
    """Of runs that share a preparation. `encoded` holds the target alone."""
    first, x = runs[0], x if is_on_gpu(x) else x.tocsr()
    if (
        first.encode != DEFAULTS.encode
        or len(encoded.y) < x.shape[0]
        or not np.isfinite(x if is_on_gpu(x) else x.data).all()
    ):
        raise InputError("A sparse matrix or an array on the GPU must have no gaps, and takes no encode.* setting.")
    check_features(x.shape[1])
    names = [f"x{i}" for i in range(x.shape[1])]
    plain = Preparation(encoded.target, [Column(name, Kind.NUMBER) for name in names], names, [], [], [])
    design, moments, digest = _on_gpu(x, encoded) if is_on_gpu(x) else _sparse(x, encoded)
    key = rows_digest(digest, encoded.target, [repr(first.split).encode()])

    def prepare(rows: Selection) -> Prepared:
        preparation = with_scaling(plain, moments(rows.parts["train"]), first.scale.method, first.train.intercept)
        scaling = np.array(preparation.centres), np.array(preparation.scales)
        parts: dict[str, Rows] = {
            name: dataset(preparation, Chosen(encoded.typed, at), encoded.y[at], design.take(at).scaled(*scaling))
            for name, at in rows.parts.items()
        }
        return Prepared(
            preparation, parts, [prepare(Selection(fold, [], None)) for fold in rows.folds], {}, [], digest, key
        )

    prepared = prepare(split(encoded, first.split))
    return Group(plan.jobs(prepared, runs), lambda: prepared, prepared.rows_digest)


def _on_gpu(x: Any, encoded: Encoded) -> tuple[Design, Callable[[np.ndarray], Moments], str]:
    return Dense(x), lambda rows: Moments.of(x[like(x, rows)]), encoded.digest


def _sparse(x: Any, encoded: Encoded) -> tuple[Design, Callable[[np.ndarray], Moments], str]:
    """Its design, the moments of any rows, and the table's digest."""
    cells, digest = Compressed.of(x), hashlib.sha256(f"{encoded.digest} {x.shape}".encode())
    for part in (cells.starts, cells.columns, cells.values):
        digest.update(part.tobytes())

    design = Coded.of_sparse(x)

    def moments(rows: np.ndarray) -> Moments:
        chosen, shares, part = design.take(rows), np.full(len(rows), 1 / len(rows)), cells.at(rows).matrix
        mean, low, high = chosen.transposed(shares), part.min(axis=0).toarray(), part.max(axis=0).toarray()
        return Moments(len(rows), mean, chosen.squares(shares, mean) * (low < high), low, high)

    return design, moments, digest.hexdigest()[:32]
