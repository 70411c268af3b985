"""`gradsweep predict`: the input's rows as CSV or Parquet, each with its prediction."""

import argparse
import contextlib
import functools
import itertools
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pyarrow as pa

from gradsweep.cli import overrides
from gradsweep.cli.csv_output import write_block
from gradsweep.cli.subject import meant_run, restored
from gradsweep.cli.terminal import say
from gradsweep.errors import InputError
from gradsweep.files import replacing
from gradsweep.portable.model import Model
from gradsweep.portable.preparation import Preparation, find
from gradsweep.report.text import count, number, table
from gradsweep.scoring.predictor import Predictor
from gradsweep.settings import DEFAULTS, update
from gradsweep.tables.names import resolve
from gradsweep.tables.reader import Reader
from gradsweep.tracking import open_store
from gradsweep.tracking.client import Store
from gradsweep.workspace import memory
from gradsweep.workspace.ownership import check_output
from gradsweep.workspace.project import MODEL_FILE, Project

MATRIX_CELLS = 2**23  # of features or contributions held at once


def main(options: argparse.Namespace) -> None:
    if bool(options.file) == bool(options.row):
        raise InputError("Give a FILE, or one row with --row COLUMN=VALUE ...")
    if options.file and not Path(options.file).exists():
        raise InputError(f"There is no file {options.file}.")
    data, project = update(DEFAULTS, overrides.values(options.set)).data, Project.find()
    store = open_store(project.root)
    model, source = _model(project, store, options.run)
    if options.output:
        inputs = [source, str(Path(options.file).absolute())] if options.file else [source]
        check_output(Path(options.output), project, store.files(), inputs)
    reader = Reader(Path(options.file or ""), data, model.preparation.header, model.preparation.form)
    blocks = iter([_row(options.row, model.preparation)]) if options.row else _named(reader, model.preparation)
    first = next(blocks, None)
    if first is None:
        raise InputError(f"{options.file} has no rows.")
    predictor = Predictor(model, first, reader.form, data)
    kept = list(first) if options.keep is None else _kept(options.keep, list(first))
    held = model.preparation.size if model.preparation.products else len(model.preparation.columns)
    size, rows = max(1, MATRIX_CELLS // max(held, len(model.weights))), 0

    with _destination(options.output) as write, ThreadPoolExecutor(1) as writer:  # one block is written, the next read
        writing = None
        for block in itertools.chain([first], blocks):
            for start in range(0, max(1, len(block)), size):
                raw = block.iloc[start : start + size]
                added = predictor(raw, max(0, options.explain)).rename(columns={"prediction": options.name})
                if options.no_probabilities:
                    added = added.drop(columns=[f"probability_{c}" for c in model.preparation.target.classes])
                frame = pd.concat([raw[kept].rename(columns={name: f"{name}_input" for name in added}), added], axis=1)
                if writing:
                    writing.result()
                writing, rows = writer.submit(write, frame, writing is None), rows + len(raw)
        if writing:
            writing.result()
    sys.stdout.flush()
    _sum_up(predictor, rows, options.output)


@contextlib.contextmanager
def _destination(output: str | None) -> Iterator[Callable[[pd.DataFrame, bool], None]]:
    """A function that takes a block of rows, and whether it is the first."""
    with replacing(Path(output)) if output else contextlib.nullcontext(sys.stdout.buffer) as file:
        if not (output or "").lower().endswith(".parquet"):
            yield functools.partial(write_block, file)
            return
        from pyarrow.parquet import ParquetWriter

        with contextlib.ExitStack() as closing:
            writers: list[ParquetWriter] = []

            def write(frame: pd.DataFrame, is_first: bool) -> None:
                rows = pa.Table.from_pandas(frame, preserve_index=False)
                if is_first:
                    writers.append(closing.enter_context(ParquetWriter(file, rows.schema)))
                writers[0].write_table(rows.cast(writers[0].schema))

            yield write


def _model(project: Project, store: Store, wanted: str | None) -> tuple[Model, str]:
    """The model, and the path of what it came from. A folder that has trained nothing may have pulled one."""
    pulled = project.root / MODEL_FILE
    if wanted is None and memory.recall(project, "kind") is None and pulled.exists():
        say(f"Using {MODEL_FILE}, the pipeline's model.")
    elif wanted is not None and wanted.endswith(".json") and Path(wanted).is_file():
        pulled = Path(wanted).absolute()
    else:
        stored, model = restored(project, store, meant_run(project, store, wanted))
        return model, stored.settings.data.path
    try:
        return Model.from_json(pulled.read_text(encoding="utf-8")), str(pulled)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{wanted or MODEL_FILE} can't be read ({error}). Run `dvc pull` or `dvc repro`.") from None


def _row(pairs: list[str], preparation: Preparation) -> pd.DataFrame:
    cells = {}
    for pair in pairs:
        # A name or a value may hold "=" too, so the cut is where a known name ends.
        cuts = [(pair[:i], pair[i + 1 :]) for i, mark in enumerate(pair) if mark == "="]
        if not cuts:
            raise InputError(f"--row takes COLUMN=VALUE, not {pair!r}.")
        name, value = next((cut for cut in cuts if find(cut[0], preparation.header)), cuts[0])
        cells[resolve(name, preparation.header, "--row")] = [value]
    return pd.DataFrame(cells, index=[1], dtype="str")


def _named(reader: Reader, preparation: Preparation) -> Iterator[pd.DataFrame]:
    for block in reader:
        try:
            named = block if reader.form.has_header else preparation.named(block)
        except ValueError as error:
            raise InputError(f"{reader.path.name}: {error}") from None
        yield named


def _kept(wanted: list[str], names: list[str]) -> list[str]:
    listed = [part for each in wanted for part in ([each] if find(each, names) else each.split(","))]
    return [resolve(name, names, "--keep") for name in listed]


def _sum_up(predictor: Predictor, rows: int, output: str | None) -> None:
    say(f"Predicted {count(rows, 'row')}{f' into {output}' if output else ''}.")
    for noun, tally, treatment in (
        ("gap", predictor.gaps, "treated as in training"),
        ("unseen level", predictor.unseen, "taken as rare or as the average"),
        ("value", predictor.far, "far outside the training rows' range"),
    ):
        if tally:
            where = ", ".join(f"{name} {n:,}" for name, n in tally.most_common(8)) + (" …" if len(tally) > 8 else "")
            say(f"{count(tally.total(), noun)}, {treatment}: {where}.")
    scored, metrics = predictor.metrics()
    if scored:
        say(f"On the {count(scored, 'row')} with a known {predictor.model.preparation.target.column.name}:")
        say(table([[name, number(value)] for name, value in metrics.items()]))
