"""Each stored format of a preparation, turned into the next. A model then keeps the meaning that it was fitted with."""

from collections.abc import Callable, Mapping
from typing import Any

FORMAT = 2

Stored = dict[str, Any]


def upgraded(stored: Stored, steps: Mapping[int, Callable[[Stored], Stored]]) -> Stored:
    """In the current format. `steps[n]` turns format n into n + 1."""
    if stored["format"] > FORMAT:
        raise ValueError(f"It has format {stored['format']}, which needs a newer gradsweep.")
    for version in range(stored["format"], FORMAT):
        stored = steps[version](stored) | {"format": version + 1}
    return stored


def _preparation_1(stored: Stored) -> Stored:
    """Format 1 read an unseen level as the reference, times in UTC, and "Nat", "Nan" and "Null" as gaps."""
    columns, feature = [], 0
    for column in stored["columns"]:
        if column["kind"] == "category":
            width = len(column["levels"]) - 1 + bool(column["pooled"])
            added = {"has_pool": bool(column["pooled"]), "unseen": [0.0] * width}
        elif column["kind"] == "date":
            width, added = len(column["calendar"]), {"utc": True}
        else:  # it kept no range
            mean, reach = stored["means"][feature], 20 * stored["deviations"][feature]
            width, added = 1, {"usual": [mean - reach, mean + reach]}
        columns.append(column | added)
        feature += width
    target = stored["target"] | {
        "floor": None,
        "family": "logistic" if stored["target"]["column"]["levels"] else "linear",
    }
    return stored | {
        "columns": columns,
        "target": target,
        "form": {},
        "missing": [*stored["missing"], "Nat", "Nan", "Null"],
    }


PREPARATION = {1: _preparation_1}
