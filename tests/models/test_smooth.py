"""Smooth terms find the shape, keep their direction, and need no help with awkward columns."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import creditglm
from creditglm import GLMClassifier, glm
from creditglm.models import smoothing
from creditglm.solver.smooth import SmoothFit
from support import DATA, LINKS, book, cli, data_file, names, store_of, write_study

MGCV = json.loads((DATA / "r_smooth.json").read_text())
GRID = pd.DataFrame({"x": np.tile(range(8), 6), "g": np.repeat(list("abcdef"), 8)})
COUNTS = pd.concat([GRID.assign(bad=1, n=MGCV["defaults"]), GRID.assign(bad=0, n=40 - np.array(MGCV["defaults"]))])


def simulated(log_odds, rows=8000, seed=0):
    rng = np.random.default_rng(seed)
    loans = pd.DataFrame({name: rng.uniform(0, 1, rows).round(3) for name in ("x", "z", "noise")})
    return loans.assign(bad=rng.logistic(size=rows) < log_odds(loans.x, loans.z))


def log_odds_at(model, **values):
    return special.logit(model.predict(pd.DataFrame({"x": 0.5, "z": 0.5, "noise": 0.5} | values)).to_numpy())


@pytest.fixture
def fixed_smoothing(monkeypatch):
    monkeypatch.setattr(SmoothFit, "learn_weights", lambda self: None)  # so every weight stays at ten
    monkeypatch.setattr(smoothing, "_unit_of_effects", lambda *arguments: 1.0)  # under every link


@pytest.mark.parametrize("link", LINKS)
def test_at_fixed_smoothing_it_equals_mgcv(fixed_smoothing, link):
    model = glm("bad ~ s(x, monotone = 'none') + s(g)", COUNTS, link=link, weights="n", weights_are="counts")
    np.testing.assert_allclose(model.predict(GRID), MGCV[link]["fitted"], atol=1e-5)
    assert (model.aic - model.deviance) / 2 == pytest.approx(MGCV[link]["edf"], abs=0.02)


def test_the_prior_on_the_weights_only_ever_smooths_more(monkeypatch):
    loans = simulated(lambda x, z: x - 1 + 0.5 * np.sin(6 * z), rows=600)
    formula = "bad ~ s(x, monotone = 'none') + s(z, monotone = 'none') + s(noise, monotone = 'none')"
    with_it = glm(formula, loans)
    monkeypatch.setattr(smoothing, "_PRIOR_DEGREES_OF_FREEDOM", 0.0)
    assert with_it.metrics["df_residual"] > glm(formula, loans).metrics["df_residual"]


def test_without_that_prior_the_learned_smoothing_is_close_to_mgcvs(monkeypatch):
    monkeypatch.setattr(smoothing, "_PRIOR_DEGREES_OF_FREEDOM", 0.0)
    model = glm("bad ~ s(x, monotone = 'none') + s(g)", COUNTS, weights="n", weights_are="counts")
    np.testing.assert_allclose(model.predict(GRID), MGCV["learned"]["fitted"], atol=0.01)


def test_a_monotone_fit_is_the_constrained_optimum(fixed_smoothing):
    bad = np.bincount(GRID["x"], MGCV["defaults"])

    def objective(eta):
        deviance = 2 * np.sum(240 * np.logaddexp(0, eta) - bad * eta)
        return (deviance + 10 * np.sum(np.diff(eta) ** 2) + 10 * np.sum(np.diff(eta, 2) ** 2)) / 100

    falling = {"type": "ineq", "fun": lambda eta: -np.diff(eta)}
    best = optimize.minimize(objective, np.zeros(8), method="SLSQP", constraints=falling, tol=1e-14).x
    model = glm("bad ~ s(x, monotone = '-')", COUNTS, weights="n", weights_are="counts")
    np.testing.assert_allclose(special.logit(model.predict(GRID[:8])), best, atol=1e-4)
    assert np.ptp(best[:3]) < 1e-6  # so the constraint did bind


@pytest.mark.parametrize("event", [True, False])
def test_it_finds_a_bend_a_jump_and_a_useless_column(event):
    def truth(x, z):
        return -2 + 8 * (x - 0.5) ** 2 + 2 * (z > 0.7)

    model = glm("bad ~ s(.)", simulated(truth, 20_000), event, event_is="bad" if event else "good")
    x, z = np.array([0.05, 0.5, 0.95, 0.5, 0.5]), np.array([0.3, 0.3, 0.3, 0.68, 0.72])
    np.testing.assert_allclose(log_odds_at(model, x=x, z=z) * (1 if event else -1), truth(x, z), atol=0.25)
    terms = {one.label: one for one in model.record.smooths}
    assert (terms["s(x)"].direction, terms["s(z)"].direction) == ("valley", "+")
    assert terms["s(noise)"].strength < 0.03
    assert np.ptp(log_odds_at(model, x=[1.0, 50.0])) == 0


@pytest.mark.parametrize("seed", range(6))
def test_no_pair_undoes_a_direction_and_the_safest_value_is_no_reason(seed):
    loans = simulated(lambda x, z: -2 + 3 * x + 3 * z - 5 * x * z, seed=seed)  # which does turn around in a corner
    formula = "bad ~ s(.) + s(x, monotone = '+') + s(z, monotone = '+') + s(x, noise)"
    model = glm(formula, loans, link=LINKS[seed % 4], pairs=2)
    assert "s(x, z)" in model.smooth_tables() or "s(z, x)" in model.smooth_tables()
    points = np.linspace(0, 1, 41)
    grid = pd.MultiIndex.from_product([points, points, points[::10]], names=["x", "z", "noise"]).to_frame(index=False)
    scores = model.score(grid, cutoff=0.05)
    pds = scores["probability"].to_numpy().reshape(41, 41, -1)
    assert min(np.diff(pds, axis=0).min(), np.diff(pds, axis=1).min()) > -1e-12
    for column in ("x", "z"):
        assert not names(scores[grid[column] == 0], column).any()


def test_no_pair_is_found_where_there_is_none():
    found = [
        len(glm("bad ~ s(.)", simulated(lambda x, z: x + z - 2, 3000, seed), pairs=3).record.smooths)
        for seed in range(10)
    ]
    assert sum(found) - 30 <= 2


def test_a_valley_is_kept_though_its_column_rises_on_the_whole():
    """The twin takes the rise, so that what is left for x runs a little against x's own trend."""
    loans = simulated(lambda x, z: x, 20_000)
    loans["twin"] = loans["x"] + np.random.default_rng(1).normal(0, 0.05, len(loans))
    loans["bad"] = np.random.default_rng(2).logistic(size=len(loans)) < -5 + 5 * loans.twin + 12 * (loans.x - 0.53) ** 2
    model = glm("bad ~ s(x) + twin", loans)
    assert model.record.smooths[0].direction == "valley"
    np.testing.assert_allclose(np.diff(log_odds_at(model, x=[0.1, 0.53, 0.9], twin=0.5)), [-2.22, 1.64], atol=0.5)


@pytest.mark.parametrize("seed", range(4))
def test_one_turn_does_not_free_the_rest_of_an_effect(seed):
    rng = np.random.default_rng(seed)
    late = rng.choice(np.arange(-2, 8), 8000, p=[0.15, 0.2, 0.45, 0.08, 0.08, 0.015, 0.01, 0.005, 0.005, 0.005])
    log_odds = np.array([-0.8, -1.3, -2, -1, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5])[late + 2]
    model = glm("bad ~ s(late)", pd.DataFrame({"late": late, "bad": rng.logistic(size=8000) < log_odds}))
    steps = np.diff(model.predict(pd.DataFrame({"late": range(-2, 8)})))
    assert steps[1] < 0 < steps[2]
    assert steps[2:].min() > -1e-12


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(("defaults", "shape"), [(1, "monotone"), (0, "peak")])
def test_a_thin_tail_turns_back_only_beyond_doubt(side, defaults, shape):
    rows = [9000, 300, 80, 20, 10] if defaults else [9000, 250, 100, 100, 80]
    counts = pd.DataFrame({"late": side * np.arange(5), "rows": rows, "bads": [450, 100, 40, 2 * defaults, defaults]})
    loans = pd.concat([counts.assign(bad=1, n=counts.bads), counts.assign(bad=0, n=counts.rows - counts.bads)])
    loans = loans.loc[:, ["late", "bad"]].iloc[np.repeat(np.arange(10), loans["n"])]
    steps = np.diff(glm("bad ~ s(late)", loans).predict(counts))
    assert (steps.min() > -1e-12) == (shape == "monotone")


def test_a_variant_is_the_same_whatever_else_the_run_fits(tmp_path):
    loans = simulated(lambda x, z: 6 * (x - 0.5) * np.sign(z - 0.5), 1500).rename(columns={"bad": "default"}) * 1
    paired = {"paired": {"formula": "default ~ s(.)", "pairs": 1}}
    alone, beside = (
        creditglm.run(write_study(tmp_path / str(len(formulas)), loans, formulas=formulas)).models["paired-logit"]
        for formulas in (paired, {"a": "default ~ s(.)"} | paired)
    )
    assert len(alone.record.smooths) == 4
    np.testing.assert_array_equal(alone.beta, beside.beta)


def test_blanks_declared_codes_and_rare_levels_get_their_own_effects():
    rng = np.random.default_rng(0)
    late, kind = rng.poisson(0.7, 20_000).astype(float), rng.choice(["a", "b"], 20_000).astype(object)
    rate = special.expit(-3 + 0.8 * late)
    late[:300], rate[:300], late[300:900], rate[300:900] = 98, 0.1, np.nan, 0.4
    loans = pd.DataFrame({"late": late, "kind": kind, "bad": rng.random(20_000) < rate})
    loans.loc[1000:1002, ["kind", "bad"]] = "rare", False
    with warnings.catch_warnings(action="error"):
        model = glm("bad ~ s(.) + s(late, special = 98)", loans)
    applicants = pd.DataFrame({"late": [0, 3, 98, None, 0], "kind": ["a"] * 4 + ["rare"]})
    seen = loans["bad"][:300].mean(), loans["bad"][300:900].mean()
    np.testing.assert_allclose(model.predict(applicants), [0.047, 0.354, *seen, 0.047], atol=0.015)
    stored = creditglm.Model.from_json(model.to_json(), "it")
    pd.testing.assert_frame_equal(stored.score(applicants, 0.2), model.score(applicants, 0.2))


def test_it_stands_beside_ordinary_terms_weights_and_an_offset():
    loans = book(3000).assign(twin=lambda frame: 2 * frame["age"], w=0.37)
    formula = "default ~ s(rate) + age + twin + grade + offset(age / 100)"
    model, plain = glm(formula, loans), glm(formula.replace("s(rate)", "rate"), loans)
    assert np.isnan(model.params["twin"])
    np.testing.assert_allclose(model.params[["age", "gradeC"]], plain.params[["age", "gradeC"]], rtol=0.03)
    np.testing.assert_allclose(glm(formula, loans, weights="w").predict(loans), model.predict(loans), atol=1e-6)
    assert "s(rate)1" not in model.summary()


def test_a_level_with_one_outcome_beside_it_gets_no_certainty():
    loans = book(2000)
    loans.loc[:7, ["grade", "default"]] = "E", 0
    assert glm("default ~ s(rate) + grade", loans).predict(loans[:8]).min() > 0.002


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ("s(rate):age", {}, "cannot be crossed"),
        ("log(s(rate))", {}, "one number for each row"),
        ("s(grade, monotone = '+')", {}, "one column of numbers"),
        ("s(rate, monotone = TRUE)", {}, "how the default rate may move"),
        ("s(rate)", {"penalty": "l2"}, "their own penalties"),
        ("rate + age", {"pairs": 2}, "among the columns in s"),
    ],
)
def test_what_cannot_be_meant_is_refused(terms, options, message):
    with pytest.raises(creditglm.CreditGLMError, match=message):
        glm(f"default ~ {terms}", book(), **options)


def test_the_classifier_takes_them():
    loans = simulated(lambda x, z: 6 * (x - 0.5) * np.sign(z - 0.5), 4000)
    classifier = GLMClassifier("~ s(.)", pairs=1).fit(loans.drop(columns="bad"), loans["bad"])
    assert classifier.score(loans.drop(columns="bad"), loans["bad"]) > 0.75  # at best 0.785, and 0.5 without the pair


def test_a_run_obeys_the_signs_and_shows_each_effect(tmp_path):
    formulas = {"a": {"formula": "default ~ s(rate) + s(age) + s(grade) + s(rate, grade)", "pairs": 1}}
    result = creditglm.run(study := write_study(tmp_path, book(3000), formulas=formulas, gates={"signs": {"age": "+"}}))
    assert result.models["a-logit"].smooth_tables()["s(age)"]["effect"].is_monotonic_increasing  # the truth falls
    run_id = result.variants[0]["mlflow_run_id"]
    assert {"effect-01.png", "smooth_terms.csv"} <= set(store_of(study).artifact_paths(run_id))
    assert [key for key in store_of(study).client.get_run(run_id).data.metrics if key.startswith("coef/")] == [
        "coef/Intercept"
    ]
    assert "Effect of s(rate)" in cli("show", study)
    cli("report", study, "-o", tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text().count("The effect of a smooth term") >= 2


def test_on_give_me_some_credit_the_unedited_winner_treats_lateness_rightly(tmp_path):
    path, study = data_file("give_me_some_credit.csv"), tmp_path / "study.yaml"
    cli("init", path, "--target", "SeriousDlqin2yrs", "--event", 1, "-o", study)
    result, loans = creditglm.run(study), pd.read_csv(path)
    model = result.models[result.winner]
    assert not result.failed_gates
    assert model.record.profile.auc > 0.83
    for column in loans.filter(regex="Days"):
        pds = [
            model.score(loans[:2000].assign(**{column: times}), accept_scale=[column])["probability"]
            for times in range(9)
        ]
        assert np.nanmin(np.diff(pds, axis=0)) > -1e-12
        assert not names(model.score(loans[loans[column] == 0]), column).any()
