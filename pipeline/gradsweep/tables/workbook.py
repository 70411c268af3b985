"""One sheet of a workbook, as rows of text."""

import io
from collections import Counter
from typing import Any, NamedTuple

import python_calamine

from gradsweep.errors import InputError
from gradsweep.settings import ColumnName, as_override
from gradsweep.tables.rows import Row


class Sheet(NamedTuple):
    name: str
    rows: list[Row]
    notes: list[str]


def read_sheet(content: bytes, wanted: ColumnName | None, usual: str) -> Sheet:
    """The sheet that is wanted; else the one called `usual`, or the fullest. A cell that holds an error is a gap."""
    try:
        book = python_calamine.load_workbook(io.BytesIO(content))
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names}
    except python_calamine.CalamineError as error:
        raise InputError(f"It is not a workbook that can be read ({error}).") from None
    visible = python_calamine.SheetVisibleEnum.Visible
    filled = [each.name for each in book.sheets_metadata if each.visible == visible and sheets[each.name].height]
    notes, by_position = [], dict(enumerate(sheets))
    if wanted is not None:
        name = by_position.get(wanted, "") if isinstance(wanted, int) and str(wanted) not in sheets else str(wanted)
        if name not in sheets:
            raise InputError(f"data.sheet is {wanted!r}, but its sheets are {', '.join(map(repr, sheets))}.")
    elif usual in filled:
        name = usual
    elif len(filled) > 1:
        name, other, *_ = sorted(filled, key=lambda each: -_cell_count(sheets[each]))
        notes.append(f"Read the fullest sheet, {name!r}. For another, set {as_override('data.sheet', other)}.")
    else:
        name = next(iter(filled or sheets))

    errors: Counter[str] = Counter()

    def text(cell: Any) -> str:
        if isinstance(cell, python_calamine.CellError):
            errors[cell.value] += 1
            return "#N/A"
        return str(int(cell)) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else str(cell)

    values: Any = sheets[name].to_python(skip_empty_area=False, preserve_errors=True)
    rows = [(line, list(map(text, row))) for line, row in enumerate(values, 1)]
    if errors:
        notes.append(f"Read the sheet's errors as gaps: {', '.join(f'{n:,} {e}' for e, n in errors.most_common())}.")
    return Sheet(name, rows, notes)


def _cell_count(sheet: Any) -> int:
    return sum(len(row) - row.count("") for row in sheet.iter_rows())
