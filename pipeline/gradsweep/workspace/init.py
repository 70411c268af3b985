"""A new project folder, from the template that is this repository's own files."""

import shutil
import subprocess
import sys
from pathlib import Path

from gradsweep.errors import InputError
from gradsweep.files import write_all
from gradsweep.settings import SAMPLE, Data
from gradsweep.stages.load import digest, load
from gradsweep.tables.names import resolve
from gradsweep.workspace import conf_files
from gradsweep.workspace.configure import configure
from gradsweep.workspace.ownership import PIPELINE_FILES
from gradsweep.workspace.project import RAW, TEMPLATE, Project

# An installed package is no path that DVC can watch, so the first stage always runs and fingerprints it.
WATCHED_CODE, INSTALLED_CODE = "deps: [conf, pipeline/gradsweep]", "deps: [conf]\n    always_changed: true"


def init(root: Path, table: Path | None, target: str | None) -> None:
    """For a table and its target, or for the sample. A conf/ of gradsweep's that is there already is kept."""
    if not shutil.which("git"):
        raise InputError("A project needs git, which is not installed.")
    source, keeps_conf = table or TEMPLATE / SAMPLE, Project(root).has_conf and table is None
    copy = root / RAW / source.name
    wanted = ["dvc.yaml", ".dvc", *PIPELINE_FILES, *([] if keeps_conf else ["conf"])]
    taken = [name for name in wanted if (root / name).exists() or (root / name).is_symlink()]
    if copy.exists() and not copy.samefile(source) and digest(copy) != digest(source):
        taken.append(f"{RAW}/{source.name}")
    if taken:
        raise InputError(
            f"{root} already has {', '.join(taken)}, which init or `dvc repro` would replace. "
            "Move those away, or choose another folder."
        )

    contents: dict[Path, bytes | Path] = {} if copy.exists() else {copy: source}
    if not keeps_conf:
        contents |= {root / "conf" / name: content for name, content in conf_files.contents(TEMPLATE / "conf").items()}
    if table is not None:
        contents[root / "conf/data/default.yaml"] = _data_preset(table, target)
    pipeline = (TEMPLATE / "dvc.yaml").read_text(encoding="utf-8")
    contents[root / "dvc.yaml"] = pipeline.replace(WATCHED_CODE, INSTALLED_CODE).encode()
    contents[root / ".dvc/config"] = (TEMPLATE / ".dvc/config").read_bytes()
    contents[root / ".dvc/.gitignore"] = b"/config.local\n/tmp\n/cache\n"
    for name in (".gitignore", ".gitattributes"):
        own = (root / name).read_bytes() + b"\n" if (root / name).exists() else b""
        contents[root / name] = own + (TEMPLATE / name).read_bytes().rpartition(b"from here on.\n")[2]
    write_all(contents)
    configure(root)
    _start_history(root)


def _data_preset(table: Path, wanted: str | None) -> bytes:
    names = list(load(table, Data(path=table.name)).cells)
    target = resolve(-1 if wanted is None else int(wanted) if wanted.isdecimal() else wanted, names, "--target")
    data = conf_files.read(TEMPLATE / "conf/data/default.yaml")
    data.update(path=conf_files.literal(f"{RAW}/{table.name}"), target=conf_files.literal(target))
    data.ca.items.pop("path", None)  # the comment is about the sample
    return conf_files.dumped(data)


def _start_history(root: Path) -> None:
    is_new = not (root / ".git").exists()
    _call(root, "git", "init", "--quiet")
    if not _call(root, "git", "ls-files", RAW).stdout:  # tables go to DVC's remote, not into git
        _call(root, sys.executable, "-m", "dvc", "add", "--quiet", RAW)
    if is_new:  # `dvc exp run` needs a commit; without a git identity, that is left to the user
        ours = ["conf", "conf.lock", "params.yaml", "dvc.yaml", ".dvc", f"{RAW}.dvc", "data/.gitignore"]
        _call(root, "git", "add", *ours, ".gitignore", ".gitattributes")
        _call(root, "git", "commit", "--quiet", "--message", "Start a gradsweep project", check=False)


def _call(root: Path, *command: str, check: bool = True) -> subprocess.CompletedProcess:
    done = subprocess.run(command, cwd=root, capture_output=True, check=False)
    if check and done.returncode:
        raise InputError(f"`{' '.join(command)}` failed: {done.stderr.decode(errors='replace').strip()}")
    return done
