"""Whether a date's trend goes on past the training rows. In less than a year, a season looks just like a trend."""

from dataclasses import replace

import numpy as np

from gradsweep.core.design.coded import NARROW
from gradsweep.features.numbers import FULL_YEAR
from gradsweep.portable.column import TREND, Kind
from gradsweep.portable.preparation import Preparation
from gradsweep.tables.encoded import Chosen

EARLIER = 2 / 3  # of the training rows, from which the trial forecasts the rest
GAIN = 0.75  # carrying the trend on must cut the forecast's squared error to this share
MARGIN = 0.02  # of the dates' range, on each side, that still counts as within it
TRIAL_LEVELS = 100  # a wide table's trial leaves out categories with more
TRIAL_WORK = 2 * 10**9  # multiply-adds


def limited(preparation: Preparation, train: Chosen, y: np.ndarray, setting: str) -> tuple[Preparation, list[str]]:
    """The preparation with each trend that is not to go on limited, and notes."""
    columns, notes = list(preparation.columns), []
    for i, column in enumerate(columns):
        if column.kind != Kind.DATE or setting == "extend":
            continue
        first, last = float(train[column.name].min()), float(train[column.name].max())
        if setting == "auto" and (last - first >= FULL_YEAR or _forecasts(preparation, train, y, column.name)):
            continue
        margin = max(1.0, MARGIN * (last - first))
        columns[i] = replace(column, trend_ends=[float(np.floor(first - margin)), float(np.ceil(last + margin))])
        if setting == "auto":
            notes.append(
                f"{column.name!r} spans under a year, and its trend did not forecast the later training rows, so "
                "a date outside that span gets the middle one's trend. To carry the trend on, set encode.trend=extend."
            )
    return replace(preparation, columns=columns), notes


def _forecasts(preparation: Preparation, train: Chosen, y: np.ndarray, date: str) -> bool:
    """Whether a ridge fit of the earlier rows predicts the later ones clearly better with its trend carried on."""
    if preparation.size > NARROW and not preparation.products:
        preparation = replace(preparation, columns=[each for each in preparation.columns if each.size <= TRIAL_LEVELS])
    target, names = preparation.target, preparation.names
    stride = max(1, min(len(train) * len(names) ** 2 // TRIAL_WORK, len(train) // 100))
    order = np.argsort(train[date].fillna(train[date].median()).to_numpy(), kind="stable")[::stride]
    train, y, trend = train.take(order), y[order], names.index(f"{date} ({TREND})")
    x, offset, weights = preparation.unscaled(train), target.offset(train), target.row_weights(train)
    shares = np.full(len(x), 1 / len(x)) if weights is None else weights / weights.sum()
    if target.classes:
        y = np.eye(len(target.classes))[y]
    else:
        y = (target.fitted(y) if offset is None else y / np.exp(offset))[:, None]

    cut = max(1, int(np.searchsorted(np.cumsum(shares), EARLIER + 1e-12)))
    spread = np.sqrt(shares @ (x - shares @ x) ** 2)
    earlier = shares[:cut] / shares[:cut].sum()
    x, y = (x - earlier @ x[:cut]) / np.where(spread > 0, spread, 1), y - earlier @ y[:cut]
    weighted = x[:cut].T * earlier
    slopes = np.linalg.solve(weighted @ x[:cut] + 1e-3 * np.eye(len(names)), weighted @ y[:cut])
    with_trend = x[cut:] @ slopes - y[cut:]
    without = with_trend - np.outer(x[cut:, trend], slopes[trend])
    return bool(np.sum(shares[cut:] @ with_trend**2) <= GAIN * np.sum(shares[cut:] @ without**2))
