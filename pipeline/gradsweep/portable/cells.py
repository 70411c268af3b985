"""Cells as people type them, read as numbers or category keys."""

import re
import unicodedata
from collections.abc import Sequence
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Gaps in any column. The empty key stands for all of them.
GAPS = ("", "?", "nan", "null", "n/a", "#n/a", "<na>", "nat", "\\n")
NAMES = ("Nat", "nat", "NAT", "Nan", "Null")  # in a category these are words, unlike NaT and NaN
# Gaps among numbers and dates, which elsewhere can be real categories.
GAP_WORDS = ("na", "none", "-", "--", "–", "—", ".")

_PLAIN = r"^[+-]?(\d+|\d{{1,3}}({group}\d{{3}})+|\d{{1,2}}({group}\d{{2}})+{group}\d{{3}})?({mark}\d*)?([eE][+-]?\d+)?$"
NUMBER = {
    "point": _PLAIN.format(group="[, ']", mark=r"\."),
    "comma": _PLAIN.format(group="[. ']", mark=","),
}
OTHER_MARK = {"point": "comma", "comma": "point"}
_TRUTH = dict.fromkeys(["true", "t", "yes", "y"], 1.0) | dict.fromkeys(["false", "f", "no", "n"], 0.0)
_WHOLE = re.compile(r"\+?(-?)0*(\d+)([.,]0{0,2})?", re.ASCII)
_DECIMAL = re.compile(r"[+-]?\d*[.,]?\d{1,15}(e[+-]?\d+)?", re.ASCII)
_ORNAMENTS = (
    (r"[\x{a0}\x{202f}\x{2009}]", " "),
    ("’", "'"),
    ("−", "-"),
    (r"^'|^=?\x22|\x22$", ""),  # how spreadsheets keep a number as text
    (
        r"^([+(-]?) ?(?:[a-z]{0,2}\$|[€£¥￥₹₩]|usd|eur|gbp|chf) ?| ?(?:[$€£¥₹元%]|usd|eur|gbp|chf)(\)?)$",
        r"\1\2",
    ),
    (r"^\((.+)\)$|^(.*\d)-$", r"-\1\2"),
)


class UnreadableCell(ValueError):
    """A cell that is not what its column holds. `row` is its label in the frame's index."""

    def __init__(self, column: str, row: object, cell: str, expected: str) -> None:
        super().__init__(f"Column {column!r} holds {cell!r} in row {row}, which is not {expected}.")
        self.column, self.row, self.cell, self.expected = column, row, cell, expected


def fold(name: object) -> str:
    """Text without its letter case and stray spaces."""
    text = str(name)
    plain = text if text.isascii() else unicodedata.normalize("NFKC", text).replace("\ufeff", "")
    return " ".join(plain.split()).casefold()


def key(cell: object, verbatim: bool = False) -> str:
    """What a category's spellings share: 'Yes', ' yes' and 'yes.' are one, and so are 2 and '2.0'."""
    word = fold(cell)
    if word in GAPS and str(cell).strip() not in NAMES:
        return ""
    if verbatim:
        return " ".join(str(cell).split())
    if whole := _WHOLE.fullmatch(word):
        return whole[1] + whole[2]
    return word.rstrip(".") or word


def meaning(spelling: str) -> str | float:
    """What is left of a level once another program has typed it: '401.90' comes as 401.9, and True as 1."""
    word = key(spelling)
    if _DECIMAL.fullmatch(word):
        return float(word.replace(",", "."))
    return _TRUTH.get(word, word)


def distinct(cells: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each cell's place among the spellings that occur, or −1 for a gap; and those spellings."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        codes, known = cells.array.codes, cells.array.categories
        if len(known) <= len(codes) and np.bincount(codes + np.int64(1), minlength=len(known) + 1)[1:].all():
            return codes, known
    return pd.factorize(cells.astype("str") if cells.dtype == object else cells)  # or True would equal 1


def categories(cells: pd.Series, missing: Sequence[str] = (), verbatim: bool = False) -> pd.Categorical:
    """The cells' keys, in sorted order. A gap has the empty key."""
    codes, spellings = distinct(cells)
    gaps = {key(word, verbatim) for word in missing}
    keys = ["" if (found := key(each, verbatim)) in gaps else found for each in spellings.tolist()]
    positions, levels = pd.factorize(pd.Index([*keys, ""], dtype="str"), sort=True)
    return pd.Categorical.from_codes(positions.astype(np.int32).take(codes), levels, validate=False)


def matches(text: pd.Series, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(pa.array(text, pa.large_string()), pattern).to_numpy(zero_copy_only=False)


def words(cells: pd.Series) -> pa.Array:
    """The cells as trimmed text."""
    text = pa.array(cells.astype("str"), pa.large_string(), from_pandas=True)
    return pc.utf8_trim_whitespace(text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text)


def is_gap(text: pa.Array, missing: Sequence[str]) -> pa.Array:
    """Among numbers or dates."""
    gaps = pa.array([*GAPS, *GAP_WORDS, *map(fold, missing), None], text.type)
    return pc.is_in(pc.utf8_lower(text), gaps)


def bare(text: pa.Array) -> pa.Array:
    """Without currency and percent signs, and with a plain minus."""
    is_wide = pc.match_substring_regex(text, "^[ -~！-～]*$")  # full-width digits, but not the ² of 5²
    text = pc.utf8_lower(pc.if_else(is_wide, pc.utf8_normalize(text, "NFKC"), text))
    for pattern, replacement in _ORNAMENTS:
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def is_number(text: pa.Array, decimal: str) -> pa.Array:
    """For bare text. A group of thousands never follows a leading zero."""
    starts = pc.match_substring_regex(text, r"^[+-]?[.,]?\d")
    grouped_zero = pc.match_substring_regex(text, r"^[+-]?0\d*[ '%s]" % ("," if decimal == "point" else "."))
    return pc.and_not(pc.and_(starts, pc.match_substring_regex(text, NUMBER[decimal])), grouped_zero)


def numbers(cells: pd.Series, decimal: str, missing: Sequence[str] = ()) -> tuple[np.ndarray, np.ndarray]:
    """The values, with NaN for gaps, and which cells are neither numbers nor gaps."""
    unreadable = np.zeros(len(cells), bool)
    if pd.api.types.is_numeric_dtype(cells):
        values = cells.to_numpy(float, na_value=np.nan)
    elif cells.dtype == object and (is_typed := cells.map(lambda cell: isinstance(cell, Real)).to_numpy(bool)).any():
        values, unreadable = numbers(cells.mask(is_typed).astype("str"), decimal, missing)  # only text has a mark
        values = np.where(is_typed, cells.where(is_typed).to_numpy(float, na_value=np.nan), values)
    elif (plain := _plain_numbers(cells, missing) if decimal == "point" else None) is not None:
        values = plain
    else:
        encoded = words(cells).fill_null("").dictionary_encode()
        spelt, text = encoded.dictionary, bare(encoded.dictionary)
        text = pc.replace_substring_regex(pc.replace_substring_regex(text, "^true$", "1"), "^false$", "0")
        gap = is_gap(spelt, missing)
        valid = pc.and_not(is_number(text, decimal), gap)
        digits = pc.replace_substring_regex(text, r"^\+|[ '%s]" % ("," if decimal == "point" else "."), "")
        each = pc.if_else(valid, pc.replace_substring(digits, ",", "."), None).cast(pa.float64())
        each = pc.divide(each, pc.if_else(pc.match_substring(spelt, "%"), 100.0, 1.0))
        values = each.take(encoded.indices).to_numpy(zero_copy_only=False)
        unreadable = ~pc.or_(valid, gap).take(encoded.indices).to_numpy(zero_copy_only=False)
    if missing:
        sentinels = pd.to_numeric(pd.Series(missing), errors="coerce").dropna()
        values = np.where(np.isin(values, sentinels), np.nan, values)
    return values, unreadable | (np.abs(values) > 1e100)  # its square would overflow


def _plain_numbers(cells: pd.Series, missing: Sequence[str]) -> np.ndarray | None:
    """The quick way, if the cells need no cleaning."""
    text = words(cells)
    for has_gaps in (False, True):
        try:
            known = pc.if_else(is_gap(text, missing), None, text) if has_gaps else text
            known[:100].cast(pa.float64())  # Arrow reads on past a failure, and slowly
            return known.cast(pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            continue
    return None
