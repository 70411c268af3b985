"""Numbers, ordinals and dates."""

import math
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from gradsweep.core.design.order import quantile
from gradsweep.features.treatment import Treatment
from gradsweep.portable.column import CALENDAR, Column, Kind

FULL_YEAR = 360  # days
IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|index|idx|key)|id[\W_].*|no\.?|nr\.?|#|row[\W_]?(number|no|id)?|instant"
    r"|serial.*|s\.? ?no\.?|unnamed\W*_?\d+)|.*[a-z](Id|ID)|.*([編编序][號号])"
)


def is_constant(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """To within rounding. A column of gaps is constant too."""
    return ~np.greater(high - low, 1e-15 * np.maximum(np.abs(low), np.abs(high)))


def is_identifier(column: Column, values: pd.Series) -> bool:
    if column.kind != Kind.NUMBER or not IDENTIFIER.fullmatch(column.name):
        return False
    return bool((values.dropna() % 1 == 0).all()) and values.nunique() > 0.95 * values.count()


def learn(column: Column, values: pd.Series, weights: np.ndarray | None) -> tuple[Column, Treatment]:
    """The column with its fill and range, and what is done to it."""
    is_known = ~np.isnan(values.to_numpy())
    known = values.to_numpy() if is_known.all() else values.to_numpy()[is_known]
    median = quantile(known, 0.5, None if weights is None else weights[is_known])
    column = replace(column, fill=median, usual=_usual(known.min(), known.max()))
    if column.kind == Kind.ORDINAL:
        what = "ordered: " + " < ".join(column.levels.values())
    elif column.kind == Kind.DATE:
        column = replace(column, calendar=_calendar(known))
        what = "date: " + ", ".join(column.calendar)
    else:
        what = "number with a decimal comma" if column.decimal == "comma" else "number"
    if gaps := int((~is_known).sum()):
        what += f", {gaps:,} {'gap' if gaps == 1 else 'gaps'} filled with the median"
    return column, Treatment(what)


def _usual(low: float, high: float) -> list[float]:
    """The range with as much again on each side, rounded so that it gives no row's value away."""
    span = high - low
    unit = 10.0 ** math.floor(math.log10(span))
    return [math.floor((low - span) / unit) * unit, math.ceil((high + span) / unit) * unit]


def _calendar(days: np.ndarray) -> list[str]:
    trend, *cycles = (part for part in CALENDAR if np.ptp(days) >= FULL_YEAR or not part.startswith("year "))
    return [trend, *(part for part in cycles if np.ptp(CALENDAR[part](days) * 1.0) > 1e-6)]
