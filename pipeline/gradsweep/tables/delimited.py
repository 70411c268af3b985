"""Delimited text, a block of rows at a time."""

import io
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from gradsweep.tables.dialect import Dialect, split_rows
from gradsweep.tables.frames import from_columns, from_rows
from gradsweep.tables.layout import Layout

BLOCK_SIZE = 2**23  # characters
QUOTED_LINES = 10_000  # that a cell may span at a block's end


def first_lines(text: str, count: int) -> list[str]:
    return io.StringIO(text[: _after_lines(text, 0, count)]).readlines()


def without_lines(text: str, numbers: tuple[int, ...]) -> str:
    """Those lines are left empty, so that the others keep their numbers."""
    kept, start, line = [], 0, 1
    for number in sorted(set(numbers)):
        skipped = _after_lines(text, start, number - line)
        kept += [text[start:skipped], "\n" if skipped < len(text) else ""]
        start, line = _after_lines(text, skipped, 1), number + 1
    return "".join([*kept, text[start:]])


def blocks(text: str, dialect: Dialect, layout: Layout) -> Iterator[pd.DataFrame]:
    """At least one block. Each ends at the end of a line, outside quotes."""
    line, pieces = layout.first_line, [*_pieces(text, _after_lines(text, 0, layout.first_line - 1), dialect)][::-1]
    del text  # and each piece goes once it has been read
    if not pieces:
        yield from_rows([], layout.names)
    while pieces:
        block = pieces.pop()
        count = block.count("\n") + (not block.endswith("\n"))
        yield _parse(block, np.arange(line, line + count), dialect, layout.names)
        line += count


def _pieces(text: str, start: int, dialect: Dialect) -> Iterator[str]:
    while start < len(text):
        end = _after_lines(text, min(start + BLOCK_SIZE, len(text)), 1)
        quotes = text.count(dialect.quote, start, end) if text.find(dialect.quote, start, end) >= 0 else 0
        for _ in range(QUOTED_LINES):
            if quotes % 2 == 0 or end == len(text):
                break
            further = _after_lines(text, end, 1)
            quotes, end = quotes + text.count(dialect.quote, end, further), further
        yield text[start:end]
        start = end


def _parse(block: str, lines: np.ndarray, dialect: Dialect, names: list[str]) -> pd.DataFrame:
    """Arrow reads a block that has one regular row on each line. Any other needs the `csv` module."""
    separator, quote = dialect
    if separator.strip(" ") and not (f" {quote}" in block and f"{separator} {quote}" in block):
        positions = [str(i) for i in range(len(names))]
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(block.encode()),
                pyarrow.csv.ReadOptions(column_names=positions),
                pyarrow.csv.ParseOptions(delimiter=separator, quote_char=quote, ignore_empty_lines=len(names) > 1),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.large_string())),
            )
        except ValueError:  # as ArrowInvalid is
            table = ()
        if 0 < len(table) < len(lines):  # Arrow has left out the empty lines, or a cell spans several
            filled = lines[[bool(each) for each in block.split("\n")[: len(lines)]]]
            lines = filled if len(filled) == len(table) else lines
        if len(table) == len(lines):
            return from_columns(table.columns, names, lines)
    return from_rows(split_rows(io.StringIO(block), dialect, int(lines[0])), names)


def _after_lines(text: str, start: int, count: int) -> int:
    for _ in range(count):
        start = text.find("\n", start) + 1 or len(text)
        if start == len(text):
            break
    return start
