"""What tells one run of a batch from another. The settings take their defaults from here, so it imports no NumPy."""

from typing import NamedTuple


class Hyperparameters(NamedTuple):
    optimizer: str = "auto"
    learning_rate: float | None = None  # None is a safe step from the curvature
    l2: float = 0.0
    iterations: int = 10_000
    tolerance: float = 1e-12
    init: str | float | tuple[float, ...] = "zeros"
    seed: int = 0
    l1: float = 0.0
