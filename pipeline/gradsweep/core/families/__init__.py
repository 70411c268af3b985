"""The losses, by the name that the setting `model` takes. One is imported only when it is used."""

import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gradsweep.core.families.base import Family

FAMILIES = {
    "linear": f"{__name__}.linear:Linear",
    "logistic": f"{__name__}.logistic:Logistic",
    "poisson": f"{__name__}.poisson:Poisson",
    "gamma": f"{__name__}.gamma:Gamma",
    "tweedie": f"{__name__}.tweedie:Tweedie",
    "huber": f"{__name__}.huber:Huber",
    "quantile": f"{__name__}.quantile:Quantile",
}


def family_named(name: str) -> "type[Family]":
    return pkgutil.resolve_name(FAMILIES[name])
