"""All of a preparation but its scaling, from the training rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from gradsweep.errors import InputError
from gradsweep.features import levels, numbers, trends
from gradsweep.features.limits import check_features, check_levels
from gradsweep.features.products import products
from gradsweep.features.treatment import CONSTANT, DROPPED, Treatment, set_aside
from gradsweep.portable.column import Column, Kind
from gradsweep.portable.preparation import Preparation, Target
from gradsweep.settings import Encode, as_override
from gradsweep.tables.encoded import Chosen, Encoded


@dataclass(frozen=True)
class Plain:
    preparation: Preparation
    treatment: dict[str, Treatment]  # by column
    notes: list[str]  # on the columns that count


def learn(
    encoded: Encoded,
    train: Chosen,
    y: np.ndarray,
    options: Encode,
    group: str | None,
    counts: Mapping[str, levels.Counts] | None = None,
) -> Plain:
    """A split kept each `group` together. Where `train` is a sample, `counts` may have all the rows' levels."""
    unused = _unused(encoded, group)
    columns, treatment = _columns(
        encoded, [c for c in encoded.columns if c.name not in unused], train, options, counts or {}
    )
    treatment = {name: found for name in encoded.header if (found := unused.get(name) or treatment.get(name))}
    if not columns:
        why = "; ".join(f"{name!r} is {each.text}" for name, each in list(treatment.items())[:5])
        target = encoded.target.column.name
        raise InputError(f"No column is left to predict {target!r} from. {why or 'It is the only one'}.")
    preparation = Preparation(
        _of_logs(encoded.target, y) if options.log_target else encoded.target,
        columns,
        encoded.header,
        encoded.missing,
        [c.name for c in encoded.columns if c.kind != Kind.CATEGORY and treatment[c.name] == CONSTANT],
        products(columns, options.degree),
        encoded.form,
    )
    check_features(preparation.size)
    preparation, on_trends = trends.limited(preparation, train, y, options.trend)
    unread = {name for name, each in treatment.items() if not each.is_read}
    on_reading = [note for name, notes in encoded.decisions.items() if name not in unread for note in notes]
    return Plain(preparation, treatment, on_reading + on_trends)


def _unused(encoded: Encoded, group: str | None) -> dict[str, Treatment]:
    unused = {name: set_aside(why) for name, why in encoded.set_aside.items()} | dict.fromkeys(encoded.dropped, DROPPED)
    if group is not None:
        unused[group] = set_aside("it groups the split")
    if weight := encoded.target.weight:
        unused[weight.name] = Treatment("the rows' weights")
    if exposure := encoded.target.exposure:
        unused[exposure.name] = Treatment(
            "the exposure, and the rows' weights" if exposure == weight else "the exposure"
        )
    return unused


def _columns(
    encoded: Encoded, candidates: list[Column], train: Chosen, options: Encode, known: Mapping[str, levels.Counts]
) -> tuple[list[Column], dict[str, Treatment]]:
    weights = encoded.target.row_weights(train)
    counts = {
        c.name: known.get(c.name) or levels.counted(train[c.name], weights)
        for c in candidates
        if c.kind == Kind.CATEGORY
    }
    kept = {name: levels.kept_count(each, options) for name, each in counts.items()}
    check_levels(kept)

    def learnt(column: Column) -> tuple[Column | None, Treatment]:
        if column.kind == Kind.CATEGORY:
            return levels.learn(column, counts[column.name], kept[column.name])
        values = train[column.name]
        if numbers.is_constant(np.fmin.reduce(values.to_numpy()), np.fmax.reduce(values.to_numpy())):
            return None, CONSTANT
        if column.name not in encoded.numeric and numbers.is_identifier(column, values):
            keep = as_override("data.numeric", [*encoded.numeric, column.name])
            return None, set_aside(f"an identifier (to use it, set {keep})")
        return numbers.learn(column, values, weights)

    found = {column.name: learnt(column) for column in candidates}
    return [column for column, _ in found.values() if column], {name: each for name, (_, each) in found.items()}


def _of_logs(target: Target, y: np.ndarray) -> Target:
    if target.link == "log":
        raise InputError(f"model={target.family} has a log link already. Set encode.log_target=false.")
    if target.classes or y.min() < 0:
        holds = "classes" if target.classes else f"{y.min():g}"
        raise InputError(f"encode.log_target needs numbers from 0 up, but {target.column.name!r} holds {holds}.")
    return replace(target, log_shift=float(y.min() == 0))
