"""The loss that a model of a target was fitted with."""

from collections.abc import Mapping
from typing import Any

from gradsweep.core.families import family_named
from gradsweep.core.families.base import Family
from gradsweep.portable.preparation import Target


def family_for(target: Target, settings: Mapping[str, Any]) -> Family:
    """Shaped by these `train.*` settings."""
    return family_named(target.family).of(settings, len(target.classes))
