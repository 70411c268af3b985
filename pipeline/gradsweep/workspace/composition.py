"""A project's settings: composed from conf/ by Hydra, or read from params.yaml."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gradsweep.errors import InputError
from gradsweep.settings import Settings, as_override, parse

PARAMS = "params.yaml"
LOCK = "conf.lock"  # the last composition of conf/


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
            as_list = as_override(key, value.split(","))
            message = f"{key} has several values. To sweep them, add -m. For a list, use {as_list}."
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
