import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, log_loss, recall_score

import creditglm
from creditglm.metrics.segments import groups_of, note_on_small_groups
from creditglm.report.charts import Chart, drawing
from creditglm.report.wording import coefficient_readings, natural_step
from services import browser_page
from support import book, cli, write_study

HOSTILE = "<script>alert(1)</script>$x^$"


def report_of(folder, rows):
    loans = (
        book(rows)
        .replace({"grade": {"B": HOSTILE}})
        .assign(made=np.resize(pd.date_range("2023-01-01", periods=700), rows))
    )
    keys = {"economics": {"exposure": "income", "lgd": 0.4, "margin": 0.1}, "cutoff": "profit", "date": "made"}
    formulas = {"card": "default ~ woe(rate) + woe(grade) + age"}
    study = write_study(folder, loans, formulas=formulas, prohibited=["home"], segments=["grade"], **keys)
    creditglm.run(study)
    cli("report", study, "-o", folder / "report.html")
    return (folder / "report.html").read_text()


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    return report_of(tmp_path_factory.mktemp("report"), 3000)


def test_it_opens_with_the_verdict_and_has_every_section(page):
    assert page.index("automatic checks") < page.index("Left for a person to judge") < page.index("<h2>")
    assert "recommend" not in page
    assert re.findall("<h2>(.*)</h2>", page) == [
        *("Data and exclusions", "Screening", "Variants", "What the model says", "Bins", "Cutoff strategy"),
        "Discrimination",
        *("Calibration", "Stability", "Periods and segments", "Outcomes by prohibited column", "To reproduce this run"),
    ]
    assert "Profit is" in page
    assert "from 18 to 69; a blank is not scored" in page


@pytest.mark.parametrize(
    ("values", "step"),
    [([0] * 95 + [1] * 5, 1), ([0, 1] * 50, 1), ([360] * 90 + [180] * 9 + [999_999], 100), (np.arange(100) / 300, 0.1)],
)
def test_a_reading_takes_a_step_that_the_column_can_take(values, step):
    assert natural_step(np.array(values, dtype=float)) == step


def test_a_level_is_read_against_the_first_levels_own_risk():
    loans = book(20_000)
    model = creditglm.glm("default ~ grade", loans, link="probit")
    reading = coefficient_readings(model, {}, loans["default"].mean())[-1]
    rates = 100 * loans.groupby("grade")["default"].mean()[["A", "D"]]
    assert list(map(float, re.findall(r"([\d.]+)%", reading))) == pytest.approx(rates.tolist(), abs=1)


def test_it_loads_nothing_and_keeps_users_text_as_text(page):
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    assert set(re.findall(r'(?:src|href)="(\w+):?', page)) == {"data"}


def test_its_size_does_not_follow_the_rows(page, tmp_path):
    assert len(report_of(tmp_path, 60_000)) < 1.15 * len(page)


def test_an_error_in_plotting_is_reported_as_itself():
    chart = Chart("Title", "x", "y", "below").add("plot", [1, 2], [1, 2, 3])
    with drawing() as plotter:
        plotter.order([chart])
        with pytest.raises(creditglm.CreditGLMError, match="ValueError: x and y must have same first") as refusal:
            plotter.pictures({"it": chart})
    assert "space" not in str(refusal.value)


def test_it_has_the_fit_and_the_confusion_figures_as_numbers(trained):
    cli("report", trained, "-o", trained.with_name("report.html"))
    cli("rows", trained, "-o", trained.with_name("rows.csv"))
    page, rows = trained.with_name("report.html").read_text(), pd.read_csv(trained.with_name("rows.csv"))
    train, test = rows.query("sample == 'train'"), rows.query("sample == 'test'")
    null, residual = (
        2 * log_loss(train["default"], one, normalize=False)
        for one in (np.full(len(train), train["default"].mean()), train["probability"])
    )
    assert all(text in page for text in (f"{null:,.2f} on", f"{residual:,.2f} on", f">{1 - residual / null:.4f}<"))
    above = test["probability"] > 0.3
    figures = (
        accuracy_score(test["default"], above),
        *(recall_score(test["default"], above, pos_label=one) for one in (1, 0)),
    )
    assert "<td>0.3000</td>" + "".join(f"<td>{one:.1%}</td>" for one in figures) in page
    assert "grade: B, against A" in page

    cli("reject", trained, 1, "--by", "validator", "--reason", "no")
    cli("report", trained, "-o", trained.with_name("report.html"))
    assert "automatic checks" in page
    assert "automatic checks" not in trained.with_name("report.html").read_text()


def test_groups_that_are_too_small_are_counted():
    column = pd.Series(["a"] * 20 + ["b", "b", "c"])
    assert note_on_small_groups(column, groups_of(column)).endswith("2 groups with 3 rows in all. They are not shown.")


@pytest.mark.processes
@pytest.mark.parametrize("width", [390, 500, 800])
def test_on_a_narrow_screen_charts_stay_legible_and_the_page_does_not_scroll_sideways(page, tmp_path, width):
    (tmp_path / "report.html").write_text(page)
    with browser_page() as browser:
        browser.set_viewport_size({"width": width, "height": 800})
        browser.goto((tmp_path / "report.html").as_uri())
        assert min(one.bounding_box()["width"] for one in browser.locator("img").all()) >= 320
        assert browser.evaluate("document.documentElement.scrollWidth") <= width
