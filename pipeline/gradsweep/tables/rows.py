"""Rows of text, and what can be told of their cells before any column has a type."""

import re
from collections import Counter

HEADER_LINES = 30  # in which a header is looked for

Row = tuple[int, list[str]]  # its line number and its cells

_NUMBER = re.compile(r"[-+−(]?[$€£¥]? ?[.,]?\d([\d.,'\u00a0\u202f]*\d)?\.?([eE][-+]?\d+)? ?[%$€£)]?")


def usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest length, of equally common ones the last seen, and how many rows have it."""
    return Counter(map(len, reversed(rows))).most_common(1)[0] if rows else (0, 0)


def filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))
