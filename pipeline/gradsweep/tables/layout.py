"""Where the table is in a file: its title, its header and its first row."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gradsweep.errors import InputError
from gradsweep.portable.cells import GAP_WORDS, GAPS, fold
from gradsweep.tables.rows import HEADER_LINES, Row, filled, is_number, usual_width


class Layout(NamedTuple):
    names: list[str]  # empty where the header has none
    has_header: bool
    first_line: int  # of the rows
    title_lines: list[int]
    has_row_names: bool = False  # in a first column, which the header has no cell for


def find_layout(sample: list[Row], header: int | str | bool, known: Sequence[str], usual_header: bool) -> Layout:
    """`known` and `usual_header` describe the training table, when the rows are new ones."""
    rows = [(line, cells) for line, cells in sample if filled(cells)]
    if not rows:
        raise InputError("It is empty.")
    width, _ = usual_width([cells for _, cells in rows])
    body = [cells for _, cells in rows[len(rows) // 2 :] if len(cells) == width]
    numeric = [i for i, column in enumerate(zip(*body, strict=True)) if _mostly_numbers(column)]
    if header == "auto" and known:
        header = _known_header(rows, known) or ("auto" if usual_header else False)
    if type(header) is int:
        start = next((i for i, (line, _) in enumerate(rows) if line == header), None)
        if start is None:
            raise InputError(f"data.header is {header}, but that line is empty or too far down.")
    else:
        start = _table_start(rows, width, numeric, max(map(filled, body), default=width))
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
    words = {name for name in names if not is_number(name)}

    def count(cells: list[str]) -> int:
        found = {*map(fold, cells)}
        return len(found) if len(found) == len(cells) > 1 and found <= names else len(found & words)

    line, cells = max(rows[:HEADER_LINES], key=lambda row: count(row[1]))
    return line if count(cells) else None


def _has_row_names(body: list[list[str]], width: int) -> bool:
    """R writes no name above its row names, which are all different."""
    is_even = all(len(cells) == width for cells in body) and any(cells[-1].strip() for cells in body)
    names = {cells[0] for cells in body if cells[0].isdecimal() or not is_number(cells[0])}
    return is_even and len(names) == len(body) > 1


def _table_start(rows: list[Row], width: int, numeric: list[int], usual_filled: int) -> int:
    """The first row that is no title. A title has few cells filled, or an empty line below it."""

    def is_title(cells: list[str]) -> bool:
        is_sparse = filled(cells) * 2 <= usual_filled or cells[0].startswith("sep=")
        is_prose = len(cells) < width - 1 or (cells[0].startswith("# ") and len(cells) not in (width, width + 1))
        return (is_sparse or is_prose) and not any(is_number(cell) for cell in _at(cells, numeric[:1]))

    start = next((i for i, (_, cells) in enumerate(rows[:-1]) if not is_title(cells)), len(rows) - 1)
    for i in range(min(len(rows) - 1, HEADER_LINES)):
        (line, cells), (next_line, next_cells) = rows[i : i + 2]
        if not numeric or (len(cells) == width and all(map(is_number, _at(cells, numeric)))):
            break
        is_names = len(next_cells) == width and all(_is_word(cell) for cell in _at(next_cells, numeric))
        if is_names and i >= start and (next_line > line + 1 or filled(cells) < filled(next_cells) - 1):
            return i + 1
        if is_names and i == start and len(cells) != width:
            return i + 1
    return start


def _is_header(cells: list[str], below: list[list[str]], numeric: list[int]) -> bool:
    if not below:
        return not all(map(is_number, cells))
    if not numeric:  # a name does not come again as a value
        again = [any(_at(row, [i]) == [cell] for row in below) for i, cell in enumerate(cells)]
        return sum(again) * 2 <= len(cells)
    above_numbers = _at(cells, numeric)
    numbers = [cell.strip() for cell in above_numbers if is_number(cell)]
    if not all(number.isdecimal() for number in numbers):
        return sum(map(_is_word, above_numbers)) > len(numbers)
    if not numbers or any(map(_is_word, above_numbers)):
        return True
    first = int(numbers[0])  # years, or the 0, 1, 2 … of an unnamed DataFrame
    counts_up = [int(number) for number in numbers] == list(range(first, first + len(numbers)))
    has_fractions = any(not cell.strip().isdecimal() for cell in _at(below[0], numeric))
    is_positions = first == 0 and len(numbers) == len(cells) >= 4 - has_fractions
    return counts_up and (is_positions or (1900 <= first <= 2100 and len(numbers) > 1))


def _at(cells: list[str], positions: list[int]) -> list[str]:
    return [cells[i] for i in positions if i < len(cells)]


def _is_word(cell: str) -> bool:
    return not is_number(cell) and fold(cell) not in GAPS + GAP_WORDS


def _mostly_numbers(column: Iterable[str]) -> bool:
    return sum(is_number(cell) - 2 * _is_word(cell) for cell in column) > 0
