import numpy as np
import pandas as pd
import pytest

from gradsweep.settings import DEFAULTS, update
from gradsweep.stages.encode import encode
from gradsweep.stages.load import load
from gradsweep.tables import delimited

ROWS = np.arange(600)
COLUMNS = {
    "plain": [f"{np.cos(i):.4f}" for i in ROWS],
    "count": [str(i % 17 - 3) for i in ROWS],
    "gaps": ["" if i % 9 == 0 else f"{i / 8:.2f}" for i in ROWS],
    "late_word": [*map(str, ROWS[:-1] / 4), "NA"],
    "late_padding": [f"{i % 7 + 1000}" if i < 300 else f"0{i % 7 + 100}" for i in ROWS],
    "two_ways": [f"{i % 9 + 1}.250" for i in ROWS],
    "icd": [["1.1", "1.10", "2.5"][i % 3] for i in ROWS],
    "date": [str(20190101 + i % 28 + i % 12 * 100) for i in ROWS],
    "y": [f"{np.sin(i):.5f}" for i in ROWS],
}


@pytest.mark.parametrize("separator", [",", ";"])
@pytest.mark.parametrize(
    "changes", [{}, {"data.categorical": ["ICD", "count"]}, {"data.categorical": [6]}, {"data.missing": [-3]}], ids=str
)
def test_a_large_file_is_typed_as_its_text_would_be(tmp_path, monkeypatch, separator, changes):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", 4000)
    pd.DataFrame(COLUMNS).to_csv(path := tmp_path / "table.csv", sep=separator, index=False)
    data = update(DEFAULTS, changes).data
    tables = load(path, data, as_text=False), load(path, data)
    ours, plain = (encode(table, data, "auto") for table in tables)
    pd.testing.assert_frame_equal(ours.typed, plain.typed)
    assert (ours.columns, ours.decisions, ours.notes) == (plain.columns, plain.decisions, plain.notes)
    if not changes:
        assert list(tables[0].cells.select_dtypes("number")) == ["plain", "count", "gaps", "icd", "date", "y"]
