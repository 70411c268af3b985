"""`gradsweep promote`: a run's settings become the project's."""

import argparse
import shutil
from dataclasses import replace
from pathlib import Path

from gradsweep.cli import conf_files
from gradsweep.cli.configure import composition
from gradsweep.cli.lookup import find_run
from gradsweep.cli.overrides import LOCK, PARAMS
from gradsweep.cli.terminal import say
from gradsweep.errors import InputError
from gradsweep.project import RAW, Project, write
from gradsweep.settings import DEFAULTS, Settings, to_tree
from gradsweep.stages.load import BUNDLED, digest
from gradsweep.tracking import open_store
from gradsweep.tracking.entries import Stored, restore


def main(options: argparse.Namespace) -> None:
    project = Project.find()
    store = open_store(project.root)
    settings = _with_watched_table(project, restore(store, find_run(project, store, options.run)))
    conf = project.root / "conf"
    if project.conf != conf:
        if conf.exists():
            raise InputError(f"{conf} is not gradsweep's. Make a project elsewhere with `gradsweep init`.")
        shutil.copytree(project.conf, conf)

    primary, schema, changed = conf_files.read(conf / "config.yaml"), to_tree(DEFAULTS), ["conf/config.yaml"]
    choices = {group: entry for entry in primary.get("defaults", []) if isinstance(entry, dict) for group in entry}
    for key, wanted in to_tree(settings).items():
        if key in ("tracking", "engine", "device"):  # these belong to a machine, not to a model
            continue
        if key not in choices:
            if primary.get(key, schema[key]) != wanted:
                primary[key] = conf_files.literal(wanted)
            continue
        # A group gets a preset that holds what differs from its default.yaml.
        default = conf / key / "default.yaml"
        usual = schema[key] | dict(conf_files.read(default) or {}) if default.exists() else schema[key]
        own = {name: value for name, value in wanted.items() if usual[name] != value}
        inherits = default.exists() and not ("ordinal" in own and usual["ordinal"])  # Hydra would merge the two
        if own or not inherits:
            preset = {"defaults": ["default"], **conf_files.literal(own)} if inherits else conf_files.literal(wanted)
            conf_files.save(conf / key / "promoted.yaml", {str(name): value for name, value in preset.items()})
            changed.append(f"conf/{key}/promoted.yaml")
        choices[key][key] = "promoted" if own or not inherits else "default"
        primary.pop(key, None)  # it would shadow the group
    conf_files.save(conf / "config.yaml", primary)

    if not (project.root / "dvc.yaml").exists():
        say(f"Wrote {', '.join(changed)}. `gradsweep run` now trains it; for `dvc repro`, run `gradsweep init .`")
        return
    composed = composition(project.root)
    for name in (PARAMS, LOCK):
        write(project.root / name, composed)
    say(f"Wrote {', '.join(changed)} and {PARAMS}. Run `dvc repro`, and commit.")


def _with_watched_table(project: Project, stored: Stored) -> Settings:
    """The run's settings, with its table where DVC watches it."""
    data = stored.settings.data
    if data.path.startswith(BUNDLED):
        return stored.settings
    source = project.table(data.path)
    if digest(source) != stored.digest:
        raise InputError(f"{data.path} has changed since that run, so dvc repro would not reproduce it. Train again.")
    if source.is_relative_to(project.root / RAW):
        return stored.settings
    copy = Path(RAW, source.name)
    if not (project.root / copy).exists():
        (project.root / RAW).mkdir(parents=True, exist_ok=True)
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, project.root / copy)
        say(f"Copied the table to {copy.as_posix()}, where DVC watches it.")
    elif digest(project.root / copy) != stored.digest:
        raise InputError(f"The run's table must be in {RAW}/, but {copy.as_posix()} is another file. Rename one.")
    return replace(stored.settings, data=replace(data, path=copy.as_posix()))
