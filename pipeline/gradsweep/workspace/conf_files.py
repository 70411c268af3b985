"""Editing a project's conf/ as a person would: comments and layout stay."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString


def read(path: Path) -> Any:
    return _yaml().load(path)


def contents(conf: Path) -> dict[str, bytes]:
    """Every file, by its path within conf/."""
    return {path.relative_to(conf).as_posix(): path.read_bytes() for path in conf.rglob("*") if path.is_file()}


def dumped(document: Any) -> bytes:
    text = io.BytesIO()
    _yaml().dump(document, text)
    return text.getvalue()


def literal(value: Any) -> Any:
    """So that Hydra reads text as text, be it `no`, `1e5` or `${x}`."""
    if isinstance(value, dict):
        return {DoubleQuotedScalarString(key): literal(each) for key, each in value.items()}
    if isinstance(value, list):
        return [literal(each) for each in value]
    return DoubleQuotedScalarString(value.replace("${", "\\${")) if isinstance(value, str) else value


def _yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 1000
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.representer.add_representer(type(None), lambda out, _: out.represent_scalar("tag:yaml.org,2002:null", "null"))
    return yaml
