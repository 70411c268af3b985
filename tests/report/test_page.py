"""The report, in real headless Chromium with no network."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx

from gradsweep.analysis.inference import infer
from gradsweep.report import pictures
from problems import problem, rows_for
from support import ALL_ROWS, SAMPLE, pipeline, shared

EXPLORE = {"fit", "contours", "slice", "surface", "scaling-0", "scaling-1"}
STEPS = {"cost-by-step", "weights-by-step"}
LINEAR = EXPLORE | STEPS | {"actual", "residuals"}
CLASSES = EXPLORE | STEPS | {"confusion", "residuals", "roc", "precision-recall", "calibration"}


@pytest.fixture
def report(cli, browser):
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith("http") and faults.append(request.url))

    def open_report(*options):
        cli("report", *options)
        page.goto(Path("report.html").resolve().as_uri())
        return page

    yield open_report
    page.close()
    assert faults == []


def plots(page):
    return set(page.eval_on_selector_all(".js-plotly-plot", "plots => plots.map(plot => plot.id)"))


def traces(page, plot):
    return page.evaluate("id => document.getElementById(id).data", plot)


def test_the_textbook_grid_has_its_minimum_and_the_sliders_move_the_line(cli, report):
    table = f"data.path='{shared('course/Salary_Data.csv')}'"
    cli("run", table, "split=all_rows", "scale.method=none", "train=textbook", "train.learning_rate=0.001")
    page = report("--x-range", -100, 100, 1, "--y-range", -100, 100, 1)
    assert plots(page) == LINEAR
    text = page.inner_text("#grid-text")
    assert "201 × 201" in text
    assert "MSE 32.69485 (★) at weight of YearsExperience = 9 and intercept = 29" in text
    page.fill("#slider-0", "109")
    page.fill("#slider-1", "129")
    line = traces(page, "fit")[1]
    assert line["y"] == approx([9 * x + 29 for x in line["x"]])
    assert "MSE 32.69485" in page.inner_text("#readout")
    page.fill("#replay", "1")
    assert (page.inner_text("#step"), page.inner_text("#readout")[-13:]) == ("step 1", "MSE 5,656.799")
    page.click("#play")
    page.wait_for_function("document.getElementById('replay').value > 3")
    before, after = (page.evaluate(f"data.scaling[{i}].steps") for i in (0, 1))
    assert (before > 500, after) == (True, 1)


@pytest.mark.parametrize(
    ("classes", "features", "kinds"),
    [
        (0, 2, ["scatter3d", "surface"]),
        (0, 5, [None, None]),
        (2, 1, [None] * 3),
        (2, 2, ["heatmap", "contour", None, None]),
        (3, 4, ["heatmap", None, None, None]),
    ],
)
def test_each_kind_of_model_is_drawn_with_its_data(classes, features, kinds, cli, report):
    x, y = problem(classes, features=features)
    pd.DataFrame(x).add_prefix("x").assign(y=y).to_csv("t.csv", index=False)
    cli("run", "data.path=t.csv", *["model=logistic"] * bool(classes))
    page = report()
    assert plots(page) == (CLASSES if classes else LINEAR)
    assert [trace.get("type") for trace in traces(page, "fit")] == kinds
    assert ("odds ratio" in page.inner_text("#weights")) == bool(classes)
    fitted = page.evaluate("data.run.costs.at(-1)")
    assert page.evaluate("data.landscape.grid.lowest.cost") == approx(fitted, rel=1e-6)


@pytest.mark.parametrize(
    ("model", "left", "has_scaling"),
    [
        ("poisson", "log(expected y / years) =", False),
        ("huber", "y =", True),
        ("quantile", "the 0.5 quantile of y =", False),
    ],
)
def test_each_family_has_its_own_plot_and_equation(model, left, has_scaling, cli, report):
    rows = rows_for("poisson", weighted=True)
    pd.DataFrame(rows.x).add_prefix("x").assign(w=rows.weights, years=np.exp(rows.offset), y=rows.y).to_csv(
        "t.csv", index=False
    )
    exposure = "years" if model == "poisson" else "null"
    cli("run", "data.path=t.csv", f"model={model}", "data.weight=w", f"data.exposure={exposure}", "train.l1=1%")
    page = report()
    assert plots(page) == (LINEAR | {"check"}) - (set() if has_scaling else {"scaling-0", "scaling-1"})
    assert page.inner_text(".equation").startswith(left)
    assert page.evaluate("data.landscape.grid.lowest.cost") == approx(page.evaluate("data.run.costs.at(-1)"), rel=1e-4)
    assert len(list(Path("mlruns").rglob("*.png"))) == 3


def test_a_sweeps_page_has_every_path_and_any_two_parameters_can_be_chosen(cli, report):
    cli("run", "-m", "train=textbook", "train.learning_rate=0.01,0.3,5", "train.init=zeros,9000")
    page = report("--x", "city=Harbour", "--y", "intercept")
    assert plots(page) == LINEAR | {"sweep-costs", "sweep-paths"}
    paths = traces(page, "sweep-paths")[1:-1]
    assert (len(paths), sum(path["line"].get("dash") == "dot" for path in paths)) == (6, 2)
    assert page.inner_text("#name-0") == "weight of city=Harbour"
    assert "education: bachelor; city: Midtown" in page.inner_text("#model")
    assert "--x takes one of" in cli("report", "--x", "nothing", status=2).err
    assert "limit is 250,000" in cli("report", "--x-range", 0, 9, 0.001, "--y-range", 0, 9, 0.001, status=2).err


def test_names_stay_text(cli, report):
    evil, (x, y) = "</script><script>alert(1)</script>", problem(2, features=3)
    labels = np.array(["<img src=x onerror=alert(2)>", "糖尿病 {{data}}"])[y]
    pd.DataFrame(x, columns=[evil, "<b>%{x}</b>", "$a^$"]).assign(**{"<script>": labels}).to_csv("t.csv", index=False)
    cli("run", "data.path=t.csv")
    page = report()
    assert plots(page) == CLASSES
    assert page.inner_text("h1") == "Gradient descent on <script>"
    assert evil in page.inner_text("#weights")
    assert {evil[:30], "<b>%{x}</b>", "糖尿病 {{data}}"} <= set(page.locator("svg text").all_text_contents())


def test_a_changed_table_a_diverged_run_and_a_lone_weight_each_get_a_page(cli, report):
    shutil.copy(SAMPLE, "t.csv")
    cli("run", "data.path=t.csv", "data.drop=[1,2]", "train.intercept=false")
    assert plots(report()) == LINEAR - {"contours", "surface"}
    cli("run", "data.path=t.csv", "train.learning_rate=1e200", status=1)
    assert "Run diverged" in report().inner_text(".note")
    cli("run", "data.path=t.csv")
    Path("t.csv").write_bytes(SAMPLE.read_bytes()[:-30])
    page = report()
    assert "has changed since this run" in page.inner_text(".note")
    assert plots(page) == STEPS
    assert "salary = " in page.inner_text(".equation")


@pytest.mark.parametrize(("classes", "intercept"), [(0, True), (0, False), (2, True), (3, True)])
def test_standard_errors_and_intervals_are_statsmodels(classes, intercept):
    x, y = problem(classes, rows=150)
    x = x * [1, 100, 0.01, 1, 1] + [0, 0, 0, 50, 0]
    chosen = {"train.l2": 0, "train.intercept": intercept, "model": "logistic" if classes else "linear"}
    run = pipeline(pd.DataFrame(x).assign(y=y), ALL_ROWS, chosen)
    found, rows = infer(run.prepared, run.settings, run.fit), sm.add_constant(x, prepend=False) if intercept else x
    peer = sm.OLS(y, rows).fit() if not classes else (sm.Logit if classes == 2 else sm.MNLogit)(y, rows).fit(disp=0)
    width = rows.shape[1]
    np.testing.assert_allclose(found.errors.values[:, :width], np.atleast_2d(peer.bse.T), rtol=1e-5)
    upper = (found.estimate + found.errors.quantile * found.errors.values)[:, :width]
    np.testing.assert_allclose(upper, np.atleast_2d(peer.conf_int()[..., 1]), rtol=1e-4)


def test_columns_that_cannot_be_told_apart_are_named_and_have_no_error():
    x, y = problem(0)
    run = pipeline(pd.DataFrame(x).assign(total=x[:, 0] + x[:, 2], y=y), ALL_ROWS)
    found = infer(run.prepared, run.settings, run.fit)
    assert found.collinear == [[0, 2, 5]]
    assert list(np.isnan(found.errors.values[0])) == [True, False, True, False, False, True, False]
    assert found.errors.values[0, 1] == approx(sm.OLS(y, sm.add_constant(x)).fit().bse[2])


def test_chinese_labels_are_drawn_as_themselves_in_the_pictures():
    if not pictures.fonts_for("薪資年齡")[1]:
        pytest.skip("no Chinese font is installed")
    runs = (pipeline(pd.read_csv(SAMPLE).rename(columns={"salary": name})) for name in ("薪資", "年齡"))
    first, second = (pictures.of_run(run.prepared, run.trained)["predicted_vs_actual.png"] for run in runs)
    assert first != second  # missing characters would all be the same box
