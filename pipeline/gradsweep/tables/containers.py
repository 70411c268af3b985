"""What a file holds, once it is unpacked and decoded. Formats that can't be read are refused by name."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from pathlib import Path, PurePosixPath

import charset_normalizer

from gradsweep.errors import InputError

ZIP, OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
COMPRESSED = {rb"\x1f\x8b": gzip.decompress, rb"BZh\d1AY&SY": bz2.decompress, rb"\xfd7zXZ\0": lzma.decompress}
UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
LEGACY = ["cp1252", "cp950", "gb18030"]
OTHER_FORMATS = {
    "a Stata file": rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\x00",
    "an SPSS file": rb"\$FL[23]@",
    "a SAS file": rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*",
    "a Feather file": rb"ARROW1|FEA1",
    "an SQLite database": rb"SQLite format 3\0",
    "an ARFF file": rb"(\xef\xbb\xbf)?(\s*%[^\n]*\n)*\s*(?i:@relation)\s",
    "a LIBSVM file": rb"[+-]?[\d.,]+( +qid:\d+)?([ \t]+\d+:[+-]?[\d.]+([eE][+-]?\d+)?)+[ \t]*(\r?\n|$)",
}


def unpacked(path: Path) -> bytes:
    """The file's bytes, or those of the one file in it."""
    content = path.read_bytes()
    for magic, decompress in COMPRESSED.items():
        try:
            content = decompress(content) if re.match(magic, content) else content
        except (OSError, ValueError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"It is damaged or cut short: {error}") from None
    if content.startswith(ZIP) and zipfile.is_zipfile(io.BytesIO(content)):
        content = _only_member(zipfile.ZipFile(io.BytesIO(content))) or content
    for name, pattern in OTHER_FORMATS.items():
        if re.match(pattern, content[: 2**16]):
            raise InputError(f"It is {name}, which gradsweep doesn't read. Save the table as CSV or Parquet.")
    return content


def decoded(content: bytes, chosen: str, usual: str) -> tuple[str, str]:
    """The text and its encoding. Text that is not Unicode has the `usual` encoding, if there is one."""
    if chosen != "auto":
        return content.decode(chosen).removeprefix("\ufeff"), chosen
    legacy = [usual] if usual and not usual.lower().startswith("utf") else LEGACY
    match = charset_normalizer.from_bytes(content, cp_isolation=UNICODE + legacy, threshold=1.0).best()
    if match is None:
        raise InputError("It is not a text, Excel or Parquet table. If it is text, set data.encoding.")
    return str(match), match.encoding


def _only_member(archive: zipfile.ZipFile) -> bytes | None:
    """None for a workbook, which is a zip too."""
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        return None
    members = [each for each in archive.infolist() if not each.is_dir()]
    members = [each for each in members if not PurePosixPath(each.filename).name.startswith(".")]
    if len(members) != 1:
        names = ", ".join(repr(each.filename) for each in members[:5])
        raise InputError(f"It is a zip of {len(members)} files ({names}). Unpack it, and name the table.")
    if members[0].flag_bits & 1:
        raise InputError("It is a zip with a password. Unpack it, and name the table.")
    return archive.read(members[0])
