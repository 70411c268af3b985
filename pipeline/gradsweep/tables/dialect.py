"""How a text file parts its cells: the separator and the quote."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gradsweep.errors import InputError
from gradsweep.portable.cells import fold
from gradsweep.tables.rows import HEADER_LINES, Row, filled, is_number, usual_width

# In order of preference, since a decimal comma or a space can look like a separator.
SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " ", "aligned": "  "}


class Dialect(NamedTuple):
    separator: str
    quote: str = '"'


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
        found = [cells for _, cells in split_rows(lines, Dialect(separator, quote), strict=False) if filled(cells)]
        width, count = usual_width(found)
        rows[separator], fit[separator] = found, count / len(found) if width > 1 else 0
        numeric[separator] = sum(map(is_number, found[-1])) / len(found[-1]) if found else 0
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


def _is_several_numbers(cell: str) -> bool:
    is_grouped = re.fullmatch(r"\W*\d{1,3}(\s\d{3})+([.,]\d+)?\W*", cell)  # as in 12 345
    return len(cell.split()) > 1 and all(map(is_number, cell.split())) and not is_grouped
