"""The ranking of rows by their scores, and the area under its ROC curve."""

import numpy as np

from gradsweep.core.device import Array, is_on_gpu, to_host

BINS = 2**14


def ranking(score: np.ndarray, truth: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """Each distinct score from the top, with the true and false positives that score at least that."""
    order = np.argsort(-score)
    last = np.flatnonzero(np.append(np.diff(score[order]) != 0, True))
    each = 1 if weights is None else weights[order]
    return score[order][last], np.cumsum(truth[order] * each)[last], np.cumsum(~truth[order] * each)[last]


def exact(scores: Array, truth: Array, weights: np.ndarray | None) -> np.ndarray:
    """For each run, the chance that a positive row scores above a negative one, with ties as half."""
    if weights is not None:
        curves = (ranking(score, to_host(truth), weights) for score in to_host(scores))
        return np.array(
            [np.trapezoid(np.r_[0, true], np.r_[0, false]) / true[-1] / false[-1] for _, true, false in curves]
        )
    positives, negatives = (scores.take(np.flatnonzero(each), axis=1) for each in (truth, ~truth))
    wins = [_twice_the_wins(np.sort(above), np.sort(below)) for above, below in zip(positives, negatives, strict=True)]
    return to_host(np.stack(wins)) / (2.0 * positives.shape[1] * negatives.shape[1])


def _twice_the_wins(above: Array, below: Array) -> Array:
    """Of sorted scores. A GPU doesn't stop to look for ties."""
    beaten: Array = np.searchsorted(below, above, "left")
    if is_on_gpu(above):
        return beaten.sum() + np.searchsorted(below, above, "right").sum()
    tied = np.flatnonzero(below.take(beaten, mode="clip") == above) if len(below) else beaten[:0]
    return 2 * beaten.sum() + (np.searchsorted(below, above[tied], "right") - beaten[tied]).sum()


def histograms(log_odds: np.ndarray, truth: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """(runs, 2, BINS): of the negative and the positive rows. Those of a table's parts can be added."""
    bins = ((log_odds / (1 + np.abs(log_odds)) + 1) / 2 * (BINS - 1)).astype(int)
    return np.array([np.bincount(each + BINS * truth, weights, 2 * BINS).reshape(2, -1) for each in bins])


def binned(counts: np.ndarray) -> np.ndarray:
    """The area, from such histograms."""
    negative, positive = counts[..., 0, :], counts[..., 1, :]
    wins = (positive * (negative.cumsum(axis=-1) - negative / 2)).sum(axis=-1)
    return wins / positive.sum(axis=-1) / negative.sum(axis=-1)
