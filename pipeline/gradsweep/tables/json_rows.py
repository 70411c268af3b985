"""JSON Lines, or a JSON list of objects, as a frame of cells."""

import json
import re
from typing import Any

import pandas as pd

from gradsweep.errors import InputError
from gradsweep.tables.frames import from_rows

_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
_decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).decode  # numbers keep their spelling


def is_json(text: str) -> bool:
    return bool(_START.match(text))


def read_json(text: str, skipped: tuple[int, ...]) -> pd.DataFrame:
    """A key that a row lacks is a gap."""
    if text.lstrip().startswith("["):
        records = list(enumerate(_parsed(text, 1), 1))
    else:
        lines = enumerate(text.split("\n"), 1)
        records = [(line, _parsed(each, line)) for line, each in lines if each.strip() and line not in skipped]
    for line, record in records:
        if not isinstance(record, dict):
            raise InputError(f"Row {line} is no JSON object.")
    names = list(dict.fromkeys(name for _, record in records for name in record))
    rows = ((line, [_cell(record.get(name)) for name in names]) for line, record in records if line not in skipped)
    return from_rows(rows, names or [" "])


def _parsed(text: str, first_line: int) -> Any:
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(f"Line {line} is not a row of JSON ({error.msg}). Each row must be one object.") from None


def _cell(value: Any) -> str:
    return "" if value is None else json.dumps(value) if isinstance(value, dict | list) else str(value)
