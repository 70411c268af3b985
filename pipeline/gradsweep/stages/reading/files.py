"""Text, gzip, Excel and Parquet, a block of rows at a time."""

import gzip
import io
import itertools
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gradsweep.errors import InputError
from gradsweep.settings import Data, spell
from gradsweep.stages.reading.layout import SEPARATORS, Layout, Row, find_layout, find_separator, split_rows

BLOCK_SIZE = 2**23  # characters
SAMPLE_ROWS = 400
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp950", "gb18030"]


@dataclass
class Reader:
    """Iterate for the blocks. The other fields are complete once the last has been read."""

    path: Path
    data: Data
    known: Sequence[str] = ()  # names that the header is expected to hold

    def __post_init__(self) -> None:
        self.notes: list[str] = []
        self.separator = ""
        self.has_header = True

    def __iter__(self) -> Iterator[pd.DataFrame]:
        try:
            yield from self._blocks()
        except InputError as error:
            raise InputError(f"{self.path.name}: {error}") from None
        except (UnicodeError, LookupError) as error:
            raise InputError(f"{self.path.name} can't be decoded ({error}). Set data.encoding.") from None
        except (EOFError, zlib.error, gzip.BadGzipFile, pa.ArrowException) as error:
            raise InputError(f"{self.path.name} is damaged or cut short: {error}") from None

    def _blocks(self) -> Iterator[pd.DataFrame]:
        if self.path.is_dir():
            return self._parquet()
        with self.path.open("rb") as file:
            magic = file.read(4)
        if magic == b"PAR1":
            return self._parquet()
        if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            return self._workbook()
        return self._text(gzip.open if magic.startswith(b"\x1f\x8b") else open)

    def _parquet(self) -> Iterator[pd.DataFrame]:
        import pyarrow.parquet

        line = 1
        for path in parquet_files(self.path):
            for batch in pyarrow.parquet.ParquetFile(path).iter_batches(2**17):
                frame = from_arrow(batch, line)
                yield (frame.drop(list(self.data.skip_lines), errors="ignore") if self.data.skip_lines else frame)
                line += len(batch)

    def _workbook(self) -> Iterator[pd.DataFrame]:
        import python_calamine

        try:
            with self.path.open("rb") as file:
                book = python_calamine.load_workbook(file)
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names}
        except python_calamine.CalamineError as error:
            raise InputError(f"It is not a workbook that can be read ({error}).") from None
        visible = python_calamine.SheetVisibleEnum.Visible
        filled = [s.name for s in book.sheets_metadata if s.visible == visible and sheets[s.name].height]
        by_position: dict[Any, str] = dict(enumerate(sheets))
        wanted = self.data.sheet
        name = max(filled or sheets, key=lambda each: sheets[each].height) if wanted is None else str(wanted)
        name = name if name in sheets else by_position.get(wanted, name)
        if name not in sheets:
            raise InputError(f"data.sheet is {wanted!r}, but its sheets are {', '.join(map(repr, sheets))}.")
        if wanted is None and len(filled) > 1:
            other = next(each for each in filled if each != name)
            self.notes.append(f"Read the longest sheet, {name!r}. For another, set {spell('data.sheet', other)}.")
        values = sheets[name].to_python(skip_empty_area=False)
        rows = [(line, [_cell_text(cell) for cell in row]) for line, row in enumerate(values, 1)]
        rows = [row for row in rows if row[0] not in self.data.skip_lines]
        layout = self._layout(rows[: self._sample_size()])
        yield _frame(_columns((row for row in rows if row[0] >= layout.first_line), layout), layout)

    def _text(self, opener: Any) -> Iterator[pd.DataFrame]:
        encoding = self.data.encoding
        if encoding == "auto":
            with opener(self.path, "rb") as file:
                encoding = _encoding(file)
            if not encoding.startswith("utf"):
                self.notes.append(f"Read the text as {encoding}. If names look wrong, set data.encoding.")
        with opener(self.path, "rt", encoding=encoding) as file:
            head = list(itertools.islice(file, self._sample_size()))
            head[:1] = [line.lstrip("\ufeff") for line in head[:1]]
            head = self._kept(head, 1)
            if binary := next((line for line, text in enumerate(head, 1) if "\0" in text), None):
                raise InputError(f"Line {binary} holds a NUL byte, so it is damaged, or no text, Excel or Parquet.")
            chosen = SEPARATORS.get(self.data.separator, self.data.separator)
            if chosen not in ("auto", "  ") and (len(chosen) != 1 or chosen in '"\r\n'):
                raise InputError(f"data.separator takes auto, {', '.join(SEPARATORS)} or one character.")
            skipped = self.data.header - 1 if type(self.data.header) is int else 0
            self.separator = find_separator(head[skipped:], self.known) if chosen == "auto" else chosen
            layout = self._layout(list(split_rows(head, self.separator, strict=False)))
            line, start = layout.first_line, "".join(head[layout.first_line - 1 :])
            while block := _whole_rows(start, file):
                if self.data.skip_lines:
                    block = "".join(self._kept(io.StringIO(block), line))
                count = block.count("\n") + (not block.endswith("\n"))
                yield _frame(self._parse(block, line, count, layout), layout)
                line, start = line + count, ""
            if line == layout.first_line:
                yield _frame(_columns([], layout), layout)

    def _parse(self, block: str, line: int, count: int, layout: Layout) -> tuple[np.ndarray, list[Any]]:
        """Arrow reads a block that has one regular row on each line. Any other needs the `csv` module."""
        if self.separator.strip(" ") and not (' "' in block and f'{self.separator} "' in block):
            names = [str(i) for i in range(len(layout.names))]
            try:
                table = pyarrow.csv.read_csv(
                    pa.py_buffer(block.encode()),
                    pyarrow.csv.ReadOptions(column_names=names),
                    pyarrow.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                    pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
                )
                if len(table) == count:
                    return np.arange(line, line + count), table.columns
            except ValueError:  # as ArrowInvalid is
                pass
        return _columns(split_rows(io.StringIO(block), self.separator, line), layout)

    def _kept(self, lines: Iterable[str], first: int) -> list[str]:
        skipped = set(self.data.skip_lines)
        return ["\n" if number in skipped else line for number, line in enumerate(lines, first)]

    def _sample_size(self) -> int:
        return SAMPLE_ROWS + (self.data.header if type(self.data.header) is int else 0)

    def _layout(self, sample: list[Row]) -> Layout:
        layout = find_layout(sample, self.data.header, self.known)
        self.has_header = layout.has_header
        if self.data.header == "auto" and layout.title_lines:
            first, last = layout.title_lines[0], layout.title_lines[-1]
            lines = f"line {first}" if first == last else f"lines {first} to {last}"
            self.notes.append(f"Took {lines} for a title. If not, set data.header to the header's line.")
        if self.data.header == "auto" and not layout.has_header:
            self.notes.append("Found no header, so the columns are column_0, column_1 … If not, set data.header=true.")
        return layout


def parquet_files(path: Path) -> list[Path]:
    files = sorted(file for file in path.rglob("*.parquet") if file.is_file()) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path.name} is a folder with no .parquet files.")
    return files


def from_arrow(rows: Any, first_line: int) -> pd.DataFrame:
    """Numbers stay numbers, and all else becomes text. A DataFrame's unnamed index is left out."""
    columns = {}
    for name, column in zip(_unique(rows.column_names), rows.columns, strict=True):
        if pa.types.is_floating(column.type):
            columns[name] = column.to_pandas()
        elif pa.types.is_integer(column.type):
            columns[name] = column.to_pandas(types_mapper=pd.ArrowDtype)  # a gap must not make floats of them
        else:
            columns[name] = column.to_pandas().astype("str")
    columns.pop("__index_level_0__", None)
    return pd.DataFrame(columns, copy=False).set_axis(pd.RangeIndex(first_line, first_line + len(rows)))


def _encoding(file: IO[bytes]) -> str:
    """Judged on the lines that are not plain ASCII, wherever in the file they begin."""
    sample = file.read(2**20)
    if b"\0" not in sample:  # UTF-16 can't be cut into lines before it is decoded
        while sample.isascii() and sample:
            sample = file.read(2**20)
        sample = b"\n".join(line for line in (sample + file.readline()).splitlines() if not line.isascii())
    match = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=1.0).best()
    if match is None:
        raise InputError("It is not a text, Excel or Parquet table. If it is text, set data.encoding.")
    return match.encoding


def _whole_rows(start: str, file: IO[str]) -> str:
    """A block that ends at the end of a line, outside quotes."""
    parts = [start, file.read(BLOCK_SIZE), file.readline()]
    quotes = sum(part.count('"') for part in parts if '"' in part)
    while quotes % 2 and len(parts) < 10_000 and (line := file.readline()):
        parts.append(line)
        quotes += line.count('"')
    return "".join(parts)


def _columns(rows: Iterable[Row], layout: Layout) -> tuple[np.ndarray, list[Any]]:
    width = len(layout.names)
    named = max(i for i, name in enumerate(layout.names, 1) if name)
    lines, kept = [], []
    for line, cells in rows:
        if len(cells) != width:
            if not "".join(cells).strip():
                continue
            if len(cells) < named or "".join(cells[width:]).strip():
                where = f"it ends before {layout.names[len(cells)]!r}" if len(cells) < named else ""
                raise InputError(
                    f"Line {line} has {len(cells)} cell{'s' * (len(cells) > 1)}, but the table has {width} "
                    f"columns: {where or f'it goes on past {layout.names[named - 1]!r}'}. Mend it, or leave it out "
                    f"with 'data.skip_lines=[{line}]'. If the layout is misread, set data.separator or data.header."
                )
            cells = (cells + [""] * width)[:width]
        lines.append(line)
        kept.append(cells)
    return np.array(lines, int), [pa.array([cells[i] for cells in kept], pa.large_string()) for i in range(width)]


def _frame(parsed: tuple[np.ndarray, list[Any]], layout: Layout) -> pd.DataFrame:
    lines, columns = parsed
    blank = np.arange(len(lines))
    for column in columns:
        blank = blank[pc.equal(pc.utf8_trim_whitespace(column.take(blank)), "").to_numpy(zero_copy_only=False)]
        if not blank.size:
            break
    if len(columns) == 1:  # with one column, an empty line between two rows is a gap
        blank = blank[blank - np.arange(len(blank)) == len(lines) - len(blank)]
    frame = pa.table(columns, _unique(layout.names)).to_pandas().set_axis(lines)
    return frame.drop(lines[blank]) if blank.size else frame


def _unique(names: list[str]) -> list[str]:
    seen: dict[str, None] = {}
    for i, name in enumerate(names):
        name = name.strip() or f"unnamed_{i}"
        candidates = itertools.chain([name], (f"{name}_{n}" for n in itertools.count(2)))
        seen[next(each for each in candidates if each not in seen)] = None
    return list(seen)


def _cell_text(cell: Any) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else str(cell)
