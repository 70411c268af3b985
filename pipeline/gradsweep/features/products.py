"""The products that `encode.degree` adds."""

import itertools

from gradsweep.core.design.base import MAX_SQUARE
from gradsweep.features.limits import check_products
from gradsweep.portable.column import Column, Kind


def products(columns: list[Column], degree: int) -> list[list[int]]:
    """Every product of up to `degree` features, but for dates, and with a category at most once."""
    if degree == 1:
        return []
    check_products(sum(column.size for column in columns))
    owners = [column for column in columns for _ in range(column.size)]
    usable = [i for i, owner in enumerate(owners) if owner.kind != Kind.DATE]
    found: list[list[int]] = []
    last = [[i] for i in usable]
    for _ in range(degree - 1):
        longer = (
            [*factors, i]
            for factors in last
            for i in usable
            if i >= factors[-1] and not (owners[i].kind == Kind.CATEGORY and owners[i] is owners[factors[-1]])
        )
        last = list(itertools.islice(longer, MAX_SQUARE + 1))
        found += last
        check_products(len(owners) + len(found))
    return found
