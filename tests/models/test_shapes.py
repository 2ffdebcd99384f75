"""An effect turns at most once for every applicant, and is never forced against its fit."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import creditglm
import invented
from creditglm import glm
from support import LINKS, book, data_file, write_study


def most_turns(model, applicants, column, values):
    """Return the most changes of direction that any of these applicants sees along the values."""
    rows = applicants.loc[applicants.index.repeat(len(values))].assign(**{column: np.tile(values, len(applicants))})
    steps = np.diff(model.prediction(rows, extrapolating=True).eta.reshape(len(applicants), -1))
    return max(np.count_nonzero(np.diff(np.sign(line[np.abs(line) > 1e-7]))) for line in steps)


def wavy(seed, rows=6000):
    rng = np.random.default_rng(seed)
    loans = pd.DataFrame(rng.uniform(-1, 1, (rows, 3)).round(3), columns=["x", "y", "z"])
    a, b, c, d = rng.normal(0, 2, 4)
    risk = np.sin(9 * loans.x) + a * loans.x * loans.y + b * np.sin(5 * loans.y) * (loans.z > 0) + c * loans.z**2
    return loans.assign(bad=rng.logistic(size=rows) < risk + d * loans.x * loans.z - 1)


@pytest.mark.parametrize("seed", range(8))
def test_no_number_turns_twice_for_any_applicant(seed):
    loans = wavy(seed)
    terms, pairs = [("s(.)", 3), ("s(x, y) + s(y, z)", 0)][seed // 6]
    model = glm(f"bad ~ {terms}", loans, link=LINKS[seed % 4], pairs=pairs)
    for column in "xyz":
        assert most_turns(model, loans[:60], column, np.linspace(-1.1, 1.1, 221)) <= 1


def test_bins_turn_at_most_once_too():
    loans = wavy(0, 20_000).assign(x=lambda loans: loans["x"].round(1))
    assert most_turns(glm("bad ~ woe(x)", loans), loans[:1], "x", np.linspace(-1, 1, 21).round(1)) <= 1


def test_only_monotone_none_gives_more_turns_and_the_run_then_warns(tmp_path):
    loans = wavy(0).rename(columns={"bad": "default"}) * 1
    result = creditglm.run(write_study(tmp_path, loans, formulas={"free": "default ~ s(x, monotone = 'none') + s(z)"}))
    assert most_turns(result.models["free-logit"], loans[:1], "x", np.linspace(-1, 1, 201)) >= 4
    [warning] = [caveat for caveat in result.caveats if "any number of times" in caveat]
    assert "s(x" in warning
    assert "s(z" not in warning


def test_an_effect_against_its_columns_own_trend_is_kept():
    loans, fresh = invented.opposed_effect(), invented.opposed_effect(seed=2)
    smooth, plain = (
        roc_auc_score(fresh["bad"], glm(f"bad ~ {terms}", loans).predict(fresh)) for terms in ("s(.)", ".")
    )
    assert smooth >= plain


def test_a_pair_may_reverse_a_direction():
    rng = np.random.default_rng(0)
    loans = pd.DataFrame(rng.uniform(-1, 1, (8000, 2)), columns=["x", "z"])
    model = glm("bad ~ s(.)", loans.assign(bad=rng.logistic(size=8000) < 2 * loans.x * loans.z), pairs=1)
    corners = pd.DataFrame({"x": [-0.8, -0.8, 0.8, 0.8], "z": [-0.8, 0.8, -0.8, 0.8]})
    np.testing.assert_allclose(model.predict(corners), [0.782, 0.218, 0.218, 0.782], atol=0.06)
    assert set(model.score(corners, 0.5).loc[0, ["reason_1", "reason_2"]]) == {
        "x in combination with z",
        "z in combination with x",
    }


@pytest.mark.parametrize("kind", ["s", "woe"])
def test_a_given_direction_holds_at_a_pile_unless_it_is_declared(kind):
    rng = np.random.default_rng(0)
    late = np.where(rng.random(8000) < 0.03, 98, rng.poisson(1, 8000))
    loans = pd.DataFrame({"late": late, "bad": rng.logistic(size=8000) < np.where(late == 98, -4, late - 3)})
    values = pd.DataFrame({"late": range(101)})
    assert np.diff(glm(f"bad ~ {kind}(late, monotone = '+')", loans).predict(values)).min() > -1e-12
    declared = glm(f"bad ~ {kind}(late, monotone = '+', special = 98)", loans).predict(values)
    assert declared[98] < 0.05 < 0.5 < declared[97]


def test_every_link_has_the_pairs_shapes_and_size_of_logit():
    loans = wavy(1)
    logit, *others = (glm("bad ~ s(.)", loans, link=link, pairs=3) for link in LINKS)
    for model in others:
        assert {one.label: one.direction for one in model.record.smooths} == {
            one.label: one.direction for one in logit.record.smooths
        }
        assert len(loans) - model.metrics["df_residual"] == pytest.approx(
            len(loans) - logit.metrics["df_residual"], rel=0.25
        )


def test_variance_inflation_of_a_smooth_model_is_refused_clearly():
    with pytest.raises(creditglm.CreditGLMError, match="not defined for smooth terms"):
        glm("default ~ s(.)", book()).vif()


def test_on_the_consumer_loans_a_raise_never_raises_the_pd():
    """A turn in the ratio could bring back the wiggles of income, since the ratio falls as income rises."""
    loans = pd.read_csv(data_file("consumer_loans_raw.csv"))
    model = glm("loan_status ~ s(.)", loans, pairs=10)
    incomes = np.arange(20_000, 150_000, 500)
    rows = loans.loc[loans.index[5:45].repeat(len(incomes))].assign(person_income=np.tile(incomes, 40))
    pds = model.predict(rows.assign(loan_percent_income=rows["loan_amnt"] / rows["person_income"])).to_numpy()
    assert np.diff(pds.reshape(40, -1)).max() < 1e-9
