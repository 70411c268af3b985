"""A threshold tuned for F1 on the validation rows, and thresholds with which those rows can still be scored fairly."""

from collections.abc import Sequence

import numpy as np

from gradsweep.core.design.dataset import Dataset
from gradsweep.scoring.auc import ranking

PARTS = 5  # into which the validation rows are dealt, where there are no folds


def tuned(scores: Sequence[np.ndarray], rows: Sequence[Dataset]) -> tuple[float, list[float]]:
    """From the logits and rows of each fold, or of one set of rows.

    It gives the threshold for all of them, and for each fold or part the one that the others choose.
    """
    parts = len(scores) if len(scores) > 1 else PARTS
    part = np.repeat(np.arange(parts), list(map(len, scores))) if len(scores) > 1 else np.arange(len(scores[0])) % PARTS
    z, y = np.concatenate(scores), np.concatenate([each.y for each in rows])
    weights = np.concatenate([each.weighted(np.ones(each.count)) for each in rows])
    others = (part != each for each in range(parts))
    return _best(z, y, weights), [_best(z[kept], y[kept], weights[kept]) for kept in others]


def by_row(thresholds: np.ndarray, rows: int) -> np.ndarray:
    """From one threshold (…, 1), or one for each part (…, PARTS), those of that many rows."""
    return thresholds if thresholds.shape[-1] == 1 else thresholds[..., np.arange(rows) % PARTS]


def _best(scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
    """The one with the highest F1, halfway between two rows' logits."""
    if not 0 < y.sum() < len(y):
        return 0.5
    cuts, true, false = ranking(scores, y == 1, weights)
    best = np.argmax(true / (true + false + true[-1]))
    logit = (cuts[best] + np.append(cuts, cuts[-1] - 1)[best + 1]) / 2
    return float(1 / (1 + np.exp(-np.clip(logit, -30, 30))))
