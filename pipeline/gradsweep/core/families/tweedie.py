"""Amounts that are often exactly 0, such as a policy's claims: between Poisson's power of 1 and gamma's of 2."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gradsweep.core.device import Array
from gradsweep.core.elementary import exp
from gradsweep.core.families.base import Family
from gradsweep.core.families.gamma import Gamma
from gradsweep.core.families.log_link import LogLink
from gradsweep.core.families.poisson import Poisson


@dataclass(frozen=True)
class Tweedie(LogLink):
    power: float
    title = "Tweedie"

    @staticmethod
    def formula(z: Array, y: Array, p: float) -> tuple[Array, ...]:
        """μ^(2−p)/(2 − p) + y·μ^(1−p)/(p − 1)."""
        rising, falling = exp((2 - p) * z), y * exp((1 - p) * z)
        loss = rising * (1 / (2 - p)) + falling * (1 / (p - 1))
        return loss, rising - falling, (2 - p) * rising + (p - 1) * falling

    @classmethod
    def of(cls, settings: Mapping[str, Any], classes: int = 0) -> Family:
        return {1: Poisson(), 2: Gamma()}.get(settings["power"]) or cls(settings["power"])

    @property
    def variance_power(self) -> float:
        return self.power

    def constant(self, y: Array) -> Array:
        return y ** (2 - self.power) / ((1 - self.power) * (2 - self.power))
