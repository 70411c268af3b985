"""Numbers and tables as plain text or CSV."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

FORMULA = r"^[=+\-@\t\r]"  # what a spreadsheet would run, unless it is a number
PLAIN_NUMBER = r"^[+-]?[\d.,' ]*(\d[eE][+-]?\d+)?%?$"


def printable(text: str) -> str:
    """A table's text must not steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e12 else f"{value:.5g}"


def count(n: int, noun: str) -> str:
    return f"1 {noun}" if n == 1 else f"{n:,} {noun}s"


def some(names: Sequence[str], most: int = 12) -> str:
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most:,} more" if len(names) > most else listed


def table(rows: Sequence[Sequence[str]], left: int = 1, indent: str = "  ") -> str:
    """Aligned columns: the first `left` of them to the left, the rest to the right."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def cell(i: int, text: str) -> str:
        padding = " " * (widths[i] - _width(text))
        return text + padding if i < left else padding + text

    return "\n".join((indent + "  ".join(cell(i, text) for i, text in enumerate(row))).rstrip() for row in rows)


def as_csv(rows: Iterable[Iterable[Any]]) -> str:
    def inert(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and re.match(FORMULA, cell) and not re.match(PLAIN_NUMBER, cell)
        return f"'{cell}" if is_formula else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in rows)
    return text.getvalue()


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(mark) in "WF" else 1 for mark in text)
