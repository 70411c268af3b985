"""Whole processes, start-up and tracking included, each in a new folder."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from measure import ROOT, SHARED, show, table

YARDSTICK = [sys.executable, str(SHARED / "yardsticks/hydra_sweep.py"), "target=y", "style=careful"]
PLAIN = ["train.optimizer=gd", "train.iterations=1000", "train.tolerance=0", "train.init=normal", "train.l2=0"]
RATES = ",".join(f"{rate / 100}" for rate in range(1, 11))
ENVIRONMENT = {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "PYTHONDONTWRITEBYTECODE": "",
}


def timed(command: list[str], folder: Path | None = None, status: int = 0, **environment: str) -> tuple[float, float]:
    """Seconds, and the process's peak memory in MB."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as log:
        start, peak = time.perf_counter(), 0
        env = os.environ | ENVIRONMENT | environment
        process = psutil.Popen(command, cwd=folder or scratch, env=env, stdout=subprocess.DEVNULL, stderr=log)
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.002 if time.perf_counter() - start < 2 else 0.02)
        seconds = time.perf_counter() - start
        log.seek(0)
        assert process.returncode == status, log.read().decode()[-2000:]
    return seconds, peak / 1e6


def printed(command: list[str], folder: str) -> str:
    return subprocess.check_output(
        command, cwd=folder, env=os.environ | ENVIRONMENT, stderr=subprocess.DEVNULL, text=True
    )


def fastest(command: list[str], folder: Path | None = None, status: int = 0) -> tuple[float, float]:
    return min(timed(command, folder, status) for _ in range(3))


def write_table(folder: str, shape: tuple[int, int], loss: str) -> Path:
    x, y = table(shape, loss)
    path = Path(folder, f"{loss}_{shape[0]}.csv")
    pd.DataFrame(x).add_prefix("x").assign(y=y).round(5).to_csv(path, index=False)
    return path


def our_sweep(path: Path, runs: int) -> list[str]:
    swept = [f"train.learning_rate={RATES}", f"train.seed=range({runs // 10})"]
    return ["gradsweep", "run", "-m", f"data.path={path}", *PLAIN, *swept]


def their_sweep(path: Path, runs: int, loss: str) -> list[str]:
    return [*YARDSTICK, f"path={path}", f"model={loss}", f"lr={RATES}", f"seed=range({runs // 10})", "-m"]


def row(name: str, ours: tuple[float, float], peer: str, theirs: tuple[float, float]) -> list:
    return [name, ours[0], peer, theirs[0], f"{theirs[0] / ours[0]:.3g}x", f"{ours[1]:,.0f} / {theirs[1]:,.0f}"]


HEADER = ["work", "seconds", "peer", "its seconds", "ratio", "peak MB, in that order"]


def sweeps() -> None:
    def rows(folder: str):
        tiny = write_table(folder, (36, 4), "linear")
        for shape, loss, runs in (
            ((36, 4), "linear", 1000),
            ((50_000, 24), "linear", 1000),
            ((50_000, 24), "logistic", 200),
        ):
            path, size = write_table(folder, shape, loss), f"{loss}, {shape[0]:,} x {shape[1]}"
            ours = fastest(["gradsweep", "run", f"data.path={path}", *PLAIN, "train.learning_rate=0.1"])
            yield row(f"1 run, {size}", ours, "yardstick", fastest([*YARDSTICK, f"path={path}", f"model={loss}"]))
            yield row(
                f"{runs:,} runs, {size}",
                timed(our_sweep(path, runs)),
                "yardstick",
                timed(their_sweep(path, runs, loss)),
            )
        yield row(
            "10,000 runs, linear, 36 x 4", timed(our_sweep(tiny, 10_000)), "our 1,000", timed(our_sweep(tiny, 1000))
        )

    if not SHARED.is_dir():
        print("Not measured: the yardstick is in ../shared, which is absent.")
        return
    with tempfile.TemporaryDirectory() as folder:
        show(HEADER, rows(folder))


def _repro(is_ours: bool) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "project")
        timed(["gradsweep", "init", str(folder)])
        if not is_ours:
            shutil.copy(Path(__file__).with_name("plain_stages.py"), folder)
            names = ["load", "encode", "split", "scale", "train", "evaluate"]
            inputs = ["data/raw", *(f"{name}.out" for name in names)]
            stages = (
                f"  {name}: {{cmd: python plain_stages.py {name}, deps: [{source}], outs: [{name}.out]}}\n"
                for name, source in zip(names, inputs, strict=False)
            )
            (folder / "dvc.yaml").write_text("stages:\n" + "".join(stages), encoding="utf-8")
        return timed(["dvc", "repro"], folder)


PEER_PREDICT = """
import sys, joblib, pandas as pd
rows = pd.read_csv(sys.argv[1])
model = joblib.load("model.joblib")
chances = model.predict_proba(rows.drop(columns="y"))
added = pd.DataFrame(chances).add_prefix("probability_").assign(prediction=chances.argmax(axis=1))
(pd.concat([rows, added], axis=1) if sys.argv[2] == "all" else added).to_csv(sys.stdout, index=False)
"""


def commands() -> None:
    import joblib
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    def rows(folder: Path):
        yield row(
            "dvc repro, from nothing",
            min(_repro(True) for _ in range(2)),
            "six plain scripts",
            min(_repro(False) for _ in range(2)),
        )
        mlflow = "import mlflow", fastest([sys.executable, "-c", "import mlflow"])
        timed(our_sweep(ROOT / "data/raw/salaries.csv", 1000), folder)
        yield row("gradsweep --help", fastest(["gradsweep", "--help"]), *mlflow)
        yield row("a bad key", fastest(["gradsweep", "run", "train.rate=1"], status=2), *mlflow)
        yield row("gradsweep runs, of 1,000", fastest(["gradsweep", "runs"], folder), *mlflow)
        yield ["gradsweep report, of 1,000 runs", *_report(folder)]
        first = ["gradsweep", "run", "data=breast_cancer"]
        uncompiled = {
            "NUMBA_CACHE_DIR": str(folder / "numba"),
            "MPLCONFIGDIR": str(folder / "matplotlib"),
            "XDG_CACHE_HOME": str(folder / "cache"),
        }
        yield row(
            "the first run, which compiles and builds a blank store",
            timed(first, **uncompiled),
            "the second",
            timed(first, **uncompiled),
        )

        path = write_table(str(folder), (1_000_000, 20), "logistic")
        seconds, peak = timed(["gradsweep", "run", f"data.path={path}"], folder)
        yield ["gradsweep run, 1,000,000 x 20", seconds, "", "", "", f"{peak:,.0f}"]
        yield ["gradsweep report, of that run", *_report(folder)]
        some = pd.read_csv(path, nrows=10_000)
        model = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), LogisticRegression())
        joblib.dump(model.fit(some.drop(columns="y"), np.asarray(some["y"])), folder / "model.joblib")
        for kept, options in (("all", []), ("no", ["--keep"])):
            theirs = timed([sys.executable, "-c", PEER_PREDICT, str(path), kept], folder)
            ours = fastest(["gradsweep", "predict", str(path), *options], folder)
            yield row(f"predict those rows, keeping {kept} columns", ours, "pandas and scikit-learn", theirs)

    with tempfile.TemporaryDirectory() as folder:
        show(HEADER, rows(Path(folder)))


def _report(folder: Path) -> list:
    seconds, peak = timed(["gradsweep", "report"], folder)
    return [seconds, f"(the page is {(folder / 'report.html').stat().st_size / 1e6:.1f} MB)", "", "", f"{peak:,.0f}"]
