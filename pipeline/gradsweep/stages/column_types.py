"""What each column holds, judged from its cells: numbers (and their decimal mark), dates or categories."""

import difflib
from collections.abc import Iterable
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gradsweep.errors import InputError
from gradsweep.portable import cells
from gradsweep.portable.preparation import Column, find
from gradsweep.settings import ColumnName, Data, spell

SAMPLE = 2000  # cells that a judgement rests on; a cell that doesn't fit it is reported later
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"(0?[1-9]|[12]\d|3[01])"
_TIME = r"([ t,]+\d{1,2}:\d\d.*)?"
DATE = (
    rf"^(\d{{4}}[-/.年]{_DAY}[-/.月]{_DAY}日?|\d{{4}}-(0[1-9]|1[0-2])|{_DAY}[-/.]{_DAY}[-/.](\d\d|\d{{4}})"
    rf"|\d{{1,2}}[- ]{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} (\d{{1,2}},? )?\d{{4}}){_TIME}$"
)


def resolve(wanted: ColumnName, names: Iterable[str], key: str) -> str:
    """The column that a setting means."""
    names = list(names)
    if (name := find(str(wanted), names)) is not None:
        return name
    if isinstance(wanted, int) and -len(names) <= wanted < len(names):
        return names[wanted]
    folded = {cells.fold(name): name for name in names}
    if near := difflib.get_close_matches(cells.fold(wanted), folded, 1, 0.5):
        meant = repr(folded[near[0]]) if key.startswith("--") else spell(key, folded[near[0]])
        raise InputError(f"{key}: there is no column {wanted!r}. Did you mean {meant}?")
    shown = ", ".join(map(repr, names[:20])) + " …" * (len(names) > 20)
    raise InputError(f"{key}: there is no column {wanted!r}. The {len(names)} columns are {shown}.")


class Evidence:
    """A sample of a table's columns, and what follows from it."""

    def __init__(self, table: pd.DataFrame, separator: str, data: Data) -> None:
        self.table, self.separator, self.data = table, separator, data
        self.samples = {name: self._sample(table[name]) for name in table.select_dtypes(exclude="number")}
        self.bare = {name: cells.bare(text) for name, text in self.samples.items()}
        self.marks: dict[str, set[str]] = {}  # of the number columns: the marks that read the most cells
        for name, text in self.bare.items():
            valid = {mark: cells.is_number(text, mark) for mark in cells.NUMBER}
            if _are_numbers(text, pc.or_(*valid.values())):
                most = max(each.true_count for each in valid.values())
                self.marks[name] = {mark for mark, each in valid.items() if each.true_count == most}

    def column(self, name: str) -> Column:
        if name not in self.samples or name in self.marks:
            return Column(name, "number", self.decimal(name))
        text = pc.utf8_lower(self.samples[name])
        if pc.match_substring_regex(text, DATE).true_count > 0.8 * len(text):
            return Column(name, "date", day_first=self.day_first(name))
        return Column(name, "category")

    def decimal(self, name: str, usual: str | None = None) -> str:
        """The column's own mark; else the other columns', the `usual` one, or that of such files."""
        if name not in self.samples:
            return "point"
        if self.data.decimal != "auto":
            return self.data.decimal
        if len(own := self.marks.get(name, set())) == 1:
            return next(iter(own))
        others = {mark for marks in self.marks.values() if len(marks) == 1 for mark in marks}
        text = self.bare[name]
        doubtful = text.filter(pc.match_substring_regex(text, r"^[+-]?\d{1,3}[.,]\d{3}$"))[:1].to_pylist()
        has_point = "." in "".join(doubtful)
        if has_point and not self.separator:  # a workbook's own numbers
            return "point"
        if len(others) == 1 and not (has_point and self.separator == "," and others == {"comma"}):
            return others.pop()
        is_safe = self.separator in (",", "") or (self.separator != ";" and has_point)
        if not doubtful or usual or (is_safe and not others):
            return usual or "point"
        raise InputError(
            f"Column {name!r} holds {doubtful[0]!r} on line {self._line(name, doubtful[0])}, which can be read "
            "with a decimal mark or a thousands separator. Set data.decimal=point or data.decimal=comma."
        )

    def day_first(self, name: str) -> bool | None:
        """None where no date says which of 01/02/2024's numbers is the day."""
        if isinstance(self.data.day_first, bool):
            return self.data.day_first
        spellings = pc.unique(cells.words(self.table[name]))
        if pc.match_substring_regex(spellings, r"^(1[3-9]|[23]\d)[-/.]\d\d?[-/.]|^\d\d?\.\d\d?\.").true_count:
            return True
        if pc.match_substring_regex(spellings, r"^\d\d?[-/.](1[3-9]|[23]\d)[-/.]").true_count:
            return False
        return None

    def is_ambiguous_date(self, column: Column) -> bool:
        if column.kind != "date" or column.day_first is not None:
            return False
        return pc.match_substring_regex(self.samples[column.name], cells.DAY_OR_MONTH_FIRST).true_count > 0

    def _sample(self, column: pd.Series) -> pa.Array:
        for stride in dict.fromkeys([max(1, len(column) // SAMPLE), 1]):  # all of it, if it is mostly gaps
            text = cells.words(column.iloc[::stride])
            text = text.filter(pc.invert(cells.is_gap(text, self.data.missing)))
            if len(text) >= 20:
                break
        return text

    def _line(self, name: str, text: str) -> Any:
        return self.table[name].astype("str").str.contains(text, regex=False).idxmax()


def _are_numbers(text: pa.Array, valid: pa.Array) -> bool:
    """Numbers with some stray words are numbers. Codes of many shapes, some all digits, are not."""
    numbers, words = len(pc.unique(text.filter(valid))), len(pc.unique(text.filter(pc.invert(valid))))
    share = valid.true_count / max(1, len(text))
    return share >= 0.9 or (words <= 5 and (share > 0.5 or numbers > 2 * words) and numbers > 0)


def explain(error: cells.UnreadableCell, hint: str) -> InputError:
    return InputError(f"Line {error.row}, column {error.column!r}: {error.cell[:60]!r} is not {error.expected}. {hint}")
