"""Numbers that nearly repeat each other, and the decline reasons that they give."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import creditglm
from databases import assert_same_scores, scores_in


def loans_with_instalments(seed, per_amount=-1.5, rows=4000):
    """Larger loans are riskier. Beside its instalment, a larger amount means a longer term, which is safer."""
    rng = np.random.default_rng(seed)
    size, age = rng.normal(size=(2, rows))
    monthly = size + 0.25 * rng.normal(size=rows)
    bad = rng.random(rows) < expit(-1.5 + per_amount * size + (0.6 - per_amount) * monthly - 0.5 * age)
    columns = {"amount": 20_000 + 4000 * size, "instalment": 500 + 100 * monthly, "age": 45 + 6 * age}
    return pd.DataFrame(columns).round(1).assign(default=bad.astype(int))


def names(scores, column):
    return scores.filter(like="reason").eq(column).any(axis="columns")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("event_is", ["bad", "good"])
def test_the_reason_is_their_sum_and_never_a_small_loan(seed, event_is):
    loans = loans_with_instalments(seed)
    model = creditglm.glm("default ~ .", loans, int(event_is == "bad"), event_is=event_is)
    scores = model.score(loans, 0.15 if event_is == "bad" else 0.85)
    numbers = loans.drop(columns="default")
    effects = (numbers - numbers.mean()) * model.params[numbers.columns] * (1 if event_is == "bad" else -1)
    declined, together = scores["decision"] == "decline", effects["amount"] + effects["instalment"]
    assert (declined & (effects["amount"] > 0.2)).sum() > 100  # small loans, whose amount alone would be a reason

    assert not names(scores, "amount").any()
    is_a_reason = declined & (together > 0) & (effects["instalment"] > 0)
    assert names(scores, "instalment").equals(is_a_reason)
    assert scores["reason_1"].eq("instalment").equals(is_a_reason & (together > effects["age"]))


def test_alike_numbers_that_agree_are_each_a_reason():
    loans = loans_with_instalments(0, per_amount=0.3, rows=20_000)
    scores = creditglm.glm("default ~ .", loans).score(loans, 0.15)
    assert names(scores, "amount").sum() > 1000 < names(scores, "instalment").sum()


@pytest.mark.parametrize("terms", [".", "amount * age + instalment", "s(amount, monotone = '-') + s(instalment) + age"])
def test_the_stored_model_and_its_query_give_the_same_reasons(terms):
    loans = loans_with_instalments(0)
    model = creditglm.Model.from_json(creditglm.glm(f"default ~ {terms}", loans).changed(cutoff=0.15).to_json(), "it")
    scores = model.score(loans)
    assert not names(scores, "amount").any()
    found = scores_in("duckdb", model, loans.reset_index(names="n"))
    assert_same_scores(found, scores[found.columns])
