"""What each column holds, judged from its cells: numbers (and their decimal mark), dates or categories."""

import re
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gradsweep.errors import InputError
from gradsweep.portable import cells
from gradsweep.portable.column import Column, Kind
from gradsweep.portable.preparation import Form
from gradsweep.settings import Data
from gradsweep.tables import date_columns

SAMPLE = 2000  # cells that a judgement rests on; a cell that doesn't fit it is reported later
TWO_WAYS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"  # with a decimal mark, or a thousands separator
CODE_NAME = re.compile(r"(?i:zip|post|plz|code|fips|sku|(\b|_)(id|no)(\b|_))|[a-z]I[Dd]\b")


class ColumnTypes:
    """A sample of a table's columns, and what follows from it."""

    def __init__(self, table: pd.DataFrame, form: Form, data: Data) -> None:
        self.table, self.separator, self.data = table, form.separator, data
        self.samples = {name: self._sample(table[name]) for name in table.select_dtypes(exclude="number")}
        self.bare = {name: cells.bare(text) for name, text in self.samples.items()}
        self.marks = {name: marks for name, text in self.bare.items() if (marks := _marks(text))}
        # In a comma-separated file, "1,2" may be two answers, so it proves no decimal comma.
        self.lists = {name for name in self.marks if self.separator == "," and _could_be_lists(self.bare[name])}
        self.proven = {
            mark for name, marks in self.marks.items() if name not in self.lists for mark in marks if len(marks) == 1
        }
        if form.kind == "text" and any(
            (values.iloc[:: max(1, len(values) // SAMPLE)] % 1).any()
            for _, values in table.select_dtypes("number").items()
        ):
            self.proven.add("point")  # in columns that were read as plain numbers

    def column(self, name: str) -> Column:
        if name in self.lists and self.proven == {"point"} and self.data.decimal != "comma":
            return Column(name, Kind.CATEGORY)
        if name not in self.samples or name in self.marks:
            return Column(name, Kind.NUMBER, self.decimal(name))
        if date_columns.are_dates(self.samples[name]):
            return date_columns.column(name, self.table[name], self.data)
        return Column(name, Kind.CATEGORY)

    def decimal(self, name: str) -> str:
        """The column's own mark; else the other columns', or that of such files."""
        if self.data.decimal != "auto":
            return self.data.decimal
        if len(own := self.marks.get(name, set())) == 1:
            return next(iter(own))
        text = self.bare.get(name, pa.array([], pa.string()))
        doubtful = text.filter(pc.match_substring_regex(text, TWO_WAYS))[:1].to_pylist()
        has_point = "." in "".join(doubtful)
        if has_point and not self.separator:  # a workbook's own numbers
            return "point"
        if len(self.proven) == 1 and not (has_point and self.separator == "," and self.proven == {"comma"}):
            return next(iter(self.proven))
        is_safe = self.separator in (",", "") or (self.separator != ";" and has_point)
        if not doubtful or (is_safe and not self.proven):
            return "point"
        raise InputError(
            f"Column {name!r} holds {doubtful[0]!r} on line {self._line(name, doubtful[0])}, which can be read "
            "with a decimal mark or a thousands separator. Set data.decimal=point or data.decimal=comma."
        )

    def is_padded_code(self, name: str) -> bool:
        """Whole numbers such as 02139. A padded hour is too short to be one, and padded amounts seldom repeat."""
        if name not in self.marks:
            return False
        text = self.bare[name]
        if _count(text, r"^\d+$") < len(text) or not _count(text, r"^0\d\d"):
            return False
        return 2 * len(pc.unique(text)) <= len(text) or bool(CODE_NAME.search(name))

    def _line(self, name: str, text: str) -> Any:
        return self.table[name].astype("str").str.contains(text, regex=False).idxmax()

    def _sample(self, column: pd.Series) -> pa.Array:
        for stride in dict.fromkeys([max(1, len(column) // SAMPLE), 1]):  # all of it, if it is mostly gaps
            text = cells.words(column.iloc[::stride])
            text = text.filter(pc.invert(cells.is_gap(text, self.data.missing)))
            if len(text) >= 20:
                break
        return text


def explain(error: cells.UnreadableCell, hint: str) -> InputError:
    return InputError(f"Line {error.row}, column {error.column!r}: {error.cell[:60]!r} is not {error.expected}. {hint}")


def _marks(text: pa.Array) -> set[str]:
    """The decimal marks that read the most cells, or none if these are no numbers."""
    valid = {mark: cells.is_number(text, mark) for mark in cells.NUMBER}
    if not _are_numbers(text, pc.or_(*valid.values())):
        return set()
    most = max(each.true_count for each in valid.values())
    marks = {mark for mark, each in valid.items() if each.true_count == most}
    # Whoever writes the decimal 1,380 with its last zero doesn't write 623 with no decimals.
    if len(marks) == 2 and _count(text, r"^[1-9]\d{0,2}$") and not _count(text, r"\d{4}"):
        return {mark for mark, group in (("point", ","), ("comma", r"\.")) if _count(text, rf"{group}\d\d0$")} or marks
    return marks


def _are_numbers(text: pa.Array, valid: pa.Array) -> bool:
    """Numbers with some stray words are numbers. Codes of many shapes, some all digits, are not."""
    # <5 and <2 are one word.
    others = pc.replace_substring_regex(text.filter(pc.invert(valid)), r"^([<>≤≥~≈]=?) ?[\d.,]+$", r"\1")
    numbers, words = len(pc.unique(text.filter(valid))), len(pc.unique(others))
    share = valid.true_count / max(1, len(text))
    return share >= 0.9 or (words <= 5 and (share > 0.5 or numbers > 2 * words) and numbers > 0)


def _could_be_lists(text: pa.Array) -> bool:
    """Whether every cell is a few small whole numbers, none of them twice, and some cell has several."""
    if _count(text, r"^[1-9]\d?(,[1-9]\d?)*$") < len(text) or not _count(text, ","):
        return False
    lists = [[int(each) for each in cell.split(",")] for cell in pc.unique(text).to_pylist()]
    return all(len(set(each)) == len(each) and max(each) <= 20 for each in lists)


def _count(text: pa.Array, pattern: str) -> int:
    return pc.match_substring_regex(text, pattern).true_count
