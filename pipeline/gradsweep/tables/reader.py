"""Any table's file as blocks of cells, with the form that it turned out to have."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from gradsweep.errors import InputError
from gradsweep.portable.preparation import Form
from gradsweep.settings import Data
from gradsweep.tables import containers, delimited, parquet
from gradsweep.tables.dialect import SEPARATORS, Dialect, find_quote, find_separator, split_rows
from gradsweep.tables.frames import from_rows, without_blank_rows
from gradsweep.tables.json_rows import is_json, read_json
from gradsweep.tables.layout import Layout, find_layout
from gradsweep.tables.rows import Row

SAMPLE_ROWS = 400


def told_form(data: Data) -> Form:
    """As much of a file's form as the settings state."""
    encoding, separator = ("" if each == "auto" else each for each in (data.encoding, data.separator))
    return Form(encoding=encoding, separator=SEPARATORS.get(separator, separator))


@dataclass
class Reader:
    """Iterate for the blocks. `form` and `notes` are complete once the first has been read."""

    path: Path
    data: Data
    # For new rows, the training table's names and form. Such a file's rows of empty cells are rows too.
    known: Sequence[str] = ()
    usual: Form = Form()

    def __post_init__(self) -> None:
        self.notes: list[str] = []
        self.form = Form()

    def __iter__(self) -> Iterator[pd.DataFrame]:
        self.notes = []
        try:
            yield from self._blocks()
        except InputError as error:
            named = str(error).startswith(self.path.name)
            raise InputError(str(error) if named else f"{self.path.name}: {error}") from None
        except (UnicodeError, LookupError) as error:
            raise InputError(f"{self.path.name} can't be decoded ({error}). Set data.encoding.") from None
        except (zlib.error, NotImplementedError, zipfile.BadZipFile, pa.ArrowException) as error:
            raise InputError(f"{self.path.name} is damaged or cut short: {error}") from None

    def _blocks(self) -> Iterator[pd.DataFrame]:
        skipped = list(self.data.skip_lines)
        if self.path.is_dir() or parquet.is_parquet(self.path):
            self.form = Form("parquet")
            return (block.drop(skipped, errors="ignore") if skipped else block for block in parquet.blocks(self.path))
        content = containers.unpacked(self.path)
        if content.startswith((containers.ZIP, containers.OLD_EXCEL)):
            return without_blank_rows(self._workbook(content), bool(self.known))
        text, encoding = containers.decoded(content, self.data.encoding, self.usual.encoding)
        del content  # so that a large file is never held more than twice
        if "\r" in text:
            text = text.replace("\r\n", "\n")
            text = text.replace("\r", "\n")
        return without_blank_rows(self._text(text, encoding), bool(self.known))

    def _workbook(self, content: bytes) -> Iterator[pd.DataFrame]:
        from gradsweep.tables.workbook import read_sheet

        sheet = read_sheet(content, self.data.sheet, self.usual.sheet)
        self.form = Form("workbook", sheet=sheet.name)
        self.notes += sheet.notes
        rows = [row for row in sheet.rows if row[0] not in self.data.skip_lines]
        layout = self._layout(rows[: self._sample_size()])
        return iter([from_rows((row for row in rows if row[0] >= layout.first_line), layout.names)])

    def _text(self, text: str, encoding: str) -> Iterator[pd.DataFrame]:
        if self.data.encoding == "auto" and encoding in containers.LEGACY:
            word = next((word for word in text[: 2**20].replace(",", " ").split() if not word.isascii()), "")
            example = f", which gives {word[:30]!r}" if word else ""
            self.notes.append(f"Read the text as {encoding}{example}. If that looks wrong, set data.encoding.")
        if is_json(text):
            self.form = Form("json", encoding)
            return iter([read_json(text, self.data.skip_lines)])
        text = delimited.without_lines(text, self.data.skip_lines)
        head = delimited.first_lines(text, self._sample_size())
        if binary := next((line for line, each in enumerate(head, 1) if "\0" in each), None):
            raise InputError(f"Line {binary} holds a NUL byte, so it is damaged, or no text, Excel or Parquet.")
        dialect = self._dialect(head[self.data.header - 1 :] if type(self.data.header) is int else head)
        self.form = Form("text", encoding, dialect.separator)
        return delimited.blocks(text, dialect, self._layout(list(split_rows(head, dialect, strict=False))))

    def _dialect(self, lines: list[str]) -> Dialect:
        chosen, quote = SEPARATORS.get(self.data.separator, self.data.separator), find_quote(lines)
        if chosen == "auto":
            return Dialect(find_separator(lines, quote, self.known, self.usual.separator), quote)
        if chosen != "  " and (len(chosen) != 1 or chosen in '"\r\n'):
            raise InputError(f"data.separator takes auto, {', '.join(SEPARATORS)} or one character.")
        return Dialect(chosen, '"' if chosen == quote else quote)

    def _sample_size(self) -> int:
        return SAMPLE_ROWS + (self.data.header if type(self.data.header) is int else 0)

    def _layout(self, sample: list[Row]) -> Layout:
        layout = find_layout(sample, self.data.header, self.known, self.usual.has_header)
        self.form = replace(self.form, has_header=layout.has_header)
        if self.data.header == "auto" and layout.title_lines:
            first, last = layout.title_lines[0], layout.title_lines[-1]
            lines = f"line {first}" if first == last else f"lines {first} to {last}"
            self.notes.append(f"Took {lines} for a title. If not, set data.header to the header's line.")
        if self.data.header == "auto" and not layout.has_header:
            self.notes.append("Found no header, so the columns are column_0, column_1 … If not, set data.header=true.")
        if layout.has_row_names:
            self.notes.append(
                "The header is one name short, so the first column is taken for row names, as R writes them."
            )
        return layout
