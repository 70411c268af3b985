"""Find a row that sums up the others, which would otherwise be fitted as one enormous example."""

import re

import numpy as np
import pandas as pd

from gradsweep.errors import InputError
from gradsweep.portable import cells

LABEL = re.compile(r"(grand |sub-? ?)?(totals?|sum|average|mean|summe|gesamt|totale|[合總总小][計计和]|平均值?)\s*:?")


def check_labels(table: pd.DataFrame) -> None:
    """A word such as "Total" in the first or last rows that is no recurring level, or "Subtotal" anywhere."""
    text = table.select_dtypes(exclude="number")
    for name, column in pd.concat([text.tail(3), text.head(1)]).items():
        for line, cell in column.items():
            if LABEL.fullmatch(cells.fold(cell)) and (text[name] == cell).sum() == 1:
                _refuse(line, f"column {name!r} says {cell.strip()!r}")
    for name, column in text.iloc[:, :2].items():
        found = cells.matches(column.astype("str").fillna(""), r"(?i)^[\s\pZ]*(sub-? ?total|小[計计]):?[\s\pZ]*$")
        if found.any():
            _refuse(column.index[found.argmax()], f"column {name!r} says {column.iloc[found.argmax()].strip()!r}")


def check_sums(numbers: dict[str, np.ndarray], lines: pd.Index) -> None:
    """A first or last row in which most of the numbers are their column's sum."""
    for row in (-1, 0) if len(lines) > 5 else ():
        filled = {name: values for name, values in numbers.items() if np.isfinite(values[row])}
        sums = []
        for name, values in filled.items():
            others = np.delete(values, row)
            is_sum = abs(np.nansum(others) - values[row]) <= 1e-3 * abs(values[row])
            if is_sum and abs(values[row]) > 2 * np.nanmax(np.abs(others), initial=0) > 0:
                sums.append(name)
        if sums and 2 * len(sums) >= len(filled):
            _refuse(lines[row], f"its {sums[0]!r} is the sum of that column")


def _refuse(line: object, why: str) -> None:
    raise InputError(
        f"Line {line} looks like a totals row: {why}. Leave it out with 'data.skip_lines=[{line}]', "
        "or keep it with data.check_totals=false."
    )
