"""Whose a path is. Nothing is written over a table, the store, or a file that another program keeps."""

from collections.abc import Iterable
from pathlib import Path

from gradsweep.errors import InputError
from gradsweep.workspace import memory
from gradsweep.workspace.composition import LOCK, PARAMS
from gradsweep.workspace.project import MODEL_FILE, RAW, STATE, Project

# What the pipeline deletes or replaces when it runs.
PIPELINE_FILES = (
    PARAMS,
    LOCK,
    "dvc.lock",
    "metrics.json",
    MODEL_FILE,
    "plots/cost.json",
    "plots/images",
    "data/stages",
    f"{RAW}.dvc",
)
PROJECT_FILES = ("dvc.yaml", "conf", ".dvc", ".dvcignore", ".git", ".gitignore", ".gitattributes", STATE)


def has_pipeline(root: Path) -> bool:
    """Whether the folder's dvc.yaml is gradsweep's."""
    return (root / "dvc.yaml").is_file() and b"gradsweep stage" in (root / "dvc.yaml").read_bytes()


def check_output(output: Path, project: Project, store_files: Iterable[Path], inputs: Iterable[str | Path]) -> None:
    """Refuse an --output that is, or is inside, something that must be kept."""
    tables = [project.root / path for path in (*inputs, *memory.tables(project))]
    kept = {
        "the input": [*tables, *([project.root / RAW] if output.exists() else [])],
        "the MLflow store": [*store_files, project.root / "mlflow.db", project.root / "mlruns"],
        "a file of the project": [project.root / name for name in (*PIPELINE_FILES, *PROJECT_FILES)],
    }
    for owner, paths in kept.items():
        if any(_is_within(output, path) for path in paths):
            raise InputError(f"--output {output} would overwrite {owner}. Choose another file.")
    if output.is_dir():
        raise InputError(f"--output {output} is a folder. Name a file.")


def _is_within(output: Path, kept: Path) -> bool:
    """Through links, and in any letter case where the file system ignores it."""
    output = output.resolve()
    if not kept.exists():
        return output.is_relative_to(kept.resolve())
    return any(place.exists() and place.samefile(kept) for place in (output, *output.parents))
