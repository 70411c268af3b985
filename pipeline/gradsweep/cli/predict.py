"""`gradsweep predict`: the input's rows as CSV, each with its prediction."""

import argparse
import contextlib
import itertools
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd

from gradsweep.cli import overrides
from gradsweep.cli.csv_output import write_block
from gradsweep.cli.lookup import find_run
from gradsweep.cli.terminal import say
from gradsweep.errors import InputError
from gradsweep.portable.model import Model
from gradsweep.portable.preparation import Preparation, find
from gradsweep.project import MODEL_FILE, Project, replacing
from gradsweep.report.text import count, number, table
from gradsweep.settings import DEFAULTS, update
from gradsweep.stages.column_types import resolve
from gradsweep.stages.predict import Predictor
from gradsweep.stages.reading.files import Reader
from gradsweep.tracking import open_store
from gradsweep.tracking.entries import restore, restore_model

MATRIX_CELLS = 2**23  # of features held at once


def main(options: argparse.Namespace) -> None:
    if bool(options.file) == bool(options.row):
        raise InputError("Give a FILE, or one row with --row COLUMN=VALUE ...")
    if options.file and not Path(options.file).exists():
        raise InputError(f"There is no file {options.file}.")
    if (
        options.file
        and options.output
        and Path(options.output).exists()
        and Path(options.output).samefile(options.file)
    ):
        raise InputError("--output would overwrite the input. Choose another file.")
    data = update(DEFAULTS, overrides.values(options.set)).data
    model = _model(options.run)
    reader = Reader(Path(options.file or ""), data, model.preparation.header)
    blocks = iter([_row(options.row, model.preparation)]) if options.row else _named(reader, model.preparation)
    first = next(blocks, None)
    if first is None:
        raise InputError(f"{options.file} has no rows.")
    predictor = Predictor(model, first, reader.separator, data)
    kept = list(first) if options.keep is None else _kept(options.keep, list(first))
    size, rows = max(1, MATRIX_CELLS // model.weights.shape[1]), 0

    destination = replacing(Path(options.output)) if options.output else contextlib.nullcontext(sys.stdout.buffer)
    with destination as output, ThreadPoolExecutor(1) as writer:  # a block is written while the next is read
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
                writing, rows = writer.submit(write_block, output, frame, writing is None), rows + len(raw)
        if writing:
            writing.result()
    sys.stdout.flush()
    _sum_up(predictor, rows, options.output)


def _model(wanted: str | None) -> Model:
    project = Project.find()
    pulled = project.root / MODEL_FILE
    store = open_store(project.root)
    if (
        wanted is None
        and pulled.exists()
        and ((last := project.recall("run")) is None or (last and not store.get(last)))
    ):
        say(f"Using {MODEL_FILE}, the pipeline's model.")
        try:
            return Model.from_json(pulled.read_text(encoding="utf-8"))
        except (ValueError, KeyError) as error:
            raise InputError(f"{MODEL_FILE} can't be read ({error}). Run `dvc pull` or `dvc repro`.") from None
    run = find_run(project, store, wanted)
    return restore_model(store, run, restore(store, run))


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
            named = block if reader.has_header else preparation.named(block)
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
        ("unseen level", predictor.unseen, "given no weight"),
    ):
        if tally:
            where = ", ".join(f"{name} {n:,}" for name, n in tally.most_common(8)) + " …" * (len(tally) > 8)
            say(f"{count(tally.total(), noun)}, {treatment}: {where}.")
    scored, metrics = predictor.metrics()
    if scored:
        say(f"On the {count(scored, 'row')} with a known {predictor.target.name}:")
        say(table([[name, number(value)] for name, value in metrics.items()]))
