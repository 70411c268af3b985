"""From raw rows to predictions. Each saved model carries a copy of this package.

So it imports only itself (relatively), NumPy, pandas and PyArrow.
"""

from pathlib import Path
from typing import Any


def _load_pyfunc(path: str) -> Any:
    """MLflow's entry point."""
    from .model import Model

    return Model.from_json(Path(path).read_text(encoding="utf-8"))
