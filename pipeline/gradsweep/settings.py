"""The typed schema of every setting. Hydra's config becomes these frozen values at the edge."""

import dataclasses
import difflib
import json
import math
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gradsweep.core.families import FAMILIES
from gradsweep.core.hyperparameters import Hyperparameters
from gradsweep.core.solvers import SOLVERS
from gradsweep.errors import InputError

SAMPLE = "data/raw/salaries.csv"
REGRESSION_METRICS = ("cost", "mse", "rmse", "mae", "r2", "rmsle")
CLASS_METRICS = ("cost", "log_loss", "accuracy", "precision", "recall", "f1", "roc_auc")
LOSS_METRICS = ("deviance", "deviance_explained", "huber_loss", "pinball_loss")  # that only some models have
HIGHER_IS_BETTER = ("r2", "accuracy", "precision", "recall", "f1", "roc_auc", "deviance_explained")

MAX_LEVELS = 500_000  # of one category

READING = ("path", "separator", "encoding", "header", "sheet", "skip_lines")  # the keys of data that load reads
DESCENT = ("learning_rate", "iterations", "init")  # the keys of train that shape one

ColumnName = str | int  # a name, or a position from 0


class Rule(NamedTuple):
    expected: str
    convert: Callable[[Any], Any]  # raises ValueError or TypeError
    is_whole: bool = False  # the numbers that it takes are


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def _number(expected: str, allowed: Callable[[float], bool], kind: type = float) -> Rule:
    def convert(value: Any) -> Any:
        number = float(value)  # YAML 1.1 reads 1e-5 as text
        _require(not isinstance(value, bool) and math.isfinite(number) and allowed(number))
        _require(kind(number) == number)
        return kind(number)

    return Rule(expected, convert, kind is int)


def _whole(low: int, high: int) -> Rule:
    return _number(f"a whole number from {low} to {high:,}", lambda n: low <= n <= high, int)


def _choice(*options: Any) -> Rule:
    def convert(value: Any) -> Any:
        _require(any(value == option and type(value) is type(option) for option in options))
        return value

    return Rule(", ".join(text(option) for option in options), convert)


def _registered(registry: Mapping[str, str]) -> Rule:
    return Rule(", ".join(registry), lambda value: _choice(*registry).convert(value))


def _percentage(value: Any) -> str:
    _require(isinstance(value, str) and value.endswith("%"))
    return f"{NON_NEGATIVE.convert(value[:-1]):g}%"


def _either(*rules: Rule) -> Rule:
    def convert(value: Any) -> Any:
        for rule in rules[:-1]:
            try:
                return rule.convert(value)
            except (ValueError, TypeError):
                continue
        return rules[-1].convert(value)

    return Rule(" or ".join(rule.expected for rule in rules), convert, any(rule.is_whole for rule in rules))


def _list(item: Rule) -> Rule:
    def convert(value: Any) -> tuple:
        values = value if isinstance(value, list | tuple) else () if value is None else (value,)
        return tuple(map(item.convert, values))

    return Rule(f"a list, each {item.expected}", convert)


def _word(value: Any) -> str:
    _require(isinstance(value, str | int | float))
    return text(value)


def _ordinal(value: Any) -> tuple:
    if isinstance(value, str):  # Hydra's grammar has no quoted keys, so such a mapping comes as quoted YAML
        import yaml

        try:
            value = yaml.load(value, yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise ValueError from error
    pairs = tuple((_word(name), _list(WORD).convert(levels)) for name, levels in dict(value or {}).items())
    _require(all(len(set(levels)) == len(levels) > 1 for _, levels in pairs))
    return pairs


def text(value: Any) -> str:
    """A value as it is shown and logged."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


WORD = Rule("a name", _word)
COLUMN = Rule("a column's name or position", lambda value: value if type(value) is int else _word(value))
SHARE = _number("a share from 0 to below 1", lambda n: 0 <= n < 1)
NON_NEGATIVE = _number("a number from 0 up", lambda n: n >= 0)
WEIGHT = _number("a number within ±1e30", lambda n: abs(n) <= 1e30)
SEED = _whole(0, 2**32 - 1)
FLAG = _choice(True, False)
AUTO = _choice("auto")
NULL = _choice(None)
POSITIVE = _number("a number above 0", lambda n: n > 0)
FRACTION = _number("a number between 0 and 1", lambda n: 0 < n < 1)
USUAL = Hyperparameters()


def _key(default: Any, *rules: Rule) -> Any:
    return field(default=default, metadata={"rule": _either(*rules)})


@dataclass(frozen=True)
class Data:
    path: str = _key(SAMPLE, Rule("a file's path", _word))
    target: ColumnName | None = _key(None, NULL, COLUMN)
    weight: ColumnName | None = _key(None, NULL, COLUMN)
    exposure: ColumnName | None = _key(None, NULL, COLUMN)
    drop: tuple[ColumnName, ...] = _key((), _list(COLUMN))
    categorical: tuple[ColumnName, ...] = _key((), _list(COLUMN))
    numeric: tuple[ColumnName, ...] = _key((), _list(COLUMN))
    verbatim: str | tuple[ColumnName, ...] = _key("auto", AUTO, _list(COLUMN))
    ordinal: tuple[tuple[str, tuple[str, ...]], ...] = _key((), Rule("{column: [its levels in order]}", _ordinal))
    missing: tuple[str, ...] = _key((), _list(Rule("a word or number", _word)))
    positive: str | None = _key(None, NULL, WORD)
    decimal: str = _key("auto", _choice("auto", "point", "comma"))
    day_first: bool | str = _key("auto", AUTO, FLAG)
    first_year: int | str = _key("auto", AUTO, _whole(1000, 9000))
    check_totals: bool = _key(True, FLAG)
    separator: str = _key("auto", Rule("auto, comma, semicolon, tab, pipe, space, aligned or one character", _word))
    encoding: str = _key("auto", Rule("auto or an encoding's name", _word))
    header: int | str | bool = _key("auto", AUTO, FLAG, _whole(1, 10**6))
    sheet: ColumnName | None = _key(None, NULL, COLUMN)
    skip_lines: tuple[int, ...] = _key((), _list(_whole(1, 10**12)))


@dataclass(frozen=True)
class Encode:
    degree: int = _key(1, _whole(1, 20))
    log_target: bool = _key(False, FLAG)
    trend: str = _key("auto", _choice("auto", "extend", "limit"))
    min_count: int = _key(5, _whole(1, 10**9))
    max_levels: int | str = _key("auto", AUTO, _whole(2, MAX_LEVELS))


@dataclass(frozen=True)
class Split:
    test_size: float = _key(0.2, SHARE)
    validation_size: float = _key(0.1, SHARE)
    seed: int = _key(87, SEED)
    stratify: bool = _key(True, FLAG)
    time: ColumnName | None = _key(None, NULL, COLUMN)
    group: ColumnName | None = _key(None, NULL, COLUMN)
    folds: int = _key(0, _choice(0), _whole(2, 100))


@dataclass(frozen=True)
class Scale:
    method: str = _key("standard", _choice("standard", "minmax", "none"))


@dataclass(frozen=True)
class Train:
    optimizer: str = _key(USUAL.optimizer, _registered(SOLVERS))
    learning_rate: float | str = _key("auto", AUTO, POSITIVE)
    iterations: int = _key(USUAL.iterations, _whole(0, 10_000_000))
    tolerance: float = _key(USUAL.tolerance, SHARE)
    init: str | float | tuple[float, ...] = _key(
        USUAL.init, _choice("zeros", "normal", "uniform"), WEIGHT, _list(WEIGHT)
    )
    seed: int = _key(USUAL.seed, SEED)
    intercept: bool = _key(True, FLAG)
    l1: float | str = _key(USUAL.l1, NON_NEGATIVE, Rule("a percentage such as 5%", _percentage))
    l2: float | str = _key("auto", AUTO, NON_NEGATIVE)
    class_weight: str = _key("none", _choice("none", "balanced"))
    threshold: float | str = _key(0.5, _choice("tuned"), FRACTION)
    power: float = _key(1.5, _number("a number from 1 to 2", lambda n: 1 <= n <= 2))
    delta: float | str = _key("auto", AUTO, POSITIVE)
    quantile: float = _key(0.5, FRACTION)


@dataclass(frozen=True)
class Tracking:
    experiment: str = _key("gradsweep", WORD)
    resume: bool = _key(True, FLAG)


@dataclass(frozen=True)
class Settings:
    data: Data = Data()
    encode: Encode = Encode()
    split: Split = Split()
    scale: Scale = Scale()
    train: Train = Train()
    tracking: Tracking = Tracking()
    model: str = _key("auto", AUTO, _registered(FAMILIES))
    device: str = _key("auto", _choice("auto", "cpu", "gpu"))
    precision: str = _key("float64", _choice("float64", "float32"))
    rank_by: str = _key("cost", _choice(*dict.fromkeys(REGRESSION_METRICS + LOSS_METRICS + CLASS_METRICS)))
    engine: str = _key("local", _choice("local", "ray"))


def _fields(kind: Any, prefix: str = "") -> Iterable[tuple[str, Rule]]:
    for each in dataclasses.fields(kind):
        if each.metadata:
            yield prefix + each.name, each.metadata["rule"]
        else:
            yield from _fields(each.default, f"{each.name}.")


RULES = dict(_fields(Settings))
GROUPS = tuple(each.name for each in dataclasses.fields(Settings) if not each.metadata)
DEFAULTS = Settings()
ALSO_CALLED = {"lr": "learning_rate", "epochs": "iterations", "steps": "iterations", "max_iter": "iterations"}


def convert(key: str, value: Any) -> Any:
    """The checked, typed value of one setting."""
    if key not in RULES:
        raise InputError(unknown_key(key))
    try:
        return RULES[key].convert(value)
    except (ValueError, TypeError, OverflowError):
        raise InputError(f"{key} can't be {value!r}. It takes {RULES[key].expected}.") from None


def unknown_key(key: str) -> str:
    if key in GROUPS:
        return f"{key} is a group of settings, such as {next(k for k in RULES if k.startswith(key))}."
    name = key.rpartition(".")[2]
    endings = [known for known in RULES if known.endswith("." + ALSO_CALLED.get(name, name))]
    near = difflib.get_close_matches(key, endings or RULES, 1, 0 if endings else 0.6)
    return f"There is no setting {key}. " + (f"Did you mean {near[0]}?" if near else "See gradsweep run --help.")


def update(settings: Settings, values: Mapping[str, Any]) -> Settings:
    """A copy with these dotted keys set and checked."""
    changes: dict[str, dict[str, Any]] = {"": {}}
    for key, value in values.items():
        group, _, name = key.rpartition(".")
        changes.setdefault(group, {})[name] = convert(key, value)
    top = changes.pop("")
    groups = {group: dataclasses.replace(getattr(settings, group), **new) for group, new in changes.items()}
    return dataclasses.replace(settings, **groups, **top)


def chosen_optimizer(options: Train) -> str:
    """Whoever gives a rate, a number of steps or a start wants to see them at work, so then `auto` is Nesterov."""
    is_usual = all(getattr(options, key) == getattr(DEFAULTS.train, key) for key in DESCENT) and options.tolerance > 0
    return "nesterov" if options.optimizer == "auto" and not is_usual else options.optimizer


def as_given(runs: Sequence[Settings], given: Iterable[str]) -> list[Settings]:
    """The same holds where one of the keys that were `given` has its default value, as in a sweep over it."""
    is_given = any(key.lstrip("+").removeprefix("train.") in DESCENT for key in given)
    if not is_given or all(chosen_optimizer(run.train) != "auto" for run in runs):
        return list(runs)
    return [update(run, {"train.optimizer": "nesterov"}) if run.train.optimizer == "auto" else run for run in runs]


def dotted(tree: Mapping[str, Any]) -> dict[str, Any]:
    flat = {}
    for name, value in tree.items():
        is_group = name in GROUPS and isinstance(value, Mapping)
        flat.update({f"{name}.{key}": each for key, each in value.items()} if is_group else {name: value})
    return flat


def parse(tree: Mapping[str, Any]) -> Settings:
    return update(DEFAULTS, dotted(tree))


def to_tree(settings: Settings) -> dict[str, Any]:
    """The nested plain values that `parse` reads."""

    def plain(key: str, value: Any) -> Any:
        if key in GROUPS:
            return {name: plain(name, each) for name, each in vars(value).items()}
        if key == "ordinal":
            return {name: list(levels) for name, levels in value}
        return list(value) if isinstance(value, tuple) else value

    return {key: plain(key, value) for key, value in vars(settings).items()}


def flatten(settings: Settings) -> dict[str, Any]:
    return dotted(to_tree(settings))


def short(key: str) -> str:
    """A key as run names and leaderboards show it."""
    return key.removeprefix("train.")


def as_override(key: str, value: Any) -> str:
    """An override as it must be typed, quoted for Hydra's grammar and for the shell."""

    def quoted(item: Any) -> str:
        if isinstance(item, list | tuple):
            return f"[{','.join(map(quoted, item))}]"
        if not isinstance(item, str):
            return text(item)
        if re.fullmatch(r"(?!(true|false|null|nan|inf)$)[a-z_/.][\w./-]*", item, re.ASCII | re.IGNORECASE):
            return item
        return '"' + re.sub(r'(\\*)("|\$\{|$)', lambda m: 2 * m[1] + ("\\" + m[2] if m[2] else ""), item) + '"'

    return shlex.quote(f"{key}={quoted(value)}")
