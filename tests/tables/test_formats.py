"""Files that are not plain delimited text."""

import bz2
import gzip
import lzma
import shutil
import zipfile

import openpyxl
import pandas as pd
import pyarrow.dataset
import pytest
from pytest import approx

from gradsweep.errors import InputError
from gradsweep.settings import Data
from gradsweep.stages.load import digest, load
from support import ALL_ROWS, pipeline

TABLE = pd.DataFrame({"x": [0.5 * i for i in range(12)], "kind": ["p q", "r, s", "t"] * 4})
TABLE["y"] = 3 * TABLE.x + 2 * (TABLE.kind == "t") + TABLE.x**2 / 10
CLEAN = TABLE.to_csv(index=False).encode()
EXPECTED = pipeline(TABLE, ALL_ROWS).weights


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


SAME = {
    "json lines": TABLE.to_json(orient="records", lines=True).encode(),
    "gzipped json lines": gzip.compress(TABLE.to_json(orient="records", lines=True).encode()),
    "a json list": TABLE.to_json(orient="records", indent=1).encode(),
    "bzip2": bz2.compress(CLEAN, 9),
    "xz": lzma.compress(CLEAN),
    "row names as R writes them": TABLE.set_axis(range(1, 13)).to_csv(sep="\t", index_label=False).encode(),
    "words as row names": TABLE.rename("car {}".format).to_csv(sep=" ", index_label=False, quoting=2).encode(),
    "single quotes": TABLE.to_csv(index=False, quotechar="'", quoting=2).encode(),
    "single quotes and tabs": TABLE.to_csv(index=False, sep="\t", quotechar="'", quoting=1).encode(),
    "tabs mixed with spaces": (
        "n x\tkind y\n" + "".join(f'7  {x}\t"{kind}"  {y}\n' for x, kind, y in TABLE.itertuples(index=False))
    ).encode(),
}


@pytest.mark.parametrize("name", SAME)
def test_it_gives_the_clean_result(name, tmp_path):
    (tmp_path / "t").write_bytes(SAME[name])
    assert pipeline(tmp_path / "t", ALL_ROWS).weights == approx(EXPECTED)


def test_an_apostrophe_is_no_quote(tmp_path):
    (tmp_path / "t.csv").write_text("name,y\n'tis,1\nO'Brien,2\n'ello',3\n", encoding="utf-8")
    assert list(load(tmp_path / "t.csv", Data()).cells.name) == ["'tis", "O'Brien", "'ello'"]


def test_a_zip_of_one_table_is_read_and_one_of_several_is_refused(tmp_path):
    zipped(tmp_path / "one.zip", {"folder/t.csv": CLEAN, "__MACOSX/._t.csv": b"\0"})
    assert pipeline(tmp_path / "one.zip", ALL_ROWS).weights == approx(EXPECTED)
    zipped(tmp_path / "two.zip", {"train.csv": CLEAN, "test.csv": CLEAN})
    with pytest.raises(InputError, match=r"a zip of 2 files \('train.csv', 'test.csv'\)"):
        pipeline(tmp_path / "two.zip")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("ARFF", lambda path: path.write_bytes(b"% about\n\n@RELATION t\n@attribute x numeric\n@data\n1\n")),
        ("LIBSVM", lambda path: path.write_bytes(b"+1 1:0.5 3:1e-3\n-1 2:7\n")),
        ("Stata", lambda path: TABLE.to_stata(path, version=114)),
        ("Stata", lambda path: TABLE.to_stata(path, version=118)),
        ("Feather", TABLE.to_feather),
        ("not a row of JSON", lambda path: path.write_bytes(b'{"x": 1}\n{"x": 2,\n')),
    ],
)
def test_another_format_is_refused_by_name(name, write, tmp_path):
    write(tmp_path / "t")
    with pytest.raises(InputError, match=name):
        pipeline(tmp_path / "t")


def test_the_fullest_sheet_is_read_and_its_errors_are_counted(tmp_path):
    book = openpyxl.Workbook()
    book.active["B500"] = "stray"
    sheet = book.create_sheet("data")
    for row in [list(TABLE), *TABLE.to_numpy().tolist()]:
        sheet.append(row)
    sheet["A3"] = sheet["A4"] = "#DIV/0!"
    book.save(tmp_path / "t.xlsx")
    prepared = pipeline(tmp_path / "t.xlsx", ALL_ROWS).prepared
    assert prepared.notes[0].startswith("Read the fullest sheet, 'data'.")
    assert prepared.notes[1] == "Read the sheet's errors as gaps: 2 #DIV/0!."
    assert "2 gaps" in prepared.treatment["x"].text


@pytest.fixture
def partitioned(tmp_path):
    folder = tmp_path / "table"
    TABLE.to_parquet(folder, partition_cols=["kind"])
    shutil.copytree(folder / "kind=t", folder / "_temporary")
    (folder / "README.txt").write_bytes(b"about")
    return folder


def test_a_parquet_folder_has_its_partition_columns_and_no_temporary_rows(partitioned):
    expected = pyarrow.dataset.dataset(partitioned, partitioning="hive", exclude_invalid_files=True).to_table()
    pd.testing.assert_frame_equal(load(partitioned, Data()).cells.reset_index(drop=True), expected.to_pandas())
    assert pipeline(partitioned, ALL_ROWS, {"data.target": "y"}).weights == approx(EXPECTED)
    assert pipeline(partitioned, ALL_ROWS).prepared.preparation.target.classes == ["p q", "r, s", "t"]


def test_renaming_a_partition_changes_the_table(partitioned):
    before = digest(partitioned)
    (partitioned / "kind=t").rename(partitioned / "kind=u")
    assert digest(partitioned) != before


def test_a_column_that_only_later_files_have_is_kept(tmp_path):
    TABLE[["x", "y"]].to_parquet(tmp_path / "a.parquet")
    TABLE.to_parquet(tmp_path / "b.parquet")
    assert load(tmp_path, Data()).cells.kind.count() == len(TABLE)


def test_a_delta_table_is_refused_by_name(partitioned):
    (partitioned / "_delta_log").mkdir()
    with pytest.raises(InputError, match="is a Delta table"):
        pipeline(partitioned)
