"""Hydra's overrides and composition, with its faults as short messages."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from gradsweep.errors import InputError
from gradsweep.settings import RULES, Settings, parse, spell, text, unknown_key

PARAMS = "params.yaml"
LOCK = "conf.lock"  # the last composition of conf/


def check(arguments: Sequence[str], conf: Path) -> None:
    """Refuse a misspelt key, or a value that needs quotes, before anything is composed."""
    for argument in arguments:
        key, is_override, _ = argument.partition("=")
        name = key.lstrip("+~").partition("@")[0]
        if not is_override or key.startswith("-") or name.startswith("hydra"):
            continue
        if name not in RULES and not name.startswith("data.ordinal.") and not (conf / name).is_dir():
            raise InputError(unknown_key(name))
    for argument in arguments:
        if "=" in argument and not argument.startswith("-") and not re.fullmatch(r"[\w./=,+-]*", argument, re.ASCII):
            _parsed(argument)


def values(arguments: Sequence[str]) -> dict[str, Any]:
    """Plain overrides, as dotted keys and values."""
    found = {}
    for override in map(_parsed, arguments):
        if override.is_sweep_override():
            raise InputError(f"{override.input_line} is a sweep, which only `gradsweep run -m` takes.")
        found[override.key_or_group] = override.value()
    return found


@contextlib.contextmanager
def hydra_errors() -> Iterator[None]:
    from hydra.errors import HydraException
    from omegaconf.errors import OmegaConfBaseException
    from yaml import YAMLError

    try:
        yield
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        message = re.split(r"\n+(Config search path|See https|\s+full_key)", str(error) or str(error.__cause__))[0]
        if message.startswith("Ambiguous value"):
            key, _, value = message.split("'", 1)[1].partition("'\n")[0].partition("=")
            message = (
                f"{key} has several values. To sweep them, add -m. For a list, use {spell(key, value.split(','))}."
            )
        raise InputError(re.sub(r"\n\t", " ", message).strip()) from None


def compose(conf: Path) -> dict[str, Any]:
    """What conf/ says, with no overrides."""
    import hydra
    from omegaconf import OmegaConf

    with hydra_errors(), hydra.initialize_config_dir(str(conf.resolve()), version_base="1.3"):
        tree: Any = OmegaConf.to_container(hydra.compose("config"), resolve=True)
    return tree


def read_settings(path: Path) -> Settings:
    """From YAML as DVC reads it: version 1.2, where 1e-5 is a number and `no` is a word."""
    from ruamel.yaml import YAML, YAMLError

    try:
        tree = YAML(typ="safe").load(path)
        if not isinstance(tree, dict):
            raise InputError("It holds no settings. Delete it, and dvc repro writes it again.")
        return parse(tree)
    except (YAMLError, InputError) as error:
        raise InputError(f"{path.name}: {error}") from None


def _parsed(argument: str) -> Any:
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    try:
        return OverridesParser.create().parse_overrides([argument])[0]
    except HydraException as error:
        key, _, value = argument.partition("=")
        if not value:
            raise InputError(f"{argument!r} is not key=value.") from None
        if re.match(r"(range|interval|tag|glob|choice|sort|shuffle|int|float)\(", value):
            raise InputError(f"{argument} can't be read: {str(error).splitlines()[0]}") from None
        is_list = value.startswith("[") and value.endswith("]")
        meant = [each.strip(" '\"") for each in value[1:-1].split(",")] if is_list else text(value)
        raise InputError(f"Hydra's grammar needs quotes in {argument}. Type it as {spell(key, meant)}") from None
