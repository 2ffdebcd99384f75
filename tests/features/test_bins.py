"""Bins keep what the data shows, and claim no more."""

import numpy as np
import pandas as pd
import pytest

import creditglm
from creditglm import glm
from support import book, read, write_study

pytestmark = pytest.mark.filterwarnings("ignore::creditglm.SeparationWarning")


def counts(*groups):
    """A table of counts from (value, loans, defaults)."""
    lines = [(x, bad, n) for x, loans, defaults in groups for bad, n in ((1, defaults), (0, loans - defaults)) if n]
    return pd.DataFrame(lines, columns=["x", "bad", "n"])


def written_out(*groups):
    table = counts(*groups)
    return table.loc[table.index.repeat(table["n"])].reset_index(drop=True)


def table_of(loans, term="woe(x)", **options):
    [table] = glm(f"bad ~ {term}", loans, **options).woe_tables().values()
    return table


@pytest.mark.parametrize(("usual", "rare"), [(0, 1), (1, 0), ("no", "yes"), (False, True)])
@pytest.mark.parametrize("rows", [960, 20_000])
def test_a_small_group_that_differs_beyond_doubt_keeps_its_bin(usual, rare, rows):
    model = glm("bad ~ woe(x)", written_out((usual, rows, rows // 20), (rare, 40, 24)))
    np.testing.assert_allclose(model.predict(pd.DataFrame({"x": [usual, rare]})), [0.05, 0.6])


def test_so_does_a_small_tail_and_one_level_among_many():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, 30_000).round(2)
    loans = pd.DataFrame({"x": x, "bad": rng.random(len(x)) < np.where(x > 99.7, 0.7, 0.05)})
    assert glm("bad ~ woe(x)", loans).predict({"x": 99.9}).item() > 0.4
    levels = written_out(*((f"branch {n}", 100, rng.binomial(100, 0.05)) for n in range(300)), ("odd", 60, 40))
    assert glm("bad ~ woe(x)", levels).predict({"x": "odd"}).item() > 0.5


def test_one_that_may_be_chance_does_not_and_a_given_min_share_always_holds():
    assert len(table_of(written_out((0, 960, 48), (1, 40, 5)))) == 1
    assert len(table_of(written_out((0, 960, 48), (1, 40, 24)), "woe(x, min_share = 0.05)")) == 1


@pytest.mark.parametrize("kind", ["number", "level"])
def test_noise_seldom_gets_a_small_bin(kind):
    def smallest_share(seed):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=3000) if kind == "number" else rng.integers(0, 200, 3000).astype(str)
        return table_of(pd.DataFrame({"x": x, "bad": rng.random(3000) < 0.1}))["share"].min()

    assert min(map(smallest_share, range(40))) >= 0.05


@pytest.mark.parametrize("values", [("cash", "open"), (0, 1)])
def test_a_pure_group_keeps_its_bin_by_the_half_row_rule(values):
    table = table_of(written_out((values[0], 100, 0), (values[1], 200, 60)))
    np.testing.assert_allclose(table["woe"], np.log([(100 / 240 + 0.5 / 60) / (0.5 / 60), 140 / 240]))


def test_a_fixed_bin_without_rows_gives_no_decision_and_every_bin_that_scores_is_listed():
    loans = written_out((10, 100, 5), (20, 100, 20), (40, 100, 45))
    model = glm("bad ~ woe(x, c(15, 25, 30, 45), special = -9)", loans, median_for="x")
    scores = model.score(pd.DataFrame({"x": [10, 20, 40, -9, None, 28, 46]}))
    assert scores["probability"].notna().tolist() == [True] * 5 + [False] * 2
    assert scores["status"][6].endswith("has no training row in the bin of the value: 46")
    listed = ["(-Inf, 15]", "(15, 25]", "(30, 45]", "-9", "(blank)"]
    assert list(model.woe_tables()["x"].index) == model.points_table()["bin"][1:].tolist() == listed


@pytest.mark.parametrize("seed", range(8))
def test_counts_as_weights_equal_the_rows_written_out(seed):
    rng = np.random.default_rng(seed)
    values = [-9, *range([4, 40, 400][seed % 3])]
    sizes = rng.integers(1, 300, len(values))
    groups = [(x, n, rng.binomial(n, 0.05 + 0.2 * max(x, 0) / len(values))) for x, n in zip(values, sizes, strict=True)]
    term, options = ("woe(x)", {"categorical": "x"}) if seed in (1, 3) else ("woe(x, special = -9)", {})
    weighted = table_of(counts(*groups), term, weights="n", weights_are="counts", **options)
    pd.testing.assert_frame_equal(weighted, table_of(written_out(*groups), term, **options))
    assert len(weighted) > 1


@pytest.mark.parametrize("term", ["woe(x)", "woe(x, 0.3)", "cut(x, c(0, 0.3, 1))", "I(x > 0.3)", "factor(x)"])
@pytest.mark.parametrize("dtype", ["float32", "Float32", "float[pyarrow]"])
def test_a_32_bit_number_is_what_was_written(term, dtype):
    loans, applicant = written_out((0.3, 100, 10), (0.4, 100, 40)), pd.DataFrame({"x": [0.3, 0.4]})
    for training, new in ((loans, applicant.astype(dtype)), (loans.astype({"x": dtype}), applicant)):
        np.testing.assert_allclose(glm(f"bad ~ {term}", training).predict(new), [0.1, 0.4])


def test_and_so_is_one_that_was_widened_before_it_came():
    model = glm("bad ~ woe(x)", written_out((0.3, 100, 10), (0.4, 100, 40)))
    np.testing.assert_allclose(model.predict(pd.DataFrame({"x": [float(np.float32(0.3)), 0.3 + 1e-9]})), [0.1, 0.4])


@pytest.mark.parametrize(
    "inside", ["pmin(rate, 300)", "log(rate)", "rate * age / age", "cut(rate, c(0, 10, 30))", "I(rate > 10)"]
)
def test_blanks_stay_blank_through_an_expression(inside):
    loans = book(3000)
    loans.loc[(loans["default"] == 1) & (loans.index % 3 == 0) | (loans.index % 30 == 0), "rate"] = None
    model, blank = glm(f"default ~ woe({inside})", loans), loans["rate"].isna()
    [table] = model.woe_tables().values()
    assert table.loc["(blank)", ["rows", "defaults"]].tolist() == [blank.sum(), loans["default"][blank].sum()]
    assert len(model.params) == 2
    np.testing.assert_allclose(model.predict(loans[blank]), loans["default"][blank].mean())


def test_a_cap_that_changes_nothing_changes_no_information_value():
    loans = read("home_equity.csv").rename(columns={"BAD": "bad"})
    capped, plain = (table_of(loans, term)["iv"].sum() for term in ("woe(pmin(DEBTINC, 300))", "woe(DEBTINC)"))
    assert capped == plain > 1.9


@pytest.mark.parametrize("code", [-9, None])
@pytest.mark.parametrize(("rows", "is_better"), [(1, False), (4, False), (40, True)])
def test_a_bin_too_small_to_judge_is_not_better_than_average(code, rows, is_better):
    table = table_of(written_out((0, 300, 75), (1, 300, 105), (code, rows, 0)), "woe(x, special = -9)")
    assert (table.loc["-9" if code else "(blank)", "woe"] > 0) == is_better


def test_a_term_with_one_bin_is_a_point_to_weigh(tmp_path):
    loans = book().assign(flag=(np.arange(600) % 50 == 0).astype(int))
    caveats = creditglm.run(write_study(tmp_path, loans, formulas={"a": "default ~ woe(rate) + woe(flag)"})).caveats
    assert [caveat[:22] for caveat in caveats if "one bin" in caveat] == ["woe(flag) has one bin,"]


@pytest.mark.parametrize("code", [-1, 999])
def test_an_end_value_that_goes_against_the_trend_gets_a_bin_and_the_rest_keep_theirs(code):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, 20_000).round(1)
    rate = 0.02 + 0.002 * (100 - x if code == 999 else x)
    x[:600], rate[:600] = code, 0.6
    loans = pd.DataFrame({"x": x, "bad": rng.random(len(x)) < rate})
    model = glm("bad ~ woe(x)", loans)
    of_code, low, high = model.predict(pd.DataFrame({"x": [code, 5, 95]}))
    assert of_code == pytest.approx(loans["bad"][x == code].mean(), abs=1e-6)
    assert sorted([low, high]) == pytest.approx([0.03, 0.21], abs=0.025)
    steps = np.diff(table_of(loans, "woe(x, monotone = TRUE)")["woe"].dropna()[:-1])
    assert (steps > 0).all() or (steps < 0).all()
