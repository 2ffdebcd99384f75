"""Every decline has its principal reason, and each reason says truly which way the value is wrong."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import creditglm
import invented
from creditglm import glm
from support import book, cli, names, write_study

GROUPS = {"the loan": ("amount", "instalment")}


def loans_with_instalments(seed, rows=4000):
    """Larger loans are riskier. Beside its instalment, a larger amount means a longer term, which is safer."""
    rng = np.random.default_rng(seed)
    size, age = rng.normal(size=(2, rows))
    monthly = size + 0.25 * rng.normal(size=rows)
    bad = rng.random(rows) < expit(-1.5 - 1.5 * size + 2.1 * monthly - 0.5 * age)
    columns = {"amount": 20_000 + 4000 * size, "instalment": 500 + 100 * monthly, "age": 45 + 6 * age}
    return pd.DataFrame(columns).round(1).assign(default=bad.astype(int))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("event_is", ["bad", "good"])
def test_a_group_counts_by_its_sum_and_names_the_member_that_is_furthest_behind(seed, event_is):
    loans = loans_with_instalments(seed)
    model = glm("default ~ .", loans, int(event_is == "bad"), event_is=event_is).changed(reason_groups=GROUPS)
    scores = model.score(loans, 0.25 if event_is == "bad" else 0.75)
    numbers = loans.drop(columns="default")
    effects = (numbers - numbers.mean()) * model.params[numbers.columns] * (1 if event_is == "bad" else -1)
    together = effects["amount"] + effects["instalment"]
    is_a_reason = (scores["decision"] == "decline") & (together > 0)
    assert names(scores, "amount").equals(is_a_reason & (effects["amount"] > effects["instalment"]))
    assert names(scores, "instalment").equals(is_a_reason & (effects["amount"] < effects["instalment"]))
    assert (
        scores["reason_1"].eq("age is too low").equals((scores["decision"] == "decline") & (effects["age"] > together))
    )


@pytest.mark.parametrize("spread", [0.3, 0.32])
def test_the_first_reason_is_the_largest_whatever_the_order_of_the_rows(spread):
    loans, formula = invented.debt_and_income(spread=spread), "bad ~ log(debt) + log(income) + score"
    model, shuffled = glm(formula, loans), glm(formula, loans.sample(frac=1, random_state=0))
    scores = model.score(loans, 0.2)
    terms = pd.DataFrame({"debt is too high": np.log(loans.debt), "income is too low": np.log(loans.income)})
    terms["score is too low"] = loans["score"]
    largest = ((terms - terms.mean()) * model.params.to_numpy()[1:]).idxmax(axis="columns")
    declined = scores["decision"] == "decline"
    assert scores["reason_1"][declined].tolist() == largest[declined].tolist()
    assert shuffled.score(loans, 0.2).filter(like="reason").equals(scores.filter(like="reason"))


@pytest.mark.parametrize("settings", [{"pairs": 3}, {"select": 3}])
def test_the_order_of_the_rows_changes_no_learned_model(settings):
    loans = book(3000)
    loans["default"] |= (loans["rate"] > 14) & (loans["age"] > 55)
    one, other = (glm("default ~ s(.)", loans.sample(frac=1, random_state=seed), **settings) for seed in (0, 1))
    pd.testing.assert_frame_equal(one.score(loans, 0.3), other.score(loans, 0.3), atol=1e-5)


@pytest.mark.parametrize("terms", ["rate + age + grade", "s(rate) + s(age) + s(grade)", "woe(rate) + woe(age) + grade"])
def test_a_strict_cutoff_leaves_no_decline_without_a_reason(terms):
    loans = book(3000)
    model = glm(f"default ~ {terms}", loans)
    scores = model.score(loans, float(model.predict(loans).quantile(0.02)))
    assert scores["reason_1"].notna().equals(scores["decision"] == "decline")
    better_than_average = pd.DataFrame({"rate": [3.0, 9.0], "age": [50, 69], "grade": "A"})
    assert model.score(better_than_average, 0.001)["reason_1"].tolist() == ["age is too low", "rate is too high"]


@pytest.mark.parametrize("term", ["s(x)", "poly(x, 2)", "ns(x, 4)", "x + I(x^2)", "cut(x, c(-9, -1, 1, 9))"])
@pytest.mark.parametrize(("curve", "below", "above"), [(1, "low", "high"), (-1, "high", "low")])
def test_an_effect_that_turns_is_worded_by_the_side_of_the_turn(term, curve, below, above):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 8000).round(2)
    model = glm(f"bad ~ {term}", pd.DataFrame({"x": x, "bad": rng.logistic(size=8000) < curve * (x**2 - 1.3)}))
    reach = 1.7 if curve > 0 else 0.5
    reasons = model.score(pd.DataFrame({"x": [-reach, reach]}), 0.3)["reason_1"].tolist()
    assert reasons[0] == f"x is too {below}"
    if not (term.startswith("cut") and curve < 0):  # its peak is flat, and so has no sides
        assert reasons[1] == f"x is too {above}"


def test_a_number_whose_direction_depends_on_a_plain_interaction_gets_no_false_word():
    rng = np.random.default_rng(0)
    loans = pd.DataFrame({"x": rng.normal(size=4000), "kind": rng.choice(["a", "b"], 4000)})
    loans["bad"] = rng.logistic(size=4000) < loans["x"] * np.where(loans["kind"] == "a", 1, -1)
    reasons = glm("bad ~ x * kind", loans).score(loans, 0.6).filter(like="reason").stack().dropna()
    assert set(reasons[reasons.str.startswith("x")]) == {"x in combination with kind"}


def test_a_number_at_its_safest_is_never_too_high():
    rng = np.random.default_rng(0)
    late = np.where(rng.random(6000) < 0.4, np.nan, rng.poisson(0.5, 6000))
    loans = pd.DataFrame({"late": late, "bad": rng.logistic(size=6000) < np.nan_to_num(late - 1, nan=-4)})
    reasons = glm("bad ~ s(late)", loans).score(pd.DataFrame({"late": [0, 1]}), 0.1)["reason_1"]
    assert reasons.tolist() == ["late has a value, and a blank or a code is safer", "late is too high"]


def test_an_unedited_study_names_a_bureau_code(tmp_path):
    (loans := invented.bureau_codes()).to_csv(tmp_path / "loans.csv", index=False)
    cli("init", tmp_path / "loans.csv", "--target", "bad", "--event", 1, "-o", study := tmp_path / "study.yaml")
    for model in creditglm.run(study).models.values():
        reasons = model.score(loans[loans["utilisation"] == -9]).filter(like="reason").stack().dropna()
        assert len(reasons)
        assert reasons.str.endswith("has the code -9").all()


def test_the_study_words_each_way_and_each_group(tmp_path):
    loans = book(3000).assign(quoted=lambda loans: loans["age"] + 1)
    loans.loc[::10, ["rate", "default"]] = np.nan, 1
    loans.loc[1::10, ["rate", "default"]] = -9, 1
    keys = {
        "formulas": {"a": "default ~ s(rate) + s(age) + s(quoted) + grade"},
        "expect": {"rate": {"special": -9}},
        "cutoff": 0.01,
        "reason_groups": {"youth": ["Age", "quoted"]},
        "reasons": {
            "rate": {"high": "Costly", "missing": "No rate", "values": {"-9": "No record"}},
            "grade": {"values": {"d": "Weak grade"}},
            "youth": "Short history",
        },
    }
    model = creditglm.Model.from_json(
        creditglm.run(write_study(tmp_path, loans, **keys)).models["a-logit"].to_json(), "it"
    )
    applicants = pd.DataFrame({"rate": [20, None, -9, 3, 3, 3], "age": [69] * 5 + [18], "grade": list("AAADCA")})
    reasons = model.score(applicants.assign(quoted=applicants["age"] + 1))["reason_1"].tolist()
    assert reasons == ["Costly", "No rate", "No record", "Weak grade", "grade is C", "Short history"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"reason_groups": {"a": ["rate", "age"], "b": ["Rate"]}}, "twice"),
        ({"reason_groups": {"a": ["rate", "aeg"]}}, "aeg"),
        ({"reason_groups": {"a": ["rate", "age"]}, "reasons": {"a": {"high": "x"}}}, "must be one text"),
    ],
)
def test_groups_that_cannot_be_meant_are_refused(tmp_path, keys, message):
    assert message in cli("check", write_study(tmp_path, **keys), code=1)


def test_a_wording_that_can_never_be_used_is_pointed_out(tmp_path):
    said = cli("check", write_study(tmp_path, reasons={"grade": {"high": "x", "values": {"a": "y", "Z": "z"}}}))
    assert "that column is a category" in said
    assert '"Z"' in said
    assert '"a"' not in said
    assert "Did you mean" in cli("check", write_study(tmp_path, reasons={"rate": {"hihg": "x"}}), code=1)
