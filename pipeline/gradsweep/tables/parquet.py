"""A Parquet file, or a folder of them with its partition columns, as `pyarrow.dataset` reads it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from gradsweep.errors import InputError
from gradsweep.tables.frames import unique

MAGIC = b"PAR1"
# These keep replaced and deleted rows in their files, and say elsewhere which ones count.
VERSIONED = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata/*.metadata.json": "an Iceberg"}


def files(path: Path) -> list[Path]:
    """The files of a table. In a folder, names that start with `_` or `.` are no part of it."""
    if not path.is_dir():
        return [path]
    import pyarrow.dataset

    for pattern, kind in VERSIONED.items():
        if any(path.glob(pattern)):
            raise InputError(f"{path.name} is {kind} table, whose files hold old rows too. Export it as plain Parquet.")
    listed = map(Path, pyarrow.dataset.dataset(path, pa.schema([]), "parquet").files)
    found = sorted(file for file in listed if file.suffix == ".parquet" or is_parquet(file))
    if not found:
        raise InputError(f"{path.name} is a folder with no .parquet files.")
    return found


def is_parquet(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(len(MAGIC)) == MAGIC


def dataset(path: Path) -> Any:
    """With every column that any of the files has."""
    import pyarrow.dataset

    partitions = {"partitioning": "hive", "partition_base_dir": str(path)} if path.is_dir() else {}
    found = pyarrow.dataset.dataset([str(file) for file in files(path)], format="parquet", **partitions)
    schemas = [*(fragment.physical_schema for fragment in found.get_fragments()), found.schema]
    if all(schema.equals(schemas[0]) for schema in schemas[1:-1]):
        return found
    return found.replace_schema(pa.unify_schemas(schemas, promote_options="permissive"))


def batches(fragment: Any, schema: pa.Schema, rows: int) -> Iterator[pa.RecordBatch]:
    """One file's rows in order, with little read ahead."""
    import pyarrow.dataset

    options = pyarrow.dataset.ParquetFragmentScanOptions(use_buffered_stream=True, buffer_size=2**20, pre_buffer=False)
    return fragment.to_batches(
        schema, batch_size=rows, batch_readahead=0, fragment_scan_options=options, use_threads=False
    )


def blocks(path: Path) -> Iterator[pd.DataFrame]:
    table, line = dataset(path), 1
    for fragment in table.get_fragments():
        for batch in batches(fragment, table.schema, 2**17):
            yield from_arrow(batch, line)
            line += len(batch)


def from_arrow(rows: Any, first_line: int) -> pd.DataFrame:
    """Numbers stay numbers, and all else becomes text. A DataFrame's unnamed index is left out."""
    columns = {}
    for name, column in zip(unique(rows.column_names), rows.columns, strict=True):
        if pa.types.is_floating(column.type):
            columns[name] = column.to_pandas()
        elif pa.types.is_integer(column.type):
            columns[name] = column.to_pandas(types_mapper=pd.ArrowDtype)  # a gap must not make floats of them
        else:
            columns[name] = column.to_pandas().astype("str")
    columns.pop("__index_level_0__", None)
    return pd.DataFrame(columns, copy=False).set_axis(pd.RangeIndex(first_line, first_line + len(rows)))
