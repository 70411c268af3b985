"""Many rows: the preparation of a table that the driver never holds.

Types and medians come from a seeded sample, to which every column's extremes and levels are added.
The levels' counts and the scaling come from all the training rows.
"""

import functools
import itertools
import operator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gradsweep.cluster import blocks
from gradsweep.cluster.connection import connect, gather, submit
from gradsweep.cluster.shards import Shards
from gradsweep.core.design.dataset import Dataset, Rows
from gradsweep.errors import InputError
from gradsweep.features.datasets import dataset
from gradsweep.features.levels import Counts, counted
from gradsweep.features.plain import learn
from gradsweep.features.scaling import Moments, with_scaling
from gradsweep.portable.cells import UnreadableCell
from gradsweep.portable.column import Kind
from gradsweep.portable.preparation import Form, Preparation
from gradsweep.settings import Settings
from gradsweep.stages.encode import encode
from gradsweep.stages.load import Table, digest, file_digest
from gradsweep.stages.scale import Prepared, rows_digest
from gradsweep.tables import spellings
from gradsweep.tables.column_types import explain
from gradsweep.tables.encoded import Chosen, Encoded
from gradsweep.tables.row_sizes import counting_rows

SAMPLE_CELLS = 2**21
ALL_DIFFERENT = 0.99  # of a column's sampled cells
LEVELS = 300  # a column with more distinct values adds only its extremes to the sample


def prepare_shards(folder: Path, run: Settings) -> Prepared:
    if run.split.folds or run.split.time is not None or run.split.group is not None:
        raise InputError("A folder of Parquet files on Ray takes no split.folds, split.time or split.group.")
    ray = connect()
    table_digest = digest(folder, lambda paths: gather([submit(file_digest, path) for path in paths]))
    raw, rows = blocks.read(folder)

    drawn, unusual = [], pd.DataFrame()
    for some, notable in gather([submit(_sample, block, run, rows) for block in raw]):
        drawn.append(some)
        unusual = _notable(pd.concat([unusual, notable]).sort_index())
    sample = pd.concat(drawn).sort_index()
    train = pd.concat([sample[blocks.part_of(sample.index, run.split) == 0], unusual]).sort_index()
    encoded = encode(
        Table(train[~train.index.duplicated()], "", Form("parquet"), []),
        replace(run.data, check_totals=False),
        run.model,
    )
    encoded, counts = _with_all_levels(encoded, raw, run)
    plain = learn(encoded, Chosen.all(encoded.typed), encoded.y, run.encode, None, counts)
    shared = ray.put(plain.preparation)
    moments = filter(None, gather([submit(_moments, block, shared, run) for block in raw]))
    seen = functools.reduce(Moments.merge, moments)
    preparation = with_scaling(plain.preparation, seen, run.scale.method, run.train.intercept)

    shared = ray.put(preparation)
    parts: dict[str, Rows] = {}
    for position, name in enumerate(blocks.PARTS):
        if (drawn_part := _part(sample, preparation, run, position)).count:
            made = [submit(_block_part, block, shared, run, position) for block in raw]
            sizes = list(gather([submit(operator.attrgetter("count"), part) for part in made]))
            parts[name] = Shards(list(itertools.compress(made, sizes)), drawn_part, sum(sizes))
    notes = ["Rows were split by a seeded hash of their numbers. The plots and examples show a sample of them."]
    if unused := rows - sum(part.count for part in parts.values()):
        notes.append(f"Left out {unused:,} rows that were skipped, or have no target, weight or exposure.")
    key = rows_digest(table_digest, encoded.target, [repr((run.split, unused)).encode()])
    return Prepared(preparation, parts, [], plain.treatment, notes + plain.notes, table_digest, key)


def _sample(block: pa.Table, run: Settings, rows: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    frame = blocks.cells(block, run.data.skip_lines)
    drawn = blocks.uniform(frame.index, run.split.seed, 2) < max(10_000, SAMPLE_CELLS / frame.shape[1]) / rows
    return frame[drawn], _notable(frame[blocks.part_of(frame.index, run.split) == 0])


def _notable(frame: pd.DataFrame) -> pd.DataFrame:
    """The first row with each column's extremes and levels, so that the sample misses no class or rare flag."""
    lines = set()
    for _, column in frame.items():
        known = column.dropna()
        if len(known) and pd.api.types.is_numeric_dtype(known):
            lines |= {known.idxmin(), known.idxmax()}
        if known.iloc[: 10 * LEVELS].nunique() <= LEVELS:
            lines |= set(known.drop_duplicates().index[:LEVELS])
    return frame.loc[sorted(lines)]


def _with_all_levels(encoded: Encoded, raw: list[Any], run: Settings) -> tuple[Encoded, dict[str, Counts]]:
    """A category whose sampled cells hardly repeat is left to the sample: it may have a level for each row."""
    columns = [
        replace(column, levels={})
        for column in encoded.columns
        if column.kind == Kind.CATEGORY and column.name not in encoded.dropped
        if len(column.levels) <= max(LEVELS, ALL_DIFFERENT * len(encoded.y))
    ]
    bare = Preparation(encoded.target, columns, encoded.header, encoded.missing, [], [])
    counts: dict[str, Counts] = {}
    labels = {column.name: column.levels for column in encoded.columns}
    for found in gather([submit(_levels, block, bare, run) for block in raw if columns]):
        for name, (seen, spelt) in found.items():
            counts[name], labels[name] = counts[name].merge(seen) if name in counts else seen, spelt | labels[name]
    return replace(encoded, columns=[replace(each, levels=labels[each.name]) for each in encoded.columns]), counts


def _levels(block: pa.Table, bare: Preparation, run: Settings) -> dict[str, tuple[Counts, dict[str, str]]]:
    """Each category's counts and labels in the training rows."""
    frame = blocks.cells(block, run.data.skip_lines)
    typed, _ = _typed(frame, bare, run, 0)
    return {
        column.name: (
            counted(typed[column.name], bare.target.row_weights(typed)),
            spellings.levels(frame[column.name], bare.missing, column.verbatim, False).labels,
        )
        for column in bare.columns
        if len(typed)
    }


def _typed(frame: pd.DataFrame, preparation: Preparation, run: Settings, position: int) -> tuple[Chosen, np.ndarray]:
    """The typed columns and the target of one part's rows."""
    frame, target = frame[blocks.part_of(frame.index, run.split) == position], preparation.target.column
    try:
        y = preparation.read_target(frame[target.name])
        typed, y = preparation.read(frame[~np.isnan(y)], with_weight=True), y[~np.isnan(y)]
    except UnreadableCell as error:
        raise explain(error, 'Mend it, or if it means "missing", add it to data.missing.') from None
    counts = counting_rows(typed, y, preparation.target)
    return Chosen(typed, np.flatnonzero(counts)), y[counts].astype(np.int64 if target.levels else float)


def _moments(block: pa.Table, plain: Preparation, run: Settings) -> Moments | None:
    typed, y = _typed(blocks.cells(block, run.data.skip_lines), plain, run, 0)
    return Moments.of_rows(plain, typed) if len(y) else None


def _part(frame: pd.DataFrame, preparation: Preparation, run: Settings, position: int) -> Dataset:
    return dataset(preparation, *_typed(frame, preparation, run, position))


def _block_part(block: pa.Table, preparation: Preparation, run: Settings, position: int) -> Dataset:
    return _part(blocks.cells(block, run.data.skip_lines), preparation, run, position)
