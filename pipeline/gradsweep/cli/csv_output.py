"""Frames as CSV, a block at a time. Cells come back as they were read, and text stays text."""

from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gradsweep.report.text import FORMULA, PLAIN_NUMBER, as_csv


def write_block(output: IO[bytes], frame: pd.DataFrame, with_header: bool) -> None:
    if with_header:
        output.write(as_csv([frame.columns]).encode())
    if len(frame):
        comma, newline, nothing = (pa.scalar(mark, pa.large_string()) for mark in (",", "\n", ""))
        cells = [_cells(column) for _, column in frame.items()]
        cells[-1] = pc.binary_join_element_wise(cells[-1], newline, nothing)
        output.write(_bytes(pc.binary_join_element_wise(*cells, comma)))


def _cells(column: pd.Series) -> pa.Array:
    values = pa.array(column.astype("str") if column.dtype in (object, bool) else column, from_pandas=True)
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    text = values.cast(pa.large_string()).fill_null("")
    if pd.api.types.is_numeric_dtype(column) or not _bytes(text).to_pybytes().translate(None, b"0123456789.-e "):
        return text
    encoded = text.dictionary_encode()
    each = encoded.dictionary
    is_formula = pc.and_not(pc.match_substring_regex(each, FORMULA), pc.match_substring_regex(each, PLAIN_NUMBER))
    each = pc.if_else(is_formula, pc.utf8_replace_slice(each, 0, 0, "'"), each)
    quoted = pc.replace_substring_regex(pc.replace_substring(each, '"', '""'), "(?s)^(.+)$", r'"\1"')
    return pc.if_else(pc.match_substring_regex(each, '[",\r\n]'), quoted, each).take(encoded.indices)


def _bytes(text: pa.Array) -> pa.Buffer:
    """Every string's bytes, end to end."""
    _, offsets, data = text.buffers()
    start, end = np.frombuffer(offsets, np.int64)[[text.offset, text.offset + len(text)]]
    return data[start:end] if data else pa.py_buffer(b"")
