"""Stage 1: read the table's cells, without judging what they hold."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from gradsweep.errors import InputError
from gradsweep.portable.cells import fold
from gradsweep.portable.preparation import Form
from gradsweep.settings import Data
from gradsweep.tables import parquet
from gradsweep.tables.gathering import gathered
from gradsweep.tables.reader import Reader

SPELLING = ("categorical", "ordinal", "decimal")  # the keys of data that can make a number's spelling matter
BUNDLED = "sklearn:"
BUNDLED_TABLES = ("breast_cancer", "diabetes", "digits", "iris", "wine")


@dataclass(frozen=True)
class Table:
    cells: pd.DataFrame  # indexed by line number
    digest: str  # of the file's bytes
    form: Form
    notes: list[str]


def load(path: Path, data: Data, as_text: bool = True) -> Table:
    """Read the file at `path`, which is where `data.path` was found.

    Unless it is wanted `as_text`, a large file's plain numbers become numbers, where the `SPELLING` keys allow it.
    """
    if data.path.startswith(BUNDLED):
        return _bundled(data.path.removeprefix(BUNDLED))
    reader = Reader(path, data)
    cells = gathered(reader, lambda name: as_text or reader.form.kind != "text" or _needs_text(name, data))
    if not len(cells):
        raise InputError(f"{path.name} has no rows.")
    unnamed = cells.filter(regex=r"^(unnamed|column)_\d+$").select_dtypes(exclude="number")
    empty = [name for name in unnamed if (cells[name].str.strip() == "").all()]
    return Table(cells.drop(columns=empty), digest(path), reader.form, reader.notes)


def digest(path: Path, hash_each: Callable[[list[Path]], Iterable[bytes]] | None = None) -> str:
    """Of a file, or of a folder's Parquet files and their partitions. A cluster can hash the files side by side."""
    files = parquet.files(path)
    partitions = [part for file in files for part in file.parent.parts[len(path.parts) :] if "=" in part]
    each = hash_each(files) if hash_each else map(file_digest, files)
    return hashlib.sha256(b"".join(each) + "/".join(partitions).encode()).hexdigest()[:32]


def file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def from_frame(frame: pd.DataFrame) -> Table:
    """A table that is already in memory."""
    cells = frame.set_axis(map(str, frame.columns), axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1))
    content = pd.util.hash_pandas_object(cells).to_numpy().tobytes() + repr(list(cells)).encode()
    return Table(cells, hashlib.sha256(content).hexdigest()[:32], Form(), [])


def _needs_text(name: str, data: Data) -> bool:
    listed = [str(each) for each in (*data.categorical, *dict(data.ordinal))]
    return data.decimal == "comma" or any(each.lstrip("-").isdecimal() or fold(each) == fold(name) for each in listed)


def _bundled(name: str) -> Table:
    if name not in BUNDLED_TABLES:
        raise InputError(f"data.path: scikit-learn's tables are {', '.join(BUNDLED_TABLES)}, not {name!r}.")
    import sklearn.datasets

    bunch = getattr(sklearn.datasets, f"load_{name}")(as_frame=True)
    target = bunch.target_names[bunch.target].astype(str) if "target_names" in bunch else bunch.target
    return from_frame(bunch.data.assign(target=target))
