"""Where the table is in a file: its separator, its header and its first row."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gradsweep.errors import InputError
from gradsweep.portable.cells import GAP_WORDS, GAPS, fold

# In order of preference, since a decimal comma or a space can look like a separator.
SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " ", "aligned": "  "}

Row = tuple[int, list[str]]  # its line number and its cells

_NUMBER = re.compile(r"[-+−(]?[$€£¥]? ?[.,]?\d([\d.,'\u00a0\u202f]*\d)?\.?([eE][-+]?\d+)? ?[%$€£)]?")


class Layout(NamedTuple):
    names: list[str]  # empty where the header has none
    has_header: bool
    first_line: int  # of the rows
    title_lines: list[int]


def split_rows(lines: Iterable[str], separator: str, first_line: int = 1, strict: bool = True) -> Iterator[Row]:
    if separator == "  ":
        lines, separator = (re.sub(r"\s{2,}|\t", "\t", line.strip()) for line in lines), "\t"
    elif separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    else:
        padding = re.compile(rf'(?<=[^"\s{re.escape(separator)}])" +(?={re.escape(separator)}|$)')
        lines = (padding.sub('"', line) if '" ' in line else line for line in lines)
    csv.field_size_limit(2**30)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = first_line
    try:
        for cells in reader:
            yield line, cells
            line = first_line + reader.line_num
    except csv.Error:
        raise InputError(
            f"Line {line} has a quote that is not closed at the end of its cell. "
            f"Mend it, or leave it out with 'data.skip_lines=[{line}]'."
        ) from None


def find_separator(lines: list[str], known: Sequence[str]) -> str:
    """The one that gives the most rows of one length."""
    if lines and fold(lines[0].strip().strip('"')) in map(fold, known):
        return "\t"  # one column, whose commas and spaces are part of its cells
    fit, numeric = {}, {}
    for separator in SEPARATORS.values():
        rows = [cells for _, cells in split_rows(lines, separator, strict=False) if _filled(cells)]
        width, count = _usual_width(rows)
        fit[separator] = count / len(rows) if width > 1 else 0
        numeric[separator] = sum(map(_is_number, rows[-1])) / len(rows[-1]) if rows else 0
    marked = max("\t;|,", key=fit.__getitem__)
    spaced = max(" ", "  ", key=fit.__getitem__)
    if fit[spaced] > 0.6 and (fit[marked] < 0.4 or (numeric[spaced] == 1 > numeric[marked] and marked in ",\t")):
        return spaced
    return marked if fit[marked] else ","


def find_layout(sample: list[Row], header: int | str | bool, known: Sequence[str]) -> Layout:
    rows = [(line, cells) for line, cells in sample if _filled(cells)]
    if not rows:
        raise InputError("It is empty.")
    width, _ = _usual_width([cells for _, cells in rows])
    body = [cells for _, cells in rows[len(rows) // 2 :] if len(cells) == width]
    numeric = [i for i, column in enumerate(zip(*body, strict=True)) if _mostly_numbers(column)]
    expected = {fold(name) for name in known if not _is_number(name)}
    named = [len(expected.intersection(map(fold, cells))) for _, cells in rows[: 30 * bool(known)]]
    if header == "auto" and any(named):
        header = rows[named.index(max(named))][0]
    if type(header) is int:
        start = next((i for i, (line, _) in enumerate(rows) if line == header), None)
        if start is None:
            raise InputError(f"data.header is {header}, but that line is empty or too far down.")
    else:
        start = _table_start(rows, width, numeric, max(map(_filled, body), default=width))
    line, cells = rows[start]
    titles = [line for line, _ in rows[:start]]
    if header is False or (header == "auto" and not _is_header(cells, [c for _, c in rows[start + 1 :]], numeric)):
        return Layout([f"column_{i}" for i in range(width)], False, line, titles)
    if len(cells) == width + 1 and cells[0].strip()[-1:] in ("#", ":"):  # a label in front of the names
        cells = cells[1:]
    names = [" ".join(cell.split()) for cell in cells]
    following = next((later for later, _ in sample if later > line), line + 1 + "".join(cells).count("\n"))
    return Layout(names, True, following, titles)


def _table_start(rows: list[Row], width: int, numeric: list[int], usual_filled: int) -> int:
    """The first row that is no title. A title has few cells filled, or an empty line below it."""

    def is_title(cells: list[str]) -> bool:
        is_sparse = _filled(cells) * 2 <= usual_filled or cells[0].startswith("sep=")
        is_prose = len(cells) < width - 1 or (cells[0].startswith("# ") and len(cells) not in (width, width + 1))
        return (is_sparse or is_prose) and not any(_is_number(cell) for cell in _at(cells, numeric[:1]))

    start = next((i for i, (_, cells) in enumerate(rows[:-1]) if not is_title(cells)), len(rows) - 1)
    for i in range(min(len(rows) - 1, 30)):
        (line, cells), (next_line, next_cells) = rows[i : i + 2]
        if not numeric or (len(cells) == width and all(map(_is_number, _at(cells, numeric)))):
            break
        is_names = len(next_cells) == width and all(_is_word(cell) for cell in _at(next_cells, numeric))
        if is_names and i >= start and (next_line > line + 1 or _filled(cells) < _filled(next_cells) - 1):
            return i + 1
        if is_names and i == start and len(cells) != width:
            return i + 1
    return start


def _is_header(cells: list[str], below: list[list[str]], numeric: list[int]) -> bool:
    if not below:
        return not all(map(_is_number, cells))
    if not numeric:  # a name does not come again as a value
        again = [any(_at(row, [i]) == [cell] for row in below) for i, cell in enumerate(cells)]
        return sum(again) * 2 <= len(cells)
    above_numbers = _at(cells, numeric)
    numbers = [cell.strip() for cell in above_numbers if _is_number(cell)]
    if not all(number.isdecimal() for number in numbers):
        return sum(map(_is_word, above_numbers)) > len(numbers)
    if not numbers or any(map(_is_word, above_numbers)):
        return True
    first = int(numbers[0])  # years, or the 0, 1, 2 … of an unnamed DataFrame
    counts_up = [int(number) for number in numbers] == list(range(first, first + len(numbers)))
    has_fractions = any(not cell.strip().isdecimal() for cell in _at(below[0], numeric))
    is_positions = first == 0 and len(numbers) == len(cells) >= 4 - has_fractions
    return counts_up and (is_positions or (1900 <= first <= 2100 and len(numbers) > 1))


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest length, of equally common ones the last seen, and how many rows have it."""
    return Counter(map(len, reversed(rows))).most_common(1)[0] if rows else (0, 0)


def _at(cells: list[str], positions: list[int]) -> list[str]:
    return [cells[i] for i in positions if i < len(cells)]


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def _is_word(cell: str) -> bool:
    return not _is_number(cell) and fold(cell) not in GAPS + GAP_WORDS


def _mostly_numbers(column: Iterable[str]) -> bool:
    return sum(_is_number(cell) - 2 * _is_word(cell) for cell in column) > 0
