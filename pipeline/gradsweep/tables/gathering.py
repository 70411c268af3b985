"""A text table's blocks as one frame, with its plain numbers held as numbers, in half the memory of their text."""

import array
import itertools
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

WHOLE = r"^(-?[1-9]\d{0,14}|0)?$"  # with nothing that its value would lose, such as padding
PROVES_A_POINT = r"^-?(0\.\d*[1-9]|\d+\.(\d?[1-9]$|\d{3,}[1-9]))"  # unlike 1.250, which may be a thousand and more


def gathered(reader: Iterable[pd.DataFrame], needs_text: Callable[[str], bool]) -> pd.DataFrame:
    """The table is read again if a column's first block is plain and a later one is not."""
    spoilt: set[str] = set()
    while True:
        blocks = iter(reader)
        head = list(itertools.islice(blocks, 2))
        if len(head) < 2:
            return head[0] if head else pd.DataFrame()
        is_whole = {
            name: kind
            for name in head[0]
            if not (needs_text(name) or name in spoilt) and (kind := _is_whole(head[0][name])) is not None
        }
        numbers, others = {name: array.array("d") for name in is_whole}, []
        for block in itertools.chain(head, blocks):
            for name in numbers.keys() - spoilt:
                if (values := _plain(block[name], is_whole[name])) is None:
                    spoilt.add(name)
                else:
                    numbers[name].frombytes(values.tobytes())
            others.append(block.drop(columns=list(numbers)))
        if not numbers.keys() & spoilt:
            rest = pd.concat(others)
            columns = {name: np.frombuffer(numbers[name]) if name in numbers else rest[name].array for name in head[0]}
            return pd.DataFrame(columns, rest.index, copy=False)


def _is_whole(cells: pd.Series) -> bool | None:
    """None unless they are text that is plain whole numbers, or plain numbers with a decimal point."""
    if cells.dtype != "str" or not (cells != "").any():
        return None
    if _plain(cells.iloc[:100], False) is None:  # Arrow reads on past a failure, and slowly
        return None
    if _plain(cells, True) is not None:
        return True
    has_point = pc.any(pc.match_substring_regex(pa.array(cells), PROVES_A_POINT)).as_py()
    return False if has_point and _plain(cells, False) is not None else None


def _plain(cells: pd.Series, is_whole: bool) -> np.ndarray | None:
    text = pa.array(cells)
    if is_whole and not pc.all(pc.match_substring_regex(text, WHOLE)).as_py():
        return None
    try:
        known = pc.if_else(pc.equal(text, ""), None, text) if pc.min(pc.binary_length(text)).as_py() == 0 else text
        values = known.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return None if (np.abs(values) > 1e100).any() else values
