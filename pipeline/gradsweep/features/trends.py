"""Whether a date's trend goes on past the training rows. In less than a year, a season looks just like a trend."""

from dataclasses import replace

import numpy as np

from gradsweep.features.numbers import FULL_YEAR
from gradsweep.portable.column import DAY_2000, TREND, YEAR
from gradsweep.portable.preparation import Preparation

EARLIER = 2 / 3  # of the training rows, from which the trial forecasts the rest
GAIN = 0.75  # carrying the trend on must cut the forecast's squared error to this share
MARGIN = 0.02  # of the dates' range, on each side, that still counts as within it
TRIAL_WORK = 2 * 10**9  # multiply-adds


def limited(preparation: Preparation, x: np.ndarray, y: np.ndarray, setting: str) -> tuple[Preparation, list[str]]:
    """The preparation with each trend that is not to go on limited, and notes. x holds the unscaled training rows."""
    columns, notes, names = list(preparation.columns), [], preparation.names
    for i, column in enumerate(columns):
        if column.kind != "date" or setting == "extend":
            continue
        feature = names.index(f"{column.name} ({TREND})")
        first, last = (float(years) * YEAR + DAY_2000 for years in (x[:, feature].min(), x[:, feature].max()))
        if setting == "auto" and (last - first >= FULL_YEAR or _forecasts(x, _outputs(preparation, y), feature)):
            continue
        margin = max(1.0, MARGIN * (last - first))
        columns[i] = replace(column, trend_ends=[float(np.floor(first - margin)), float(np.ceil(last + margin))])
        if setting == "auto":
            notes.append(
                f"{column.name!r} spans under a year, and its trend did not forecast the later training rows, so "
                "a date outside that span gets the middle one's trend. To carry the trend on, set encode.trend=extend."
            )
    return replace(preparation, columns=columns), notes


def _outputs(preparation: Preparation, y: np.ndarray) -> np.ndarray:
    target = preparation.target
    return np.eye(len(target.classes))[y] if target.classes else target.fitted(y)[:, None]


def _forecasts(x: np.ndarray, y: np.ndarray, feature: int) -> bool:
    """Whether a ridge fit of the earlier rows predicts the later ones clearly better with its trend carried on."""
    stride = max(1, min(x.size * x.shape[1] // TRIAL_WORK, len(x) // 100))
    order = np.argsort(x[:, feature], kind="stable")[::stride]
    earlier, later = np.split(order, [int(EARLIER * len(order))])
    centre, spread = x[earlier].mean(axis=0), x[order].std(axis=0)
    a, b = ((x[rows] - centre) / np.where(spread > 0, spread, 1) for rows in (earlier, later))
    weights = np.linalg.solve(
        a.T @ a + 1e-3 * len(a) * np.eye(a.shape[1]), a.T @ (y[earlier] - y[earlier].mean(axis=0))
    )
    with_trend = b @ weights + y[earlier].mean(axis=0) - y[later]
    without = with_trend - np.outer(b[:, feature], weights[feature])
    return bool(np.sum(with_trend**2) <= GAIN * np.sum(without**2))
