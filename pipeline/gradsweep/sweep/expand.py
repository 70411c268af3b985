"""From Hydra's sweep overrides to the settings of every run.

Composing takes a tenth of a second, so it is done once for each choice of config groups, and plain values
are set on copies.
"""

import itertools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any

from hydra.core.override_parser.types import Override, Transformer
from omegaconf import DictConfig, OmegaConf

from gradsweep.errors import InputError
from gradsweep.settings import RULES, Settings, as_given, parse, update

MAX_RUNS = 100_000

Choice = dict[str, Any]  # key → value


def expand(
    overrides: Sequence[Override], compose: Callable[[list[str]], DictConfig], trials: int, seed: int
) -> list[Settings]:
    composed, plain = _choices(overrides, trials, seed)
    runs = []
    for texts in composed:
        config = compose(texts)
        tree: Any = OmegaConf.to_container(config)
        tree.pop("hydra", None)
        if "${" in repr(tree):  # an interpolation may follow a swept value
            runs += [_resolved(config, choice) for choice in plain]
        else:
            base = parse(tree)
            runs += [update(base, choice) for choice in plain]
    return as_given(runs, (override.key_or_group for override in overrides))


def as_overrides(overrides: Sequence[Override], trials: int, seed: int) -> list[list[str]]:
    """Each run's overrides, for a launcher."""
    composed, plain = _choices(overrides, trials, seed, set_plain=False)
    return [[*texts, *(f"{key}={value}" for key, value in choice.items())] for texts in composed for choice in plain]


def from_config(config: DictConfig) -> Settings:
    tree = {key: config[key] for key in config if key != "hydra"}
    resolved = {
        str(k): OmegaConf.to_container(v, resolve=True) if OmegaConf.is_config(v) else v for k, v in tree.items()
    }
    return parse(resolved)


def _choices(
    overrides: Sequence[Override], trials: int, seed: int, set_plain: bool = True
) -> tuple[list[list[str]], list[Choice]]:
    """The overrides that must be composed, and the values to set on each composition."""
    latest = {override.get_key_element(): override for override in overrides}
    intervals = {key: each for key, each in latest.items() if each.is_interval_sweep()}
    if intervals and not (isinstance(trials, int) and trials >= 1):
        raise InputError(f"hydra.sweeper.trials can't be {trials!r}. It takes a whole number from 1 up.")
    listed = {key: each for key, each in latest.items() if key not in intervals}
    count = math.prod(map(_length, listed.values())) * (trials if intervals else 1)
    if not 0 < count <= MAX_RUNS:
        raise InputError(f"That makes {count:,} runs. A sweep takes from 1 to {MAX_RUNS:,}.")

    texts, values = [], {}
    for key, each in listed.items():
        if not each.is_sweep_override():
            texts.append([each.input_line or f"{key}={each.get_value_element_as_str()}"])
            continue
        fractional = _range(each)
        options = fractional or [_plain(value) for value in each.sweep_iterator(Transformer.identity)]
        if set_plain and key in RULES and "{" not in repr(options):
            values[key] = options
        else:
            texts.append([f"{key}={text}" for text in fractional or each.sweep_string_iterator()])
    grid = [dict(zip(values, picked, strict=True)) for picked in itertools.product(*values.values())]
    draws = zip(*(_draws(key, each, trials, seed) for key, each in intervals.items()), strict=True)
    points = [dict(zip(intervals, drawn, strict=True)) for drawn in draws] or [{}]
    return [list(picked) for picked in itertools.product(*texts)], [cell | point for point in points for cell in grid]


def _length(override: Override) -> int:
    value: Any = override.value()
    if override.is_range_sweep():  # counted without being walked
        start, stop, step = _exact_ends(value)
        return max(0, math.ceil((stop - start) / step)) if step else 0
    return len(list(override.sweep_iterator())) if override.is_sweep_override() else 1


def _range(override: Override) -> list[float]:
    """A range's values as they would be typed, if they have fractions. Hydra's own gather rounding errors."""
    value: Any = override.value()
    if not override.is_range_sweep() or all(isinstance(each, int) for each in (value.start, value.stop, value.step)):
        return []
    start, _, step = _exact_ends(value)
    return [float(start + i * step) for i in range(_length(override))]


def _exact_ends(sweep: Any) -> list[Fraction]:
    if not all(map(math.isfinite, ends := (sweep.start, sweep.stop, sweep.step))):
        raise InputError("A range needs a finite start, stop and step.")
    return [Fraction(str(each)) for each in ends]


def _plain(value: Any) -> Any:
    return [_plain(each) for each in value] if isinstance(value, list) else getattr(value, "text", value)


def _draws(key: str, override: Override, trials: int, seed: int) -> Iterator[float]:
    """Each key has its own stream, so more trials or more keys keep the earlier draws."""
    interval: Any = override.value()
    low, high, is_log = interval.start, interval.end, "log" in interval.tags
    if not (0 if is_log else -math.inf) < low < high < math.inf:
        raise InputError(f"{key}: an interval needs a start below its end, and for log a start above 0.")
    is_whole = key in RULES and RULES[key].is_whole
    stream = random.Random(f"{seed} {key}")
    for _ in range(trials):
        value = low * (high / low) ** stream.random() if is_log else stream.uniform(low, high)
        yield round(value) if is_whole else min(max(float(f"{value:.6g}"), low), high)


def _resolved(config: DictConfig, choice: Choice) -> Settings:
    for key, value in choice.items():
        OmegaConf.update(config, key, value, merge=False)
    return from_config(config)
