"""The column that a setting means."""

import difflib
from collections.abc import Iterable

from gradsweep.errors import InputError
from gradsweep.portable import cells
from gradsweep.portable.preparation import find
from gradsweep.settings import ColumnName, as_override


def resolve(wanted: ColumnName, names: Iterable[str], key: str) -> str:
    """By its name, in any letter case, or by its position."""
    names = list(names)
    if (name := find(str(wanted), names)) is not None:
        return name
    if isinstance(wanted, int) and -len(names) <= wanted < len(names):
        return names[wanted]
    folded = {cells.fold(name): name for name in names}
    if near := difflib.get_close_matches(cells.fold(wanted), folded, 1, 0.5):
        meant = repr(folded[near[0]]) if key.startswith("--") else as_override(key, folded[near[0]])
        raise InputError(f"{key}: there is no column {wanted!r}. Did you mean {meant}?")
    shown = ", ".join(map(repr, names[:20])) + (" …" if len(names) > 20 else "")
    raise InputError(f"{key}: there is no column {wanted!r}. The {len(names)} columns are {shown}.")
