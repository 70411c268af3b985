"""A run's settings written into conf/, so that the pipeline reproduces it."""

import tempfile
from dataclasses import replace
from pathlib import Path

from gradsweep.errors import InputError
from gradsweep.files import write_all
from gradsweep.settings import DEFAULTS, Settings, to_tree
from gradsweep.stages.load import BUNDLED, digest
from gradsweep.workspace import conf_files
from gradsweep.workspace.composition import LOCK, PARAMS
from gradsweep.workspace.configure import composition
from gradsweep.workspace.ownership import has_pipeline
from gradsweep.workspace.project import RAW, TEMPLATE, Project

OF_THE_MACHINE = ("tracking", "engine", "device")  # these are no part of a model


def promote(project: Project, settings: Settings, table_digest: str) -> list[str]:
    """Write all that is needed or nothing, and name what was written."""
    root = project.root
    if (root / "dvc.yaml").exists() and not has_pipeline(root):
        raise InputError(f"{root / 'dvc.yaml'} is not gradsweep's. Make a project elsewhere with `gradsweep init`.")
    if (root / "conf").exists() and not project.has_conf:
        raise InputError(f"{root / 'conf'} is not gradsweep's. Make a project elsewhere with `gradsweep init`.")
    settings, copies = _with_watched_table(project, settings, table_digest)
    edits, before = _edits(project.conf, settings), conf_files.contents(project.conf)
    contents: dict[Path, bytes | Path] = {**copies, **{root / "conf" / name: each for name, each in edits.items()}}
    if has_pipeline(root):
        with tempfile.TemporaryDirectory() as trial:
            write_all({Path(trial, name): each for name, each in (before | edits).items()})
            contents |= dict.fromkeys([root / PARAMS, root / LOCK], composition(Path(trial)))
    unedited = {} if project.has_conf else {root / "conf" / name: each for name, each in before.items()}
    write_all(unedited | contents)
    return [path.relative_to(root).as_posix() for path in contents]


def _edits(conf: Path, settings: Settings) -> dict[str, bytes]:
    """The files of conf/ that change."""
    primary, schema, presets = conf_files.read(conf / "config.yaml"), to_tree(DEFAULTS), {}
    choices = {group: entry for entry in primary.get("defaults", []) if isinstance(entry, dict) for group in entry}
    for key, wanted in to_tree(settings).items():
        if key in OF_THE_MACHINE:
            continue
        if key not in choices:
            if primary.get(key, schema[key]) != wanted:
                primary[key] = conf_files.literal(wanted)
            continue
        # A group gets a preset that holds what differs from its default.yaml.
        default = conf / key / "default.yaml"
        default = default if default.exists() else TEMPLATE / "conf" / key / "default.yaml"
        usual = schema[key] | dict(conf_files.read(default) or {}) if default.exists() else schema[key]
        own = {name: value for name, value in wanted.items() if usual[name] != value}
        inherits = default.exists() and not ("ordinal" in own and usual["ordinal"])  # Hydra would merge the two
        if own or not inherits:
            preset = {"defaults": ["default"], **conf_files.literal(own)} if inherits else conf_files.literal(wanted)
            presets[f"{key}/promoted.yaml"] = conf_files.dumped({str(name): value for name, value in preset.items()})
        choices[key][key] = "promoted" if own or not inherits else "default"
        primary.pop(key, None)  # it would shadow the group
    return {"config.yaml": conf_files.dumped(primary), **presets}


def _with_watched_table(project: Project, settings: Settings, table_digest: str) -> tuple[Settings, dict[Path, Path]]:
    """The settings with their table where DVC watches it, and the copy that puts it there."""
    data = settings.data
    if data.path.startswith(BUNDLED):
        return settings, {}
    source = project.table(data.path)
    if digest(source) != table_digest:
        raise InputError(f"{data.path} has changed since that run, so dvc repro would not reproduce it. Train again.")
    if source.is_relative_to(project.root / RAW):
        return settings, {}
    name = f"{RAW}/{source.name}"
    copy = project.root / name
    if copy.exists() and digest(copy) != table_digest:
        raise InputError(f"The run's table must be in {RAW}/, but {name} is another file. Rename one.")
    return replace(settings, data=replace(data, path=name)), {} if copy.exists() else {copy: source}
