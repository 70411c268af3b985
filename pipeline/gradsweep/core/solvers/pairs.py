"""What L-BFGS remembers of its last steps, and the two-loop recursion that turns a gradient into a move."""

from typing import NamedTuple

import numpy as np

from gradsweep.core.device import Array, fused
from gradsweep.core.solvers.second_order import RETREAT

PAIRS = 10


class Pair(NamedTuple):
    """One step that is remembered. With a ρ of 0 it has no effect."""

    s: Array  # the move
    y: Array  # the change in the gradient
    rho: Array  # 1 / s·y


@fused
def newest_to_oldest(gradient: Array, pairs: tuple[Pair, ...]) -> tuple[Array, tuple[Array, ...]]:
    """The first loop of the two-loop recursion."""
    direction, amounts = -gradient, []
    for s, y, rho in reversed(pairs):
        amounts.append(rho * np.vecdot(s, direction))
        direction = direction - amounts[-1][:, None] * y
    return direction, tuple(reversed(amounts))


@fused
def oldest_to_newest(
    direction: Array, scale: Array, pairs: tuple[Pair, ...], amounts: tuple[Array, ...], taken: Array, last: Array
) -> Array:
    """The second loop, which gives the next move."""
    direction = scale[:, None] * direction
    for (s, y, rho), amount in zip(pairs, amounts, strict=True):
        direction = direction + (amount - rho * np.vecdot(y, direction))[:, None] * s
    return np.where(taken[:, None], direction, RETREAT * last)
