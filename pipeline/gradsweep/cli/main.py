"""The `gradsweep` command. Each subcommand's module is imported only when it runs."""

import argparse
import gc
import importlib
import io
import sys

from gradsweep import __version__
from gradsweep.cli.address_space import fit_within_limit
from gradsweep.cli.faults import reported

STAGES = ("configure", "load", "encode", "split", "scale", "train", "evaluate")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser("gradsweep", description="Regression by gradient descent, tracked in MLflow.")
    top.add_argument("--version", action="version", version=__version__)
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, takes_run: bool = False) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        if takes_run:
            added.add_argument("--run", help="a run's ID or its start, or NAME@ALIAS (default: the last one here)")
        return added

    command("run", "train a run, or with -m a sweep: gradsweep run [-m] [key=value ...]")

    runs = command("runs", "print a sweep's leaderboard")
    which = runs.add_mutually_exclusive_group()
    which.add_argument("--sweep", help="a sweep's name or a part of it (default: the last one here)")
    which.add_argument("--all", action="store_true", help="every run in the store")
    which.add_argument("--list", action="store_true", help="list the sweeps")
    runs.add_argument("--sort", metavar="METRIC", help="such as rmse, test_r2 or steps")
    runs.add_argument("--top", type=int, metavar="N", help="rows of each group (default: 20, or all as data)")
    runs.add_argument("--format", choices=("table", "csv", "json"), default="table")

    command("promote", "write a run's settings into conf/, so that dvc repro reproduces it", True)

    retrain = command("retrain", "train a run's settings again, with overrides", True)
    retrain.add_argument("overrides", nargs="*", metavar="key=value")
    retrain.add_argument("--all-rows", action="store_true", help="hold out no validation or test rows")

    predict = command("predict", "write CSV with a prediction for each row", True)
    predict.add_argument("file", nargs="?", help="a table with the model's columns")
    predict.add_argument(
        "--row", nargs="+", action="extend", metavar="COLUMN=VALUE", help="one row, in place of a file"
    )
    predict.add_argument("--keep", nargs="*", metavar="COLUMN", help="the input's columns to return (default: all)")
    predict.add_argument("--name", default="prediction", help="the prediction's column")
    predict.add_argument("--no-probabilities", action="store_true")
    predict.add_argument(
        "--explain",
        type=int,
        nargs="?",
        const=3,
        default=0,
        metavar="N",
        help="add the largest contributions",
    )
    predict.add_argument("--set", action="append", default=[], metavar="data.KEY=VALUE", help="how to read the file")
    predict.add_argument("--output", "-o", metavar="FILE", help="CSV, or Parquet if its name ends in .parquet")

    register = command("register", "put a run's model in MLflow's registry", True)
    register.add_argument("name")
    register.add_argument("--alias")

    report = command("report", "write an interactive HTML page of a run or a sweep", True)
    report.add_argument("--sweep", help="a sweep's name or a part of it")
    report.add_argument("--output", "-o", default="report.html", metavar="FILE")
    for axis, default in (("x", "the largest weight"), ("y", "the intercept, or the next weight")):
        report.add_argument(f"--{axis}", metavar="FEATURE", help=f"the grid's {axis} parameter (default: {default})")
        report.add_argument(
            f"--{axis}-range",
            nargs=3,
            type=float,
            metavar=("FROM", "TO", "STEP"),
            help="in the model's scaled units",
        )

    init = command("init", "make a project folder, ready for dvc repro")
    init.add_argument("folder", metavar="DIR")
    init.add_argument("--data", metavar="FILE")
    init.add_argument("--target", metavar="COLUMN")

    command("stage", "run one stage of dvc.yaml").add_argument("name", choices=STAGES)
    return top


def dispatch(arguments: list[str]) -> None:
    with reported():
        if arguments[:1] == ["run"]:  # Hydra reads these
            options = argparse.Namespace(command="run", arguments=arguments[1:])
        else:
            options = parser().parse_args(arguments)
        fit_within_limit()
        importlib.import_module(f"gradsweep.cli.{options.command}").main(options)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    gc.set_threshold(200_000, 50, 50)  # imports make millions of objects, and none of them garbage
    dispatch(sys.argv[1:])
    gc.freeze()  # nor is there any point in collecting at exit
