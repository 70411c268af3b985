"""Rows of text as a frame of cells."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gradsweep.errors import InputError
from gradsweep.tables.rows import Row


def from_rows(rows: Iterable[Row], names: list[str]) -> pd.DataFrame:
    """An empty line is no row, unless the table has one column."""
    width = len(names)
    named = max(i for i, name in enumerate(names, 1) if name)
    lines, kept = [], []
    for line, cells in rows:
        if len(cells) != width:
            if width > 1 and not "".join(cells).strip():
                continue
            if "".join(cells[width:]).strip() or 0 < len(cells) < named:
                raise _uneven(line, len(cells), names, named)
            cells = (cells + [""] * width)[:width]
        lines.append(line)
        kept.append(cells)
    columns = [pa.array([cells[i] for cells in kept], pa.large_string()) for i in range(width)]
    return from_columns(columns, names, np.array(lines, int))


def from_columns(columns: list[Any], names: list[str], lines: np.ndarray) -> pd.DataFrame:
    return pa.table(columns, unique(names)).to_pandas().set_axis(lines)


def without_blank_rows(blocks: Iterable[pd.DataFrame], keep_inner: bool) -> Iterator[pd.DataFrame]:
    """Rows of empty cells go. With `keep_inner`, only those below the last filled row do."""
    waiting: list[pd.DataFrame] = []
    for block in blocks:
        blank = _blank_rows(block)
        if not keep_inner:
            yield block.drop(block.index[blank]) if blank.size else block
            continue
        end = len(block) - np.count_nonzero(blank - np.arange(len(blank)) == len(block) - len(blank))
        if end:
            yield from waiting
            waiting = []
        yield block.iloc[:end]
        waiting += [block.iloc[end:]] if end < len(block) else []


def unique(names: list[str]) -> list[str]:
    seen: dict[str, None] = {}
    for i, name in enumerate(names):
        name = name.strip() or f"unnamed_{i}"
        candidates = itertools.chain([name], (f"{name}_{n}" for n in itertools.count(2)))
        seen[next(each for each in candidates if each not in seen)] = None
    return list(seen)


def _blank_rows(block: pd.DataFrame) -> np.ndarray:
    blank = np.arange(len(block))
    for _, column in block.items():
        text = pa.array(column.iloc[blank] if len(blank) < len(block) else column)
        blank = blank[pc.equal(pc.utf8_trim_whitespace(text), "").to_numpy(zero_copy_only=False)]
        if not blank.size:
            break
    return blank


def _uneven(line: int, count: int, names: list[str], named: int) -> InputError:
    where = f"it ends before {names[count]!r}" if count < named else f"it goes on past {names[named - 1]!r}"
    return InputError(
        f"Line {line} has {count} {'cell' if count == 1 else 'cells'}, but the table has {len(names)} columns: "
        f"{where}. Mend it, or leave it out with 'data.skip_lines=[{line}]'. "
        "If the layout is misread, set data.separator or data.header."
    )
