"""A preparation as it is stored, and each format turned into the next, so that a model keeps its fitted meaning."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

FORMAT = 2
LONG = 1000  # numbers in a list

Stored = dict[str, Any]


def plain(value: Any) -> Any:
    """Dataclasses as JSON values. Levels with equal counts have equal scales, so a long list holds each number once."""
    if dataclasses.is_dataclass(value):
        return {each.name: plain(getattr(value, each.name)) for each in dataclasses.fields(value)}
    if not isinstance(value, list) or not value:
        return value
    if isinstance(value[0], float) and len(value) > LONG:
        numbers, places = np.unique(value, return_inverse=True)
        return {"numbers": numbers.tolist(), "places": places.tolist()} if 2 * len(numbers) < len(value) else value
    return list(map(plain, value)) if dataclasses.is_dataclass(value[0]) else value


def unpacked(fields: Stored) -> Stored:
    """With such lists written out again."""

    def whole(value: Any) -> Any:
        is_packed = isinstance(value, dict) and isinstance(value.get("places"), list)
        return np.take(value["numbers"], value["places"]).tolist() if is_packed else value

    return {name: whole(value) for name, value in fields.items()}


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
