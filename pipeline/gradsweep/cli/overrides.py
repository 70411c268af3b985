"""Hydra's overrides, with their faults as short messages."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gradsweep.errors import InputError
from gradsweep.settings import RULES, as_override, text, unknown_key
from gradsweep.workspace.project import TEMPLATE


def check(arguments: Sequence[str], conf: Path) -> None:
    """Refuse a misspelt key, or a value that needs quotes, before anything is composed."""
    for argument in arguments:
        key, is_override, _ = argument.partition("=")
        name = key.lstrip("+~").partition("@")[0]
        if not is_override or key.startswith("-") or name.startswith("hydra"):
            continue
        is_group = (conf / name).is_dir() or (TEMPLATE / "conf" / name).is_dir()
        if name not in RULES and not name.startswith("data.ordinal.") and not is_group:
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
        raise InputError(f"Hydra's grammar needs quotes in {argument}. Type it as {as_override(key, meant)}") from None
