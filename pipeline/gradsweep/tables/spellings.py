"""A category's spellings: which are one level, and what each level is called."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gradsweep.portable import cells

ANSWERS = ("y", "n", "m", "f", "t", "no", "ok")  # short, but typed in either case
WELL_FILLED = 0.1  # of a level's rows


class Levels(NamedTuple):
    keys: pd.Categorical  # of each row
    labels: dict[str, str]  # each key that occurs, in sorted order, with its commonest spelling
    verbatim: bool
    merges: list[list[str]]  # the spellings of each level that has several, commonest first


def levels(raw: pd.Series, missing: Sequence[str], verbatim: bool | None, is_target: bool) -> Levels:
    """Spellings that differ in letter case or the like are merged, unless `verbatim`. None leaves that to the cells."""
    codes, spellings = pd.factorize(raw, use_na_sentinel=False)
    of_spellings = cells.categories(pd.Series(spellings), missing, bool(verbatim))
    keys = of_spellings.take(codes)
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    found = zip(of_spellings.tolist(), spellings.tolist(), np.bincount(codes).tolist(), strict=True)
    for key, spelling, count in found:
        text = " ".join(str(spelling).split())
        counts[key][text] = counts[key].get(text, 0) + count
    merged = {key: each for key, each in counts.items() if key and len(each) > 1}
    if verbatim is None and any(_case_matters(key, each, is_target) for key, each in merged.items()):
        return levels(raw, missing, True, is_target)
    labels = {key: _label(key, max(counts[key], key=counts[key].__getitem__)) for key in sorted(counts)}
    merges = [sorted(each, key=each.__getitem__, reverse=True) for each in merged.values()]
    return Levels(keys, labels, bool(verbatim), merges)


def _case_matters(key: str, counts: dict[str, int], is_target: bool) -> bool:
    """Several spellings are common, and they look like codes: AA and Aa, mW and MW, or a and A."""
    enough = max(2, WELL_FILLED * sum(counts.values()))
    common = [each for each, count in counts.items() if count >= enough and each.casefold() == key]
    if len(common) < 2 or key in ANSWERS or len(key) > 8:
        return False
    is_doubled = key[::2] == key[1::2]
    is_oddly_cased = any(each not in (each.lower(), each.upper(), each.title()) for each in common)
    return is_doubled or (len(key) <= 4 and is_oddly_cased) or (len(key) <= 2 and not is_target)


def _label(key: str, spelling: str) -> str:
    return "(missing)" if not key else key if spelling == f"{key}.0" else spelling
