"""The solvers, by the name that the setting `train.optimizer` takes. One is imported only when it is used."""

import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gradsweep.core.solvers.base import Solver

SOLVERS = {
    "auto": f"{__name__}.auto:Auto",
    "nesterov": f"{__name__}.first_order:Nesterov",
    "gd": f"{__name__}.first_order:GradientDescent",
    "momentum": f"{__name__}.first_order:Momentum",
    "adam": f"{__name__}.first_order:Adam",
    "fastest": f"{__name__}.fastest:Fastest",
    "lbfgs": f"{__name__}.lbfgs:Lbfgs",
    "newton": f"{__name__}.newton:Newton",
    "exact": f"{__name__}.exact:Exact",
}


def solver_named(name: str) -> "Solver":
    return pkgutil.resolve_name(SOLVERS[name])()
