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

HEADER_LINES = 30  # in which a header is looked for

Row = tuple[int, list[str]]  # its line number and its cells

_NUMBER = re.compile(r"[-+−(]?[$€£¥]? ?[.,]?\d([\d.,'\u00a0\u202f]*\d)?\.?([eE][-+]?\d+)? ?[%$€£)]?")


class Dialect(NamedTuple):
    separator: str
    quote: str = '"'


class Layout(NamedTuple):
    names: list[str]  # empty where the header has none
    has_header: bool
    first_line: int  # of the rows
    title_lines: list[int]
    has_row_names: bool = False  # in a first column, which the header has no cell for


def split_rows(lines: Iterable[str], dialect: Dialect, first_line: int = 1, strict: bool = True) -> Iterator[Row]:
    separator, quote = dialect
    if separator == "  ":
        lines, separator = (re.sub(r"\s{2,}|\t", "\t", line.strip()) for line in lines), "\t"
    elif separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    else:
        padding = re.compile(rf"(?<=[^{quote}\s{re.escape(separator)}]){quote} +(?={re.escape(separator)}|$)")
        lines = (padding.sub(quote, line) if f"{quote} " in line else line for line in lines)
    csv.field_size_limit(2**30)
    reader = csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=strict)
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


def find_quote(lines: list[str]) -> str:
    """The single quote, if it encloses whole cells and stands nowhere else. O'Brien and '007 show that it doesn't."""
    text = "".join(lines)
    rest, cells = re.subn(r"(?m)(?<![^\s,;|])'([^'\n]|'')*'(?![^\s,;|])", "", text) if "'" in text else (text, 0)
    return "'" if cells and "'" not in rest and '"' not in rest else '"'


def find_separator(lines: list[str], quote: str, known: Sequence[str], usual: str) -> str:
    """The `usual` one if it parts the rows as in training; else the one that gives the most rows of one length."""
    if lines and fold(lines[0].strip().strip(quote)) in map(fold, known):
        return "\t"  # one column, whose commas and spaces are part of its cells
    rows, fit, numeric = {}, {}, {}
    for separator in {*SEPARATORS.values(), usual or ","}:
        found = [cells for _, cells in split_rows(lines, Dialect(separator, quote), strict=False) if _filled(cells)]
        width, count = _usual_width(found)
        rows[separator], fit[separator] = found, count / len(found) if width > 1 else 0
        numeric[separator] = sum(map(_is_number, found[-1])) / len(found[-1]) if found else 0
    if usual and fit[usual]:
        has_names = any(len({*map(fold, known)} & {*map(fold, cells)}) > 1 for cells in rows[usual][:HEADER_LINES])
        if has_names or usual not in SEPARATORS.values():
            return usual
    marked = max("\t;|,", key=fit.__getitem__)
    spaced = max(" ", "  ", key=fit.__getitem__)
    if fit[spaced] > 0.6 and (fit[marked] < 0.4 or (numeric[spaced] == 1 > numeric[marked] and marked in ",\t")):
        return spaced
    if marked == "\t" and fit[" "] == 1 and any(map(_is_several_numbers, rows[marked][-1])):  # tabs mixed with spaces
        return " "
    return marked if fit[marked] else ","


def find_layout(sample: list[Row], header: int | str | bool, known: Sequence[str], usual_header: bool) -> Layout:
    """`known` and `usual_header` describe the training table, when the rows are new ones."""
    rows = [(line, cells) for line, cells in sample if _filled(cells)]
    if not rows:
        raise InputError("It is empty.")
    width, _ = _usual_width([cells for _, cells in rows])
    body = [cells for _, cells in rows[len(rows) // 2 :] if len(cells) == width]
    numeric = [i for i, column in enumerate(zip(*body, strict=True)) if _mostly_numbers(column)]
    if header == "auto" and known:
        header = _known_header(rows, known) or ("auto" if usual_header else False)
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
    has_row_names = len(cells) == width - 1 and _has_row_names([each for _, each in rows[start + 1 :]], width)
    if has_row_names:
        cells = ["", *cells]
    names = [" ".join(cell.split()) for cell in cells]
    following = next((later for later, _ in sample if later > line), line + 1 + "".join(cells).count("\n"))
    return Layout(names, True, following, titles, has_row_names)


def _known_header(rows: list[Row], known: Sequence[str]) -> int | None:
    """The line with the most of these names. A name that is a number counts only in a line that holds nothing else."""
    names = {*map(fold, known)}
    words = {name for name in names if not _is_number(name)}

    def count(cells: list[str]) -> int:
        found = {*map(fold, cells)}
        return len(found) if len(found) == len(cells) > 1 and found <= names else len(found & words)

    line, cells = max(rows[:HEADER_LINES], key=lambda row: count(row[1]))
    return line if count(cells) else None


def _has_row_names(body: list[list[str]], width: int) -> bool:
    """R writes no name above its row names, which are all different."""
    is_even = all(len(cells) == width for cells in body) and any(cells[-1].strip() for cells in body)
    names = {cells[0] for cells in body if cells[0].isdecimal() or not _is_number(cells[0])}
    return is_even and len(names) == len(body) > 1


def _table_start(rows: list[Row], width: int, numeric: list[int], usual_filled: int) -> int:
    """The first row that is no title. A title has few cells filled, or an empty line below it."""

    def is_title(cells: list[str]) -> bool:
        is_sparse = _filled(cells) * 2 <= usual_filled or cells[0].startswith("sep=")
        is_prose = len(cells) < width - 1 or (cells[0].startswith("# ") and len(cells) not in (width, width + 1))
        return (is_sparse or is_prose) and not any(_is_number(cell) for cell in _at(cells, numeric[:1]))

    start = next((i for i, (_, cells) in enumerate(rows[:-1]) if not is_title(cells)), len(rows) - 1)
    for i in range(min(len(rows) - 1, HEADER_LINES)):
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


def _is_several_numbers(cell: str) -> bool:
    is_grouped = re.fullmatch(r"\W*\d{1,3}(\s\d{3})+([.,]\d+)?\W*", cell)  # as in 12 345
    return len(cell.split()) > 1 and all(map(_is_number, cell.split())) and not is_grouped


def _is_word(cell: str) -> bool:
    return not _is_number(cell) and fold(cell) not in GAPS + GAP_WORDS


def _mostly_numbers(column: Iterable[str]) -> bool:
    return sum(_is_number(cell) - 2 * _is_word(cell) for cell in column) > 0
