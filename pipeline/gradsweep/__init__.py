"""Regression by gradient descent, a whole sweep in one batch."""

import importlib
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "GradientDescentClassifier": "gradsweep.api.estimators",
    "GradientDescentRegressor": "gradsweep.api.estimators",
    "grid_sweep": "gradsweep.api.grid",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gradsweep' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
