"""Dates as people type them, read as days since 1970."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from . import cells

DAY_OR_MONTH_FIRST = r"^(\d{1,2})([-/.])(\d{1,2})[-/.]\d{2}"
SHORT_YEAR = r"^(\d{1,2}[-/. ](?:\d{1,2}|[A-Za-z]{3,9}\.?)[-/., ]+)(\d\d)($|[ T,])"
FIRST_YEAR = 1977  # of the hundred that two digits stand for, where a column's own dates don't say
EXCEL_1970 = 25569  # Excel's number for that year's first day

_SERIAL = r"\d{5}(\.\d+)?"
NO_DATE = r"^(9999|000[01])[-/.]|[-/.](9999|000[01])($|\D)|^(0+|9{8})(\.0)?$"  # what databases hold for "no date"
_REWRITES = (
    (r"[年月]", "-"),
    (r"日", ""),
    (r"^(\d{4})(\d\d)(\d\d)(\.0)?$", r"\1-\2-\3"),
    (r"^(\d{4})(\d\d)(\d\d)T?(\d\d)(\d\d)(\d\d)(\.0|Z)?$", r"\1-\2-\3 \4:\5:\6"),
)
_OFFSET = r"(?i)(:\d\d(\.\d+)?( ?[ap]m)?) ?(utc|gmt)?[+-]\d\d?(:?\d\d)?$"


def days(
    raw: pd.Series, day_first: bool | None, missing: Sequence[str] = (), first_year: int = FIRST_YEAR, utc: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Days since 1970, with NaN for gaps, and which cells are neither dates nor gaps.

    A time is the one on the clock where it was taken, unless `utc` is set. Without `day_first`, a date is read only if
    it shows its own order.
    """
    encoded = cells.words(raw).fill_null("").dictionary_encode()
    text = encoded.dictionary.to_pandas()
    for pattern, replacement in _REWRITES if utc else (*_REWRITES, (_OFFSET, r"\1")):
        text = text.str.replace(pattern, replacement, regex=True)
    gap = cells.is_gap(encoded.dictionary, missing).to_numpy(zero_copy_only=False) | cells.matches(text, NO_DATE)
    is_serial = ~gap & text.str.fullmatch(_SERIAL).to_numpy()
    found = text.where(is_serial).astype(float).to_numpy() - EXCEL_1970

    def in_full(date: re.Match[str]) -> str:
        return f"{date[1]}{first_year + (int(date[2]) - first_year) % 100}{date[3]}"

    def read(chosen: np.ndarray, form: str, dayfirst: bool = False) -> None:
        moments = pd.to_datetime(text[chosen], format=form, dayfirst=dayfirst, utc=True, errors="coerce")
        found[chosen] = (moments - pd.Timestamp(0, tz="UTC").as_unit("s")) / pd.Timedelta(days=1)

    is_short = cells.matches(text, SHORT_YEAR)
    text[is_short] = text[is_short].str.replace(SHORT_YEAR, in_full, regex=True)
    two_ways = ~gap & cells.matches(text, DAY_OR_MONTH_FIRST)
    one_way = ~gap & ~is_serial & ~two_ways & cells.matches(text, r"\d\D+\d")
    read(one_way, "ISO8601")
    read(one_way & np.isnan(found), "mixed")
    if two_ways.any():
        parts = text.str.extract(DAY_OR_MONTH_FIRST)
        first, second = parts[0].astype(float).to_numpy(), parts[2].astype(float).to_numpy()
        shows_day_first = (first > 12) | (parts[1] == ".").to_numpy() | (first == second)
        is_day_first = shows_day_first if day_first is None else day_first
        is_month_first = ~shows_day_first & (second > 12) if day_first is None else not day_first
        # pandas would silently swap a month above 12 with the day.
        read(two_ways & is_day_first & (second <= 12), "mixed", True)
        read(two_ways & is_month_first & (first <= 12), "mixed", False)
    positions = encoded.indices.to_numpy()
    return found[positions], (np.isnan(found) & ~gap)[positions]
