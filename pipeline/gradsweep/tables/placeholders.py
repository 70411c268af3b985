"""Numbers and dates that stand for "not known", such as -200 or 1900-01-01."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

# Values that people pick for the purpose. Any other must recur, and be further off.
CUSTOMARY = re.compile(r"-?(9{2,}[789]?|8{3,}|7{3,})(\.9+)?|-[1-9]0*|-?(3276[78]|65535|214748364[78])|-?1e\+\d\d")
ERAS = "1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1904-01-01", "1970-01-01"


class _Extreme(NamedTuple):
    """A column's lowest or highest value, beside its other values."""

    value: float
    rows: int
    distance: float  # to the nearest of the others
    span: float  # of the others
    is_only_negative: bool
    has_range: bool  # the others take more than two values


def among_numbers(columns: Mapping[str, np.ndarray]) -> dict[str, list[float]]:
    """A value that is far off in several columns is a placeholder there, and wherever else it stands apart."""
    ends = {name: {np.fmin.reduce(values), np.fmax.reduce(values)} - {0.0, 1.0} for name, values in columns.items()}
    shared = {value for value, n in Counter(v for each in ends.values() for v in each).items() if n > 1}
    extremes = [(name, _extreme(columns[name], value)) for name in columns for value in ends[name] & shared]
    witnesses = Counter(each.value for _, each in extremes if each and each.has_range and _is_far_off(each))
    found: dict[str, list[float]] = {}
    for name, each in extremes:
        if each and witnesses[each.value] > 1 and (each.distance > each.span / 2 or each.is_only_negative):
            found.setdefault(name, []).append(each.value)
    return found


def among_dates(days: np.ndarray) -> list[float]:
    """The first day of a system's calendar, or a year's last in the far future, where it is far from the rest."""
    distinct = np.unique(days[~np.isnan(days)])
    whole = distinct.astype("datetime64[D]")
    turns_year = (whole + 1).astype("datetime64[Y]") != (whole - 1).astype("datetime64[Y]")
    is_customary = np.isin(whole, np.array(ERAS, "datetime64[D]")) | (
        turns_year & (whole >= np.datetime64("2049-12-31"))
    )
    others = distinct[~is_customary]
    if len(others) < 2:
        return []
    margin = max(3650, np.ptp(others) / 2)
    return distinct[is_customary & ((distinct < others[0] - margin) | (distinct > others[-1] + margin))].tolist()


def _extreme(values: np.ndarray, value: float) -> _Extreme | None:
    """None where the other values are all the same."""
    others = values[(values != value) & ~np.isnan(values)]
    low, high = (others.min(), others.max()) if len(others) else (0, 0)
    if low == high:
        return None
    rows, has_range = int(np.count_nonzero(values == value)), bool(((low < others) & (others < high)).any())
    return _Extreme(float(value), rows, max(low - value, value - high), high - low, bool(value < 0 <= low), has_range)


def _is_far_off(each: _Extreme) -> bool:
    if CUSTOMARY.fullmatch(f"{each.value:.10g}"):
        return each.distance > each.span
    return each.rows >= 3 and each.distance > 3 * each.span
