"""Which columns hold dates, and how theirs are written."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gradsweep.portable import cells, dates
from gradsweep.portable.column import Column, Kind
from gradsweep.settings import Data

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"(0?[1-9]|[12]\d|3[01])"
_TIME = r"([ t,]+\d{1,2}:\d\d.*)?"
DATE = (
    rf"^(\d{{4}}[-/.年]{_DAY}[-/.月]{_DAY}日?|\d{{4}}-(0[1-9]|1[0-2])|{_DAY}[-/.]{_DAY}[-/.](\d\d|\d{{4}})|0000-00-00"
    rf"|\d{{1,2}}[- ]{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} (\d{{1,2}},? )?\d{{4}}|\d{{8}}t\d{{6}}z?){_TIME}$"
)
DATE_NAME = re.compile(
    r"(^|[\W_])(date|datetime|timestamp|dt|dob|birthday|fecha|datum)s?($|[\W_\d])"
    r"|(?<!up)(?<!candi)(?<!vali)(?<!man)date$|datum$|^day$|(ed)_(at|on)$|日期|日付"
)
SERIALS = 10_000, 60_000  # Excel's numbers for days from 1927 to 2064


def are_dates(sample: pa.Array) -> bool:
    return pc.match_substring_regex(pc.utf8_lower(sample), DATE).true_count > 0.8 * len(sample)


def written_as_numbers(name: str, values: np.ndarray) -> str:
    """How these numbers spell dates, if they do."""
    some = values[:: max(1, len(values) // 2000)]
    some = np.unique(some[~np.isnan(some) & ~np.isin(some, [0, 99991231, 99999999])])
    if len(some) < 2 or some[0] < SERIALS[0]:
        return ""
    is_named = DATE_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    if some[-1] < SERIALS[1]:
        return "Excel's serial numbers" if is_named else ""
    is_in_range = any(19000101 * scale <= some[0] and some[-1] < 21010000 * scale for scale in (1, 10**6))
    if not is_in_range or (some % 1).any() or not (is_named or len(some) >= 5):
        return ""
    days, unreadable = dates.days(pd.Series(some.astype(np.int64)), None)
    # Numbers that count up from 20190101 are all dates for a while too, but they end within their first month.
    return "YYYYMMDD" if not unreadable.any() and (is_named or np.ptp(days) > 31) else ""


def column(name: str, raw: pd.Series, data: Data) -> Column:
    spellings = pc.unique(cells.words(raw).drop_null())
    return Column(
        name,
        Kind.DATE,
        day_first=data.day_first if isinstance(data.day_first, bool) else _day_first(spellings),
        first_year=data.first_year if isinstance(data.first_year, int) else _first_year(spellings),
    )


def is_ambiguous(column: Column, raw: pd.Series) -> bool:
    """Whether no date says which of 01/02/2024's numbers is the day."""
    if column.kind != Kind.DATE or column.day_first is not None:
        return False
    return pc.match_substring_regex(cells.words(raw), dates.DAY_OR_MONTH_FIRST).true_count > 0


def _day_first(spellings: pa.Array) -> bool | None:
    if pc.match_substring_regex(spellings, r"^(1[3-9]|[23]\d)[-/.]\d\d?[-/.]|^\d\d?\.\d\d?\.").true_count:
        return True
    if pc.match_substring_regex(spellings, r"^\d\d?[-/.](1[3-9]|[23]\d)[-/.]").true_count:
        return False
    return None


def _first_year(spellings: pa.Array) -> int:
    """Two-digit years are one unbroken range, whose middle is from 1940 to 2039. It gets the century around that."""
    short = spellings.filter(pc.match_substring_regex(spellings, dates.SHORT_YEAR))
    if not len(short):
        return dates.FIRST_YEAR
    years = np.unique(short.to_pandas().str.extract(dates.SHORT_YEAR)[1].astype(int))
    gaps = np.diff(years, prepend=years[-1] - 100)
    first, span = int(years[gaps.argmax()]), 100 - int(gaps.max())
    middle = 1940 + (first + (span + 1) // 2 - 40) % 100
    return middle - 50
