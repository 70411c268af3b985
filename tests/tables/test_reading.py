import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gradsweep.errors import InputError
from gradsweep.portable import cells
from gradsweep.settings import Data
from gradsweep.stages.load import load
from gradsweep.tables import delimited, reader
from support import ALL_ROWS, pipeline

random = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "size": random.uniform(1, 9, 30).round(2),
        "town": random.choice(["north", "south", "east"], 30),
        "price": random.uniform(1000, 90_000, 30).round(1),
    }
)
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
LINES = CLEAN.splitlines()
EXACT = ALL_ROWS | {"train.optimizer": "exact"}


def priced(form, **options):
    return TABLE.assign(price=TABLE.price.map(form)).to_csv(index=False, **options)


def european(price):
    return f"{price:,}".translate(str.maketrans(",.", ".,"))


def with_line(number, text):
    return "\n".join([*LINES[: number - 1], text, *LINES[number - 1 :]])


@pytest.fixture
def read(tmp_path):
    def run(content, changes=None):
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return pipeline(tmp_path / "t.csv", EXACT, changes or {})

    return run


SAME = {
    "semicolons and decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "the same with no header": TABLE.to_csv(index=False, sep=";", decimal=",", header=False),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "pipes": TABLE.to_csv(index=False, sep="|"),
    "aligned": TABLE.to_string(index=False),
    "aligned, with a space in a name": TABLE.rename(columns={"size": "floor size"}).to_string(
        index=False, col_space=14
    ),
    "thousands": priced("{:,}".format),
    "european thousands": priced(european, sep=";", decimal=","),
    "spaced thousands": priced(lambda price: f"{price:,}".replace(",", "\u202f")),
    "currency": priced("${:,.2f}".format),
    "full-width digits": CLEAN.replace("1", "１"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": TABLE.to_csv(index=False, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "utf-16 with no mark": CLEAN.encode("utf-16-le"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "all quoted": TABLE.to_csv(index=False, quoting=1),
    "padded quotes": TABLE.to_csv(index=False, quoting=1).replace(",", " , "),
    "no header": TABLE.to_csv(index=False, header=False),
    "title": "Prices, by town\n\n" + CLEAN,
    "title saved by a spreadsheet": "Prices,,\n,,\n" + CLEAN,
    "title as wide as the table": "Prices, by town, this year\n\n" + CLEAN,
    "separator hint": "sep=,\n" + CLEAN,
    "empty rows and columns": "\n\n" + "\n,,,,\n".join(f",{line}," for line in LINES) + "\n\n",
    "stray spaces and case": CLEAN.replace("north", " NORTH ", 3)
    .replace("south", "South.", 2)
    .replace("size", " Size "),
    "a row index": TABLE.to_csv(),
    "line breaks in a cell": TABLE.assign(note="a\nb, c")[["note", *TABLE]].to_csv(index=False),
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_gives_the_clean_result(name, read):
    assert list(read(SAME[name]).weights.values()) == pytest.approx(list(read(CLEAN).weights.values()), rel=1e-9)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1252", ["größe", "Zürich", "São Paulo", "Besançon"]),
        ("cp1252", ["size (m²)", "north", "south", "east"]),
        ("big5", ["面積", "臺北市", "高雄市", "新竹縣"]),
        ("gbk", ["面积", "北京市", "上海市", "广东省"]),
        ("utf-8", ["面积", "北京", "臺北", "Köln"]),
    ],
)
def test_names_survive_their_encoding(encoding, names, read):
    size, *towns = names
    table = TABLE.rename(columns={"size": size}).replace(dict(zip(["north", "south", "east"], towns, strict=True)))
    first, second = read(table.to_csv(index=False).encode(encoding)).prepared.preparation.columns
    assert (first.name, set(second.levels.values())) == (size, set(towns))


def test_an_accent_far_down_a_long_file_is_read(tmp_path):
    (tmp_path / "t.csv").write_bytes(("a,b\n" + "1,plain\n" * 200_000 + "2,café crème\n").encode("cp1252"))
    assert load(tmp_path / "t.csv", Data()).cells["b"].iloc[-1] == "café crème"


def test_excel_and_parquet_give_the_clean_result(tmp_path, read):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"about": ["prices"]}).to_excel(book, sheet_name="notes", index=False)
        TABLE.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
        book.sheets["data"]["B1"] = "Prices"
    TABLE.astype({"town": "category"}).set_axis(range(60, 0, -2)).to_parquet(tmp_path / "t.parquet")
    for name in ("t.xlsx", "t.parquet"):
        assert pipeline(tmp_path / name, EXACT).weights == pytest.approx(read(CLEAN).weights)
    assert "data.sheet=notes" in pipeline(tmp_path / "t.xlsx").prepared.notes[0]
    with pytest.raises(InputError, match="its sheets are 'notes', 'data'"):
        pipeline(tmp_path / "t.xlsx", {"data.sheet": "other"})


@pytest.mark.parametrize(
    ("line", "text", "message"),
    [
        (9, "about 3,north,2000", "Line 9, column 'size': 'about 3' is not a number"),
        (9, "3,north,inf", "Line 9, column 'price': 'inf' is not a number"),
        (2, "m2,,EUR", "Line 2, column 'size': 'm2' is not a number"),
        (9, "3,north", "Line 9 has 2 cells, but the table has 3 columns: it ends before 'price'"),
        (2, "3,north,2,000", "Line 2 has 4 cells, but the table has 3 columns: it goes on past 'price'"),
        (9, '3,"north,2000', "Line 9 has a quote that is not closed"),
        (32, "Source: a survey", "Line 32 has 1 cell"),
        (32, ",Total,5", "Line 32 looks like a totals row: column 'town' says 'Total'"),
        (12, "4,Subtotal,5000", "Line 12 looks like a totals row"),
        (32, f",,{TABLE.price.sum():.1f}", "Line 32 looks like a totals row: its 'price' is the sum"),
    ],
)
def test_a_bad_row_is_reported_with_its_line_and_the_setting_that_resolves_it(line, text, message, read):
    with pytest.raises(InputError, match=message) as caught:
        read(with_line(line, text))
    assert f"data.skip_lines=[{line}]" in str(caught.value)
    assert read(with_line(line, text), {"data.skip_lines": [line]}).weights == pytest.approx(read(CLEAN).weights)


def test_line_numbers_hold_across_blocks_blank_lines_and_breaks_in_cells(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 50)
    monkeypatch.setattr(reader, "SAMPLE_ROWS", 8)
    text = "\n".join([*LINES[:12], "", '2,"far\n\nnorth",500', *LINES[12:], "oops,north,1"])
    with pytest.raises(InputError, match="Line 36, column 'size'"):
        read(text)


def test_a_short_first_row_is_not_taken_for_a_title(read):
    with pytest.raises(InputError, match="Line 1 has 1 cell"):
        read("\n".join(["3.5", *LINES[1:]]))


def test_a_mark_that_could_be_either_is_asked_about(read):
    text = "x;y\n" + "".join(f"{i};{i}.{i}00\n" for i in range(1, 9))
    with pytest.raises(InputError, match=r"'1.100' on line 2.*data.decimal=point or data.decimal=comma"):
        read(text)
    assert read(text, {"data.decimal": "point"}).weights["x"] == pytest.approx(1.1)
    assert read(text, {"data.decimal": "comma"}).weights["x"] == pytest.approx(1100)


def test_another_columns_commas_never_make_thousands_of_a_decimal_point(read, tmp_path):
    table = pd.DataFrame({"pair": [f"{i % 3},5" for i in range(9)], "x": range(9), "y": [1.001 + i for i in range(9)]})
    table.to_excel(tmp_path / "t.xlsx", index=False)
    assert pipeline(tmp_path / "t.xlsx", EXACT).weights["x"] == pytest.approx(1)
    with pytest.raises(InputError, match=r"Column 'y' holds '1\.001'"):
        read(table.round(3).to_csv(index=False))


def test_settings_override_detection(read):
    years = "2019~2021~2030\n" + "".join(f"{i}~{i * i}~{3 * i}\n" for i in range(9))
    assert read(years, {"data.separator": "~", "data.header": True}).weights["2019"] == pytest.approx(3)
    assert read("цена,y\n1,2\n2,4\n3,6\n".encode("cp1251"), {"data.encoding": "cp1251"}).weights[
        "цена"
    ] == pytest.approx(2)
    assert read(with_line(32, "3,total,900"), {"data.check_totals": False}).prepared.sizes == {"train": 31}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"a,b\n", "has no rows"),
        (bytes(range(256)) * 9, "NUL byte|not a text"),
        (b"PAR1 and no more", "damaged"),
        (b"PK\x03\x04 and no more", "not a workbook"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:90], "cut short"),
    ],
)
def test_a_file_that_is_no_table_is_refused(content, message, read):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("text", "decimal", "value"),
    [
        ("(1,200.50)", "point", -1200.5),
        ("−3", "point", -3),
        ("12.5%", "point", 0.125),
        ("1'234.5", "point", 1234.5),
        ("12,34,567", "point", 1234567),
        ("-1.234,5 €", "comma", -1234.5),
        ("1,5E-3", "comma", 0.0015),
        ("NA", "point", np.nan),
        (" ", "comma", np.nan),
    ],
)
def test_numbers_as_people_type_them(text, decimal, value):
    values, unreadable = cells.numbers(pd.Series([text]), decimal)
    np.testing.assert_allclose(values, [value])
    assert not unreadable.any()


@pytest.mark.parametrize("text", ["1,5", "0,123", "1.2.3", "5²", "12 kg", "0x10", "e5", "$", "1e999"])
def test_what_is_no_number_is_never_read_as_one(text):
    assert cells.numbers(pd.Series([text]), "point")[1].all()


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.floats(-1e12, 1e12), min_size=1, max_size=5))
def test_any_number_reads_back_in_either_convention(values):
    for decimal, form in (("point", "{:,}".format), ("comma", european)):
        assert cells.numbers(pd.Series(map(form, values)), decimal)[0].tolist() == values
