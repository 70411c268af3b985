"""Stage 2: give each column its type and role, and choose the model."""

import numpy as np
import pandas as pd

from gradsweep.core.families import family_named
from gradsweep.errors import InputError
from gradsweep.portable.column import Kind
from gradsweep.portable.preparation import Target
from gradsweep.settings import Data
from gradsweep.stages.load import Table
from gradsweep.tables import totals
from gradsweep.tables.encoded import Encoded
from gradsweep.tables.names import resolve
from gradsweep.tables.row_sizes import counting_rows
from gradsweep.tables.target import read_target
from gradsweep.tables.typed import Roles, named, type_columns


def encode(table: Table, data: Data, model: str) -> Encoded:
    raw, dropped = table.cells, named(data, "drop", table.cells)
    roles = _roles(list(raw), dropped, data, model)
    if data.check_totals:
        totals.check_labels(raw)
    found = type_columns(raw, table.form, data, roles)
    columns, values = found.columns, found.values
    numbers = [name for name, column in columns.items() if column.kind == Kind.NUMBER]
    if data.check_totals:
        totals.check_sums({name: values[name] for name in numbers}, raw.index)

    if roles.target in found.set_aside or columns[roles.target].kind == Kind.DATE:
        raise InputError(f"The target {roles.target!r} holds dates. Choose another with data.target.")
    column, y = read_target(
        columns.pop(roles.target), values.pop(roles.target), raw[numbers], data, model, roles.wants_numbers
    )
    family = model if model != "auto" else "logistic" if column.levels else "linear"
    weight, exposure = (None if name is None else columns[name] for name in (roles.weight, roles.exposure))
    target = Target(column, family=family, link=family_named(family).link, exposure=exposure, weight=weight)
    if exposure is not None and target.link != "log":
        raise InputError("data.exposure needs a model with a log link. Set model=poisson, gamma or tweedie.")

    typed = pd.DataFrame(values, raw.index, copy=False)
    counts = counting_rows(typed, y, target)
    notes = [*table.notes, *_left_out(raw.index[np.isnan(y)], "no target")]
    notes += _left_out(raw.index[~counts & ~np.isnan(y)], "a weight or exposure of 0")
    if not counts.all():
        typed, y = typed[counts], y[counts]
    return Encoded(
        typed,
        y.astype(np.int64) if column.levels else y,
        list(columns.values()),
        target,
        list(raw),
        list(data.missing),
        dropped,
        named(data, "numeric", raw),
        found.set_aside,
        found.decisions,
        table.form,
        table.digest,
        notes,
    )


def _roles(header: list[str], dropped: list[str], data: Data, model: str) -> Roles:
    weight = None if data.weight is None else resolve(data.weight, header, "data.weight")
    exposure = None if data.exposure is None else resolve(data.exposure, header, "data.exposure")
    candidates = [name for name in header if name not in (*dropped, weight, exposure)] or header
    target = candidates[-1] if data.target is None else resolve(data.target, header, "data.target")
    for key, names in (("in data.drop", dropped), ("data.weight", [weight]), ("data.exposure", [exposure])):
        if target in names:
            raise InputError(f"The target {target!r} is also {key}.")
    return Roles(target, model != "auto" and not family_named(model).has_classes, weight, exposure)


def _left_out(lines: pd.Index, why: str) -> list[str]:
    rows = "1 row" if len(lines) == 1 else f"{len(lines):,} rows"
    return [f"Left out {rows} with {why}, from line {lines[0]}."] if len(lines) else []
