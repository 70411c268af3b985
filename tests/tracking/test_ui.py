"""The steps in docs/sweeps.md, in real headless Chromium, from a bare `mlflow ui` and with 1,000 runs."""

import re

from playwright.sync_api import expect

import servers


def test_from_the_home_page_to_overlaid_curves_and_parallel_coordinates(cli, browser, tmp_path):
    cli("run")
    cli("run", "-m", "train.learning_rate=range(0.001,1.001,0.001)", "train.optimizer=gd", "train.iterations=30")
    best = cli("runs", "--format", "json").json[0]["name"]
    page = browser.new_page(viewport={"width": 1900, "height": 1000})
    page.context.set_default_timeout(60_000)
    expect.set_options(timeout=60_000)

    with servers.mlflow(tmp_path, "ui") as (url, _):
        page.goto(url)
        page.get_by_role("button", name="Model training").click()
        page.get_by_role("link", name="gradsweep").first.click()
        page.get_by_role("link", name=re.compile("^sweep learning_rate")).click()
        with page.expect_popup() as opened:
            page.get_by_role("link", name="Compare its 1,000 runs").click()
        page = opened.value
        names = page.get_by_role("link", name=re.compile("^learning_rate="))
        expect(names.first).to_have_text(best)

        page.get_by_role("button", name="Sort:").click()
        page.get_by_role("menuitemcheckbox", name="learning_rate", exact=True).click()
        expect(names.first).to_have_text("learning_rate=0.001")
        page.keyboard.press("Escape")

        for row in range(3):
            page.get_by_role("checkbox", name="Press Space to toggle row selection").nth(row).click()
        page.get_by_role("button", name="Compare", exact=True).click()
        expect(page.get_by_role("tab", name="Parallel Coordinates Plot")).to_be_visible()
        expect(page.locator(".parcoords .axis-title", has_text="train.learning_rate")).to_be_visible()
        page.get_by_role("link", name="cost", exact=True).click()
        expect(page.get_by_text(re.compile(r"^learning_rate=0.00[123] \(cost\)$"))).to_have_count(3)
        expect(page.locator(".scatterlayer .js-line").nth(2)).to_be_attached()
    page.context.close()
