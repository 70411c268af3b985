"""`gradsweep init`: a project folder, from the template that is this repository's own files."""

import argparse
import filecmp
import shutil
import subprocess
import sys
from pathlib import Path

from gradsweep.cli import conf_files
from gradsweep.cli.configure import configure
from gradsweep.cli.terminal import say
from gradsweep.errors import InputError
from gradsweep.project import RAW, TEMPLATE, Project, write
from gradsweep.settings import SAMPLE, Data

# An installed package is no path that DVC can watch, so the first stage always runs and fingerprints it.
WATCHED_CODE, INSTALLED_CODE = "deps: [conf, pipeline/gradsweep]", "deps: [conf]\n    always_changed: true"


def main(options: argparse.Namespace) -> None:
    root = Path(options.folder).resolve()
    if options.target and not options.data:
        raise InputError("--target needs --data.")
    if not shutil.which("git"):
        raise InputError("A project needs git, which is not installed.")
    table = Project(Path.cwd()).table(options.data) if options.data else TEMPLATE / SAMPLE
    keeps_conf = Project(root).conf == root / "conf" and not options.data
    copy = root / RAW / table.name
    taken = [
        name for name in ("dvc.yaml", "params.yaml", ".dvc", *["conf"] * (not keeps_conf)) if (root / name).exists()
    ]
    if copy.exists() and not (copy.samefile(table) or filecmp.cmp(copy, table, shallow=False)):
        taken.append(f"{RAW}/{table.name}")
    if taken:
        raise InputError(f"{root} already has {', '.join(taken)}, and init overwrites nothing. Choose another folder.")
    chosen = {"path": f"{RAW}/{table.name}", "target": _target(table, options.target)} if options.data else {}

    copy.parent.mkdir(parents=True, exist_ok=True)
    if not copy.exists():
        (shutil.copytree if table.is_dir() else shutil.copyfile)(table, copy)
    if not keeps_conf:
        shutil.copytree(TEMPLATE / "conf", root / "conf")
    if chosen:
        data = conf_files.read(root / "conf/data/default.yaml")
        data.update({key: conf_files.literal(value) for key, value in chosen.items()})
        data.ca.items.pop("path", None)  # the comment is about the sample
        conf_files.save(root / "conf/data/default.yaml", data)
    write(
        root / "dvc.yaml",
        (TEMPLATE / "dvc.yaml").read_text(encoding="utf-8").replace(WATCHED_CODE, INSTALLED_CODE),
    )
    write(root / ".dvc/config", (TEMPLATE / ".dvc/config").read_bytes())
    write(root / ".dvc/.gitignore", "/config.local\n/tmp\n/cache\n")
    for name in (".gitignore", ".gitattributes"):
        with (root / name).open("ab") as file:
            file.write(b"\n" * bool(file.tell()) + (TEMPLATE / name).read_bytes().rpartition(b"from here on.\n")[2])
    configure(root)

    is_new = not (root / ".git").exists()
    _call(root, "git", "init", "--quiet")
    if not _call(root, "git", "ls-files", RAW).stdout:  # tables go to DVC's remote, not into git
        _call(root, sys.executable, "-m", "dvc", "add", "--quiet", RAW)
    if is_new:  # `dvc exp run` needs a commit; without a git identity, that is left to the user
        ours = ["conf", "conf.lock", "params.yaml", "dvc.yaml", ".dvc", f"{RAW}.dvc", "data/.gitignore"]
        _call(root, "git", "add", *ours, ".gitignore", ".gitattributes")
        _call(root, "git", "commit", "--quiet", "--message", "Start a gradsweep project", check=False)
    say(f"Made a project in {root}. In that folder, run `dvc repro`.")


def _target(table: Path, wanted: str | None) -> str:
    from gradsweep.stages.column_types import resolve
    from gradsweep.stages.load import load

    names = list(load(table, Data(path=table.name)).cells)
    return resolve(-1 if wanted is None else int(wanted) if wanted.isdecimal() else wanted, names, "--target")


def _call(root: Path, *command: str, check: bool = True) -> subprocess.CompletedProcess:
    done = subprocess.run(command, cwd=root, capture_output=True, check=False)
    if check and done.returncode:
        raise InputError(f"`{' '.join(command)}` failed: {done.stderr.decode(errors='replace').strip()}")
    return done
