import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gradsweep.cli import overrides
from gradsweep.errors import InputError
from gradsweep.settings import DEFAULTS, RULES, as_override, flatten, parse, to_tree, update
from gradsweep.workspace.composition import compose
from gradsweep.workspace.configure import composition
from support import ROOT


def test_conf_and_params_hold_the_schemas_defaults():
    assert parse(compose(ROOT / "conf")) == DEFAULTS
    assert (ROOT / "conf.lock").read_bytes() == (ROOT / "params.yaml").read_bytes() == composition(ROOT / "conf")


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    assert [key for key in RULES if f"`{key}`" not in page] == []


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("train.learning_rate", 0),
        ("train.learning_rate", "fast"),
        ("train.learning_rate", float("nan")),
        ("train.iterations", 1.5),
        ("train.iterations", True),
        ("train.iterations", 10**9),
        ("train.l2", -1),
        ("train.intercept", 1),
        ("train.init", [1, "a"]),
        ("split.test_size", 1),
        ("split.folds", 1),
        ("data.ordinal", ["a"]),
        ("data.ordinal", {"c": ["a", "a"]}),
        ("data.path", None),
        ("model", "tree"),
    ],
)
def test_an_impossible_value_is_refused_by_name(key, value):
    with pytest.raises(InputError, match=f"^{key} can't be"):
        update(DEFAULTS, {key: value})


def test_settings_survive_being_stored_and_a_number_as_text_is_a_number():
    chosen = update(DEFAULTS, {"train.learning_rate": "1e-5", "data.ordinal": "{學歷: [低, no, 1]}", "data.drop": "Id"})
    flat = flatten(parse(to_tree(chosen)))
    assert (flat["train.learning_rate"], flat["data.ordinal"], flat["data.drop"]) == (
        1e-5,
        {"學歷": ["低", "no", "1"]},
        ["Id"],
    )


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.text("ab1 ,[](){}'\"\\$=價-.", min_size=1, max_size=8).filter(lambda name: "${" not in name))
def test_the_quoted_form_in_a_message_reads_back_as_the_name(name):
    assert overrides.values(shlex.split(as_override("data.target", name))) == {"data.target": name}
    assert overrides.values(shlex.split(as_override("data.drop", [name, 3]))) == {"data.drop": [name, 3]}
