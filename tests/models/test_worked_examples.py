"""Four published teaching examples, with the publications' errors put right."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from creditglm import glm
from creditglm.metrics.confusion import confusion
from creditglm.metrics.scored import Scored
from support import read

CODED = [
    "Account.Balance",
    "Payment.Status.of.Previous.Credit",
    "Purpose",
    "Length.of.current.employment",
    "Sex...Marital.Status",
]


def test_creditability_from_five_categories():
    training = read("german_credit_coded.csv").sample(700, random_state=0)
    model = glm(f"Creditability ~ {' + '.join(CODED)}", training, 1, categorical=CODED, event_is="good")
    assert (len(model.params), model.metrics["df_null"], model.metrics["df_residual"]) == (24, 699, 676)
    assert {"(Intercept)", "Account.Balance2", "Purpose10"} <= set(model.params.index)

    codes = [4, 2, 1, 4, 2]
    terms = ["(Intercept)", *(f"{name}{code}" for name, code in zip(CODED, codes, strict=True))]
    published = dict(zip(terms, [-2.1396, 1.8129, 1.1462, 0.8587, 0.5960, 0.2572], strict=True))
    entries = tuple(
        one.model_copy(update={"estimate": published.get(one.term, 0)}) for one in model.record.coefficients
    )
    model, applicant = model.changed(coefficients=entries), dict(zip(CODED, codes, strict=True))
    assert model.predict(applicant).item() == pytest.approx(0.9263139694, abs=1e-10)
    assert model.classify(applicant, 0.6).item() == 1
    assert model.score(applicant, 0.6)["decision"].item() == "approve"


def test_one_hot_encoding_and_two_column_probabilities():
    loans = read("consumer_loans_raw.csv").dropna()
    model = glm("loan_status ~ person_emp_length", loans, penalty="l2")
    assert len(loans) == 28_638
    assert model.params.tolist() == pytest.approx([-1.03579, -0.05513], abs=2e-4)

    model = glm("loan_status ~ loan_int_rate + loan_intent", loans, penalty="l2")
    features = pd.get_dummies(loans[["loan_int_rate", "loan_intent"]])
    oracle = LogisticRegression(tol=1e-10, max_iter=5000).fit(features, loans["loan_status"])
    assert len(model.params) == 1 + features.shape[1]
    np.testing.assert_allclose(model.predict_proba(loans), oracle.predict_proba(features), atol=1e-5)


@pytest.mark.parametrize(
    ("right", "estimates", "errors", "deviance", "aic", "mcfadden"),
    [
        ("Income + Lot_Size", [-25.9382, 0.1109, 0.9638], [11.487, 0.0543, 0.4628], 15.323, 21.32, 0.54),
        ("Lot_Size", [-12.187, 0.642], [5.241, 0.274], 24.718, 28.72, 0.26),
        ("Income", [-5.7937, 0.0860], [2.4695, 0.0366], 23.984, 27.98, 0.28),
        ("I(Lot_Size <= mean(Lot_Size))", [1.099, -2.197], [0.667, 0.943], 26.992, 30.99, 0.1887),
    ],
)
def test_deviance_and_pseudo_r2_on_24_households(right, estimates, errors, deviance, aic, mcfadden):
    model = glm(f"Ownership ~ {right}", read("riding_mowers.csv"), "Owner")
    np.testing.assert_allclose([model.params, model.bse], [estimates, errors], atol=6e-4)
    assert [model.null_deviance, model.deviance] == pytest.approx([33.271, deviance], abs=5e-4)
    assert [model.aic, model.metrics["mcfadden_r2"]] == pytest.approx([aic, mcfadden], abs=5e-3)


def test_the_households_residuals_test_and_cross_table():
    model = glm("Ownership ~ Income + Lot_Size", read("riding_mowers.csv"), "Owner")
    assert model.record.statistics.residual_quantiles == pytest.approx(
        [-1.7404, -0.2969, 0.0044, 0.4475, 1.8682], abs=1e-4
    )
    assert model.metrics["lr_p_value"] == pytest.approx(0.000127, abs=5e-7)
    table = model.cross_table("I(Lot_Size <= 18.95)")
    np.testing.assert_allclose(table[["events", "non_events", "log_odds"]], [[9, 3, 1.099], [3, 9, -1.099]], atol=5e-4)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
def test_accuracy_rewards_approving_everyone(link):
    model, test = glm("loan_status ~ .", read("loans_train.csv"), link=link), read("loans_test.csv")
    scored = Scored(model.predict(test).to_numpy(), test["loan_status"].to_numpy() == 1, np.ones(len(test)))
    none, everyone = confusion(scored, [0, 1]).to_dict("records")
    assert (none["sensitivity"], none["specificity"], everyone["sensitivity"], everyone["tn"]) == (1, 0, 0, 8660)
    assert everyone["accuracy"] == everyone["baseline_accuracy"] == pytest.approx(0.8931, abs=5e-5)
    assert ("odds_ratio" in model.coefficient_table()) == (link == "logit")
