"""How rows fall into parts changes no result, and what is said to be of all rows is."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn import metrics

import creditglm
from creditglm.study.loading import load_study
from creditglm.training.reproduce import with_training_rows
from creditglm.training.stages import Stages
from support import book, cli, make_champion, write_study

FORMULAS = {
    "plain": "default ~ ns(rate, 3) + log(income) + age + grade * home + branch + flag + offset(age / 100)",
    "smooth": {"formula": "default ~ s(rate) + s(age) + s(grade) + s(branch) + flag", "pairs": 1},
    "card": {"formula": "default ~ woe(rate) + woe(age) + woe(grade) + woe(income)", "select": 3},
    "lasso": {"formula": "default ~ rate + age + grade", "penalty": "l1", "C": 0.1},
    "separated": "default ~ rate + product",
}


def awkward_book(rows=6000, seed=0):
    """In order of time. It has rare labels, a label and blanks that come late, and two spellings of one label."""
    rng, loans = np.random.default_rng(seed), book(rows, seed)
    place = np.arange(rows)
    loans["home"] = loans["home"].mask((place > 0.8 * rows) & (loans["home"] == "rent"), "RENT")
    return loans.assign(
        loan_id=[f"L{number}" for number in place],
        made=pd.Timestamp("2021-01-01") + pd.to_timedelta(place // 10, unit="D"),
        age=loans["age"].mask((place > rows / 2) & (rng.random(rows) < 0.02)),
        branch=rng.choice(list("abcdefgh"), rows, p=[0.5, 0.3, 0.18, 0.015, 0.003, 0.001, 0.0005, 0.0005]),
        flag=(rng.random(rows) < 0.004).astype(int),
        product=np.where((loans["default"] == 0) & (rng.random(rows) < 0.01), "staff", "retail"),
        remark=np.where(place > 0.7 * rows, "late", None),
        borrower=rng.integers(0, rows // 3, rows),
        weight=rng.uniform(0.5, 2, rows).round(2),
    )


def saved(loans, folder, form, rng):
    """The study's `data`, for files of uneven sizes."""
    (folder / "loans").mkdir(parents=True)
    cuts = [0, *np.sort(rng.choice(len(loans), 4, replace=False)), len(loans)]
    for place in range(len(cuts) - 1):
        some, path = loans[cuts[place] : cuts[place + 1]], folder / "loans" / f"{place}.{form}"
        if form == "csv":
            some.to_csv(path, index=False)
        else:
            some.to_parquet(path, index=False, row_group_size=int(rng.integers(200, 2000)))
    return "loans/*.csv" if form == "csv" else "loans"


def assert_close(found, expected, tolerance):
    assert found.index.equals(expected.index)
    differ = ~np.isclose(found, expected, tolerance, tolerance / 10, equal_nan=True)
    assert not differ.any(), pd.DataFrame({"found": found[differ], "expected": expected[differ]}).to_string()


def figures(study):
    evaluation = Stages(load_study(study)).evaluation
    assert not evaluation.failed
    found = {"counts": pd.Series(evaluation.counts)}
    for one in evaluation.results:
        model = one.model
        found[one.variant.name] = pd.concat(
            [model.params, model.bse, pd.Series(one.metrics), pd.Series(model.record.baseline), one.sweep["tp"]]
        )
    return evaluation.split.data.fingerprint, pd.concat(found)


@pytest.mark.parametrize(
    "keys",
    [
        {"points": {"whole": True}, "long_run_default_rate": 0.1, "prohibited": ["remark"]},
        {"weights": "weight", "split": {"group": "borrower"}, "pool_below": 12},
        {"id": "loan_id", "split": {"date": "made"}, "expect": {"income": {"max": 90_000, "on_fail": "drop"}}},
    ],
    ids=["at random", "by group", "by date"],
)
def test_the_way_rows_fall_into_parts_changes_no_result(tmp_path, in_parts, keys):
    rng, loans, found = np.random.default_rng(len(str(keys))), awkward_book(), []
    for form in ("parquet", "csv"):
        in_parts(int(rng.integers(400, 2500)), sample=2500)
        data = saved(loans, tmp_path / form, form, rng)
        found.append(figures(write_study(tmp_path / form, data=data, formulas=FORMULAS, **keys)))
    assert found[0][0] == found[1][0]
    assert_close(found[0][1], found[1][1], 1e-5)


def test_with_all_rows_in_the_sample_it_is_the_run_in_memory(tmp_path, in_parts):
    keys = {"id": "loan_id", "economics": {"exposure": "income", "lgd": 0.4, "margin": 0.1}, "weights": "weight"}
    study = write_study(tmp_path, awkward_book(), formulas=FORMULAS, **keys)
    fingerprint, whole = figures(study)
    in_parts(900)
    in_pieces = figures(study)
    assert in_pieces[0] == fingerprint
    # Rows of all but the same probability count as tied, which these show where there are so few.
    moved_by_ties = ["test_hosmer_lemeshow_p", "test_ks", "test_average_precision"]
    compared = whole.drop(moved_by_ties, level=1)
    found = in_pieces[1].drop([*moved_by_ties, "train_rows_in_sample", "test_rows_in_sample"], level=1)
    assert_close(found, compared, 1e-3)


def test_fits_and_test_metrics_are_of_every_row(tmp_path, in_parts):
    in_parts(3000, sample=3000)
    formula = "default ~ rate + age + grade + home"
    loans = book(20_000).assign(borrower=np.arange(20_000) % 7000)
    study = write_study(tmp_path, loans, formulas={"full": formula}, links=["probit"], split={"group": "borrower"})
    result = creditglm.run(study)
    assert "The final fits and the test metrics are on all rows" in result.summary()
    assert result.counts["train_rows_in_sample"] < 4000

    cli("rows", study, "-o", tmp_path / "rows.parquet")
    rows = pd.read_parquet(tmp_path / "rows.parquet").astype({"default": int})
    assert rows["(line)"].tolist() == list(range(2, 20_002))
    assert rows["fold"].count() == result.counts["oof_rows"]
    train, test = rows[rows["sample"] == "train"], rows[rows["sample"] == "test"]
    glm = smf.glm(formula, train, family=sm.families.Binomial(sm.families.links.Probit()))
    theirs, model, found = glm.fit(tol=1e-12), result.models["full-probit"], result.variants[0]["metrics"]
    np.testing.assert_allclose(np.sort(model.params), np.sort(theirs.params), atol=1e-7)
    np.testing.assert_allclose(np.sort(model.bse), np.sort(theirs.bse), rtol=1e-6)
    assert (model.deviance, model.null_deviance) == pytest.approx((theirs.deviance, theirs.null_deviance))

    bad, probability = test["default"], theirs.predict(test)
    assert found["test_auc"] == pytest.approx(metrics.roc_auc_score(bad, probability), abs=2e-5)
    assert found["test_log_loss"] == pytest.approx(metrics.log_loss(bad, probability), abs=1e-5)
    counts = metrics.confusion_matrix(bad, probability > found["cutoff"]).ravel().tolist()
    assert [found[f"test_{key}"] for key in ("tn", "fp", "fn", "tp")] == counts

    [fitted] = with_training_rows([model], ["full"], Stages(load_study(study)))
    in_memory = creditglm.glm(formula, train, link="probit")
    pd.testing.assert_frame_equal(fitted.term_tests(), in_memory.term_tests(), rtol=1e-5)
    pd.testing.assert_frame_equal(fitted.clustered_table("borrower"), in_memory.clustered_table("borrower"), rtol=1e-4)
    assert "estimated events" in cli("show", study)


def test_a_sample_that_favours_defaults_leaves_no_mark_on_the_model(tmp_path, in_parts):
    loans = book(60_000)
    loans = loans[(loans["default"] == 0) | (np.arange(len(loans)) % 15 == 0)]
    loans = loans.assign(rate=loans["rate"].mask(np.arange(len(loans)) % 50 == 0))
    in_parts(8000, sample=8000)
    study = write_study(tmp_path, loans, formulas={"full": "default ~ rate + grade + I(age > mean(age))"})
    stages = Stages(load_study(study))
    [result], sample = stages.evaluation.results, stages.split.train
    assert sample.event.mean() > 3 * loans["default"].mean()
    assert np.average(sample.event, weights=sample.weights) == pytest.approx(loans["default"].mean(), rel=0.1)
    record = result.model.record
    assert record.encoding.columns["rate"].fill == pytest.approx(loans["rate"].median(), abs=0.3)
    shares = np.array(record.profile.columns["grade"].counts[:4]) / sum(record.profile.columns["grade"].counts)
    np.testing.assert_allclose(shares, loans["grade"].value_counts(normalize=True).sort_index(), atol=0.015)


def test_an_interval_that_the_sample_misses_still_gets_its_coefficient(tmp_path, in_parts):
    loans = book(20_000).assign(loan_id=np.arange(20_000), rate=lambda loans: loans["rate"].clip(upper=19))
    loans.loc[loans.index[::1400], "rate"] = np.linspace(19.1, 19.5, 15)
    loans.loc[loans.index[7::20], "rate"] = 20
    formulas = {"bands": "default ~ cut(rate, c(0, 10, 19, 19.9, 21))"}
    study = write_study(tmp_path, loans, formulas=formulas, id="loan_id")
    [whole] = Stages(load_study(study)).fits
    in_parts(5000, sample=400)
    stages = Stages(load_study(study))
    assert not stages.split.train.frame["rate"].between(19.01, 19.9).any()
    pd.testing.assert_series_equal(stages.fits[0].model.params, whole.model.params, atol=1e-6)


def test_monitoring_adds_up(tmp_path, in_parts):
    def made(seed):
        return awkward_book(seed=seed).assign(loan_id=lambda loans: f"{seed}-" + loans["loan_id"])

    study = write_study(tmp_path, made(0), id="loan_id", date="made", prohibited=["home"])
    creditglm.run(study)
    make_champion(study)
    batch = made(1).assign(loan_id=np.arange(6000) % 900, rate=lambda loans: loans["rate"] + 2)
    batch.assign(made=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(6000) // 40, unit="D")).to_csv(
        tmp_path / "new.csv", index=False
    )

    def readings():
        found = json.loads(cli("monitor", study, tmp_path / "new.csv", "--json", code=1))
        tables = [pd.DataFrame(one["readings"]).assign(rows=one["rows_with_outcomes"]) for one in found["periods"]]
        return pd.concat([pd.DataFrame(found["readings"]), *tables]), found["alerts"]

    whole, alerts = readings()
    in_parts(700)
    pd.testing.assert_frame_equal(readings()[0], whole, atol=2e-4)
    assert any(alert.startswith("rate: PSI") for alert in alerts)
