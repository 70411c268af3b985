"""gradsweep beside its peers, on the same data, at the same precision and to the same cost.

    uv run --group peers python benchmarks/run.py [SECTION ...]

It prints Markdown tables. A ratio above 1 means that gradsweep is that many times faster.
"""

import argparse
import importlib
import sys
from pathlib import Path

# The core runs without being installed, and the servers are those that the tests start.
sys.path += [str(Path(__file__).resolve().parents[1] / folder) for folder in ("pipeline", "tests")]

from measure import hardware

SECTIONS = {
    "loop": "steps.against_a_loop",
    "batch": "steps.batches",
    "untuned": "steps.untuned",
    "linear": "steps.least_squares",
    "gpu": "gpu.measure",
    "path": "optima.paths",
    "fit": "optima.single_fits",
    "lasso": "families.lasso",
    "ridge": "families.ridge",
    "poisson": "families.one_poisson_fit",
    "quantiles": "families.quantiles",
    "categories": "categories.fits",
    "folds": "optima.cross_validation",
    "levels": "category_commands.measure",
    "commands": "commands.commands",
    "sweeps": "commands.sweeps",
    "server": "beyond.over_http",
    "ray": "beyond.on_ray",
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)} (default: all)")
    chosen = parser.parse_args().sections or list(SECTIONS)
    if unknown := set(chosen) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}")
    print(hardware())
    for name in chosen:
        module, function = SECTIONS[name].split(".")
        print(f"\n## {name}\n", flush=True)
        getattr(importlib.import_module(module), function)()
