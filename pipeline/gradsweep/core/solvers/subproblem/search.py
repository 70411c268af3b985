"""The lowest point of  g·d + ½·dᵀBd + Σ l1·|w + d|  over moves d, with exact zeros.

Coordinate descent finds which weights are not zero, but crawls where features are correlated. So after each of its
sweeps those weights move together, by conjugate gradients or, where that is slow too, by solving for them.
"""

import numpy as np

from gradsweep.core.backends.cpu import threads
from gradsweep.core.backends.cpu.compiling import compiled, part
from gradsweep.core.solvers.subproblem import active_set
from gradsweep.core.solvers.subproblem import hessian as hessians
from gradsweep.core.solvers.subproblem.hessian import Hessian, add_rest, add_row, built, dot, times

ROUNDS = 20
LAST_GAIN = 1e-2  # the search ends with a round that gains this share of what all have gained
RESIDUAL = 1e-4  # conjugate gradients end at this share of their first squared residual
SOLVED_DIRECTLY = 3000  # the most weights


def lowest_points(
    weights: np.ndarray, gradient: np.ndarray, l1: np.ndarray, l2: np.ndarray, gram: np.ndarray, *memory: np.ndarray
) -> np.ndarray:
    """w + d for each run. `memory` is that of `proximal_lbfgs`."""
    points, waiting = np.array(weights, order="C"), iter(range(len(weights)))
    arrays = [np.ascontiguousarray(each) for each in (gradient, l1, l2, *memory)]

    def work(_: slice) -> None:
        for run in waiting:  # some take far longer than others
            _compiled_minimise(run, points, gram, *arrays)

    threads.share_out(len(weights), 20 * weights.size * len(gram), work)
    return points


@part
def _sweep(point: np.ndarray, slopes: np.ndarray, l1: np.ndarray, hessian: Hessian) -> float:
    """Move each weight in turn to its best value. Both arrays are updated, and the gain is returned."""
    move, along, common = np.zeros(len(point)), np.zeros(len(hessian.signs)), np.zeros(len(hessian.gram))
    gain = 0.0
    for j in range(len(point)):
        curvature = hessian.diagonal[j]
        if not curvature > 0:  # a constant feature
            point[j] = 0.0 if l1[j] else point[j]
            continue
        slope = slopes[j] + common[j % len(common)] + dot(hessian.vectors[j], along)
        plain, shrinkage = point[j] - slope / curvature, l1[j] / curvature
        best = plain - min(max(plain, -shrinkage), shrinkage)
        if best != point[j]:
            move[j] = best - point[j]
            gain -= move[j] * (slope + 0.5 * curvature * move[j]) + l1[j] * (abs(best) - abs(point[j]))
            point[j] = best
            add_row(slopes, common, hessian, j, move[j])
            for k in range(len(along)):
                along[k] += move[j] * hessian.signs[k] * hessian.vectors[j, k]
    add_rest(slopes, common, hessian, move)
    return gain


@part
def _move_together(point: np.ndarray, slopes: np.ndarray, l1: np.ndarray, hessian: Hessian) -> float:
    """As `_sweep`, but for all the weights that are not zero at once. None changes its sign."""
    places, downhill, count = np.zeros(len(point), np.int64), np.zeros(len(point)), 0
    for j in range(len(point)):
        if (point[j] or not l1[j]) and hessian.diagonal[j] > 0:
            places[count], downhill[j] = j, -slopes[j] - l1[j] * np.sign(point[j])
            count += 1
    free, can_solve = places[:count], 0 < count <= SOLVED_DIRECTLY
    steps = 20 + count // 5 if can_solve else count  # as many as cost what solving does
    move, has_arrived = _conjugate_gradients(hessian, free, downhill.copy(), steps)
    if not can_solve:
        return _advance(point, slopes, l1, hessian, move, 20)
    gain = _advance(point, slopes, l1, hessian, move, 1) if has_arrived else 0.0
    return gain or _advance(point, slopes, l1, hessian, active_set.best_move(point, l1, hessian, free, downhill), 1)


@part
def _conjugate_gradients(
    hessian: Hessian, free: np.ndarray, residual: np.ndarray, steps: int
) -> tuple[np.ndarray, bool]:
    size = len(residual)
    move, inverse, direction = np.zeros(size), np.zeros(size), np.zeros(size)
    for j in free:
        inverse[j] = 1 / hessian.diagonal[j]
    first = last = 0.0
    for step in range(steps):
        norm = 0.0
        for j in range(size):
            norm += residual[j] ** 2 * inverse[j]
        first = first if step else norm
        if not norm > RESIDUAL * first:
            return move, True
        for j in range(size):
            direction[j] = residual[j] * inverse[j] + (norm / last * direction[j] if step else 0.0)
        product, last = times(hessian, direction), norm
        bend = dot(direction, product)
        if not bend > 0:
            break
        for j in range(size):
            move[j] += norm / bend * direction[j]
            residual[j] -= norm / bend * product[j]
    return move, False


@part
def _advance(
    point: np.ndarray, slopes: np.ndarray, l1: np.ndarray, hessian: Hessian, move: np.ndarray, tries: int
) -> float:
    """Take the move, or else less and less of it, with each weight stopping at zero. The gain is returned."""
    taken = np.empty(len(point))
    for attempt in range(tries):
        share = 0.25**attempt
        for j in range(len(point)):
            crosses = l1[j] and point[j] * (point[j] + share * move[j]) < 0
            taken[j] = -point[j] if crosses else share * move[j]
        product, gain = times(hessian, taken), 0.0
        for j in range(len(point)):
            gain -= taken[j] * (slopes[j] + 0.5 * product[j] + l1[j] * np.sign(point[j]))
        if gain > 0:
            for j in range(len(point)):
                point[j] += taken[j]
                slopes[j] += product[j]
            return gain
    return 0.0


def _minimise(run, points, gram, gradient, l1, l2, scale, moves, changes, gram_moves):  # type: ignore[no-untyped-def]
    hessian = built(gram, scale[run], l2[run], moves[run], changes[run], gram_moves[run])
    point, slopes, total = points[run], gradient[run].copy(), 0.0
    for _ in range(ROUNDS):
        gain = _sweep(point, slopes, l1[run], hessian)
        gain += _move_together(point, slopes, l1[run], hessian)
        total += gain
        if not gain > LAST_GAIN * total:
            break


_compiled_minimise = compiled(_minimise, uses=(active_set, hessians))
