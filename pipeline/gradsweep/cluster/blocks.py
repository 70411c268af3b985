"""A folder of Parquet files as blocks in the object store, with each row's number and part."""

import logging
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gradsweep.cluster.connection import connect, faults
from gradsweep.errors import InputError
from gradsweep.settings import Split
from gradsweep.tables import parquet

BLOCK_CELLS = 2**22
LINE = "__gradsweep_line"
PARTS = ("train", "validation", "test")


def read(folder: Path) -> tuple[list[Any], int]:
    """References to the blocks, and the number of rows. The driver reads only the files' footers."""
    connect()
    import ray.data

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    pieces, line = [], 1
    try:
        table = parquet.dataset(folder)
        for fragment in table.get_fragments():
            if rows := fragment.count_rows():
                pieces.append({"source": pickle.dumps((fragment, table.schema)), "line": line})
            line += rows
    except pa.ArrowException as error:
        raise InputError(f"{folder.name} is damaged or cut short: {error}") from None
    if not pieces:
        raise InputError(f"{folder.name} has no rows.")
    context = ray.data.DataContext.get_current()
    context.execution_options.preserve_order, context.print_on_execution_start = True, False
    context.enable_progress_bars = False
    context.target_max_block_size = 4 * BLOCK_CELLS
    with faults():
        listing = ray.data.from_items(pieces, override_num_blocks=len(pieces))
        return listing.map_batches(
            _read, batch_size=None, batch_format="pyarrow"
        ).materialize().to_arrow_refs(), line - 1


def cells(block: pa.Table, skipped: tuple[int, ...]) -> pd.DataFrame:
    frame = parquet.from_arrow(block.drop_columns(LINE), 1).set_axis(block[LINE].to_numpy())
    return frame.drop(list(skipped), errors="ignore") if skipped else frame


def uniform(lines: Any, seed: int, stream: int) -> np.ndarray:
    """A number in [0, 1) that depends on the row's number and the seed alone."""
    salt = np.random.SeedSequence([seed, stream]).generate_state(1, np.uint64)
    return pd.util.hash_array(pd.util.hash_array(np.asarray(lines, np.uint64)) ^ salt) / 2.0**64


def part_of(lines: Any, split: Split) -> np.ndarray:
    """Each row's position in PARTS."""
    is_test = uniform(lines, split.seed, 0) < split.test_size
    return np.where(is_test, 2, uniform(lines, split.seed, 1) < split.validation_size)


def _read(pieces: pa.Table) -> Iterator[pa.Table]:
    """Ray Data's own Parquet reader doesn't number the rows, and the split and the messages need that."""
    for piece in pieces.to_pylist():
        (fragment, schema), line = pickle.loads(piece["source"]), piece["line"]
        for batch in parquet.batches(fragment, schema, max(1, BLOCK_CELLS // len(schema))):
            table = pa.Table.from_batches([batch]).replace_schema_metadata()
            yield table.append_column(LINE, pa.array(np.arange(line, line + len(batch))))
            line += len(batch)
