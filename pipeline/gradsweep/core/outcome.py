"""How a run ended."""

from enum import StrEnum


class Outcome(StrEnum):
    CONVERGED = "converged"
    STOPPED = "stopped"
    DIVERGED = "diverged"
