"""The products that `encode.degree` adds."""

import itertools

from gradsweep.features.limits import MAX_FEATURES, check_size
from gradsweep.portable.column import Column, Kind


def products(columns: list[Column], degree: int) -> list[list[int]]:
    """Every product of up to `degree` features, but for dates, and with a category at most once."""
    owners = [column for column in columns for _ in column.names()]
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
        last = list(itertools.islice(longer, MAX_FEATURES + 1))
        found += last
        check_size(len(owners) + len(found), 0)
    return found
