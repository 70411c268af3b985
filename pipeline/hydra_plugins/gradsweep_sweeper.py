"""Hydra's adapter: gradsweep's schema and presets, and the sweeper that trains a multirun as one batch.

Hydra imports this at every start, so it imports little.
"""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.config_store import ConfigStore
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from gradsweep.settings import DEFAULTS, to_tree
from gradsweep.workspace.project import TEMPLATE, is_own_conf


class BuiltInPresets(SearchPathPlugin):
    """A project's conf/ is a copy, so a preset that it lacks comes from the package. No other application sees them."""

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        own = [Path(each.path.removeprefix("file://")) for each in search_path.get_path() if each.provider == "main"]
        if any(is_own_conf(conf) and conf != TEMPLATE / "conf" for conf in own):
            search_path.append("gradsweep", f"file://{TEMPLATE / 'conf'}")


@dataclasses.dataclass
class BatchSweeperConf:
    _target_: str = f"{__name__}.BatchSweeper"
    params: dict[str, Any] | None = None
    trials: int = 20  # draws from the intervals
    seed: int = 0


class BatchSweeper(Sweeper):
    def __init__(self, params: dict[str, Any] | None, trials: int, seed: int) -> None:
        self.params, self.trials, self.seed = params or {}, trials, seed

    def setup(self, *, hydra_context: HydraContext, task_function: Callable[..., Any], config: DictConfig) -> None:
        self.context, self.task, self.master = hydra_context, task_function, config

    def sweep(self, arguments: list[str]) -> Any:
        from gradsweep.sweep.expand import as_overrides, expand

        loader = self.context.config_loader
        lines = [f"{key}={value}" for key, value in self.params.items()] + arguments
        overrides = OverridesParser.create(config_loader=loader).parse_overrides(lines)
        if self.master.hydra.runtime.choices["hydra/launcher"] == "basic":
            runs = expand(overrides, lambda texts: loader.load_sweep_config(self.master, texts), self.trials, self.seed)
            return self.task(self.master, runs)  # gradsweep's task takes all the runs at once
        launcher = Plugins.instance().instantiate_launcher(self.context, self.task, self.master)
        return [job.return_value for job in launcher.launch(as_overrides(overrides, self.trials, self.seed), 0)]


_schema = OmegaConf.create(to_tree(DEFAULTS))
OmegaConf.set_struct(_schema.data.ordinal, False)  # its keys are the user's column names
ConfigStore.instance().store("gradsweep_schema", _schema)
ConfigStore.instance().store("gradsweep", BatchSweeperConf, group="hydra/sweeper")
