"""Tables of categories, as whole processes, against a plain pandas, scikit-learn and MLflow script."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from categories import generated
from commands import HEADER, printed, row, timed
from measure import SHARED, alone, show

SCRIPT = [sys.executable, str(Path(__file__).with_name("plain_script.py"))]
L2 = ",".join(f"{each:.4g}" for each in np.geomspace(1, 1e-5, 64))
REPEATS = 3


def _write(path: Path, model: str, *shape: object) -> None:
    (table, score), random = generated(*shape), np.random.default_rng(1)
    if model == "poisson":
        y = random.poisson(np.exp(score / 2))
    elif model == "logistic":
        y = 1 * (score + random.logistic(size=len(score)) > 0)
    else:
        y = (score + random.normal(size=len(score))).round(4)
    rows = pa.Table.from_pandas(table.assign(y=y), preserve_index=False)
    pyarrow.csv.write_csv(rows, path, pyarrow.csv.WriteOptions(quoting_style="none"))


def _compare(what: str, path: Path, settings: list[str], model: str) -> list:
    """Both run once for their test scores, and then take turns."""
    commands = ["gradsweep", "run", f"data.path={path}", *settings], [*SCRIPT, str(path), model]
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        printed(commands[0], ours)
        best = json.loads(printed(["gradsweep", "runs", "--format", "json"], ours))[0]
        scores = best.get("test_roc_auc") or best["test_r2"], float(printed(commands[1], theirs).split()[-1])
    first, second = map(min, zip(*([timed(each) for each in commands] for _ in range(REPEATS)), strict=True))
    return [*row(what, first, "the script", second), "{:.4f} / {:.4f}".format(*scores)]


def measure() -> None:
    def rows(folder: Path):
        path = folder / "table.csv"
        for model in ("linear", "logistic", "poisson"):
            _write(path, model, 300_000, 6, [3000, 900, 80, 20])
            yield _compare(f"300,000 rows, 4,000 levels, {model}", path, [f"model={model}"], model)
        if SHARED.is_dir():
            adult = pd.read_csv(SHARED / "data/real/adult.data", header=None, skipinitialspace=True)
            adult.add_prefix("column_").to_csv(path, index=False)
            yield _compare(
                "adult, 64 values of l2, 5 folds", path, ["-m", f"train.l2={L2}", "split.folds=5"], "logistic_cv"
            )
        alone(_write, path, "linear", 10_000_000, 16, [50, 20, 10, 5])
        seconds, peak = timed(["gradsweep", "run", f"data.path={path}"])
        what = f"10,000,000 rows, 16 numbers, 4 categories: {path.stat().st_size / 1e9:.1f} GB of CSV"
        yield [what, seconds, "", "", "", f"{peak:,.0f}", ""]

    with tempfile.TemporaryDirectory() as folder:
        show([*HEADER, "test R² or AUC, in that order"], rows(Path(folder)))
