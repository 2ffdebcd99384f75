"""A validator gets the report, the figures and the rows of exactly the version that is to be approved."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn.metrics import roc_auc_score

import creditglm
from creditglm.data.splitting import split_rows
from support import book, cli, edit, history, make_champion, store_of, write_study


def report(study, *options):
    cli("report", study, "-o", page := study.with_name("report.html"), *options)
    return page.read_text()


def test_each_version_has_its_own_report_whatever_came_later(trained):
    cli("register", trained, "small-logit")
    cli("reject", trained, 1, "--by", "validator", "--reason", "<too complex>")
    edit(trained, formulas={"other": "default ~ grade"})
    book(3000, seed=8).assign(loan_id=range(3000)).to_csv(trained.with_name("loans.csv"), index=False)
    creditglm.run(trained)

    first, second = (report(trained, "--version", number) for number in (1, 2))
    for expected in (
        "version 1, full-logit",
        "it is rejected.",
        "&lt;too complex&gt;",
        "default ~ rate + age + grade</pre>",
    ):
        assert expected in first
    for expected in (
        "in place of the winner, full-logit",
        "<pre>default ~ rate</pre>",
        history(trained)["events"][1]["model_sha256"],
    ):
        assert expected in second
    assert f"{creditglm.load(trained, 2).record.profile.auc:.4f}, 95% interval" in second
    assert "version 3, other-logit" in report(trained)
    assert "unfair-logit" in cli("compare", trained, "--version", 2)
    shown = cli("show", trained, "--version", 2)
    assert shown.startswith("Formula: default ~ rate\n")
    assert "The data has changed since" in shown


def test_a_report_that_needs_rows_which_are_gone_says_so(trained):
    trained.with_name("loans.csv").rename(trained.with_name("archive.csv"))
    assert "is version 2" in cli("register", trained, "small-logit")
    assert "needs its run's rows" in cli("report", trained, "--version", 2, "-o", trained.with_name("r.html"), code=1)
    edit(trained, data="archive.csv", cutoff=0.5)
    assert "<b>small-logit passed" in report(trained, "--version", 2)


@pytest.mark.parametrize("split", [{"seed": 3}, {"test_data": "test.csv"}])
def test_the_rows_reproduce_the_fit_and_the_auc_elsewhere(tmp_path, split):
    loans = book()
    loans.loc[5, "age"] = 500
    book(200, seed=1).assign(sample="own").replace({"grade": {"D": "new"}}).to_csv(tmp_path / "test.csv", index=False)
    study = write_study(tmp_path, loans, split=split, expect={"age": {"max": 100, "on_fail": "drop"}})
    result = json.loads(cli("run", study, "--json"))
    if "test_data" in split:
        (tmp_path / "test.csv").rename(tmp_path / "moved.csv")
        edit(study, split={"test_data": "moved.csv"}, cutoff=0.4)
    cli("rows", study, "small-logit", "-o", tmp_path / "rows.csv")
    rows = pd.read_csv(tmp_path / "rows.csv")
    train, test = (rows[rows["(sample)" if "test_data" in split else "sample"] == side] for side in ("train", "test"))
    [small] = [one for one in result["variants"] if one["name"] == "small-logit"]
    estimates = [one["estimate"] for one in small["coefficients"]]
    np.testing.assert_allclose(smf.logit("default ~ rate", train).fit(disp=False).params, estimates, rtol=1e-6)
    assert roc_auc_score(test["default"], test["probability"]) == pytest.approx(small["metrics"]["test_auc"])
    assert train["rate"].tolist() == loans["rate"][train["(line)"] - 2].tolist()
    assert (set(train["fold"]), test["fold"].count(), 7 in set(train["(line)"])) == ({1, 2, 3, 4, 5}, 0, False)
    assert "is the data itself" in cli("rows", study, "-o", tmp_path / "loans.csv", code=1)


def test_a_variant_without_a_cutoff_is_not_registered(tmp_path):
    formulas = {"flat": "default ~ home", "full": "default ~ rate + age + grade"}
    creditglm.run(study := write_study(tmp_path, formulas=formulas, cutoff={"max_bad_rate": 0.08}))
    assert "flat-logit has no cutoff" in cli("register", study, "flat-logit", code=1)


def test_what_the_gates_let_through_is_pointed_out(live):
    loans = book(250, seed=2).replace({"grade": {"D": "E"}}).assign(loan_id=range(250))
    loans.to_csv(live.with_name("loans.csv"), index=False)
    edit(live, formulas={"wide": "default ~ grade * rate * age"})
    caveats = " ".join(json.loads(cli("run", live, "--json"))["caveats"])
    for expected in (
        "test rows have only",
        "16 coefficients for",
        "nearly repeat",
        "and the champion on 2,",
        'never saw: "E"',
    ):
        assert expected in caveats
    assert "<li>The test rows have only" in report(live)


def test_a_sign_holds_for_a_binned_column_and_fails_if_that_leaves_it_no_effect(tmp_path):
    signs = {"Rate": "+", "age": "+"}
    study = write_study(
        tmp_path, book(3000), formulas={"card": "default ~ woe(rate) + woe(age)"}, gates={"signs": signs}
    )
    signs = creditglm.run(study).gates[-2]
    assert str(signs) == "FAILED: the probability does not move with age (required: Rate +, age +)"


def test_a_release_that_cleans_the_data_otherwise_gives_a_new_version_and_no_false_rows(live, monkeypatch):
    def stricter(data, rule):
        return split_rows(
            replace(data, parts=data.parts.viewed(lambda part: part.take(np.arange(100, len(part.keys))))), rule
        )

    monkeypatch.setattr("creditglm.training.stages.split_rows", stricter)
    assert "no longer cleaned and split" in cli("rows", live, "--version", 1, "-o", live.with_name("r.csv"), code=1)
    assert [creditglm.run(live).registered_version for _ in range(2)] == [2, 2]
    assert "This is version 2" in report(live)


def test_a_sign_is_not_as_expected_where_nothing_was_estimated(tmp_path):
    loans = book().assign(twin=lambda frame: 2 * frame["rate"])
    study = write_study(tmp_path, loans, formulas={"a": "default ~ rate + twin"}, gates={"signs": {"twin": "+"}})
    assert creditglm.run(study).gates[-2].figure == "twin is not estimated"


def test_a_variant_that_is_registered_later_is_held_against_the_champion_of_that_day(live):
    assert re.search(r"champion \w+: AUC [\d.]+ against the champion's", cli("register", live, "small-logit"))
    page = report(live, "--version", 2)
    assert "no champion" not in page
    assert "for the champion, version 1" in page
    assert history(live)["events"][-1]["champion_version"] == 1


def test_without_its_rows_it_does_not_pass_for_compared(live):
    live.with_name("loans.csv").unlink()
    assert "champion FAILED: it has not been held against version 1" in cli("register", live, "small-logit")


@pytest.mark.parametrize("has_rows", [True, False])
def test_a_report_follows_a_gate_that_was_redone(trained, has_rows):
    cli("register", trained, "small-logit")
    make_champion(trained, 2)
    assert "The champion is now version 2, which this report does not" in report(trained, "--version", 1)
    make_champion(trained, 1)
    if not has_rows:
        trained.with_name("loans.csv").unlink()
    page = report(trained, "--version", 1)
    assert "It has since been held against version 2, and passed: AUC" in page
    assert ("for the champion, version 2" in page) == ("no champion" not in page) == has_rows


def test_loans_that_the_champion_cannot_score_have_rows_in_the_swap_set(live):
    loans = book(3000, seed=4).assign(loan_id=[f"N{n}" for n in range(3000)])
    loans.loc[::4, "grade"] = "E"
    loans.to_csv(live.with_name("loans.csv"), index=False)
    creditglm.run(live)
    cli("rows", live, "-o", live.with_name("rows.csv"))
    test = pd.read_csv(live.with_name("rows.csv")).query("sample == 'test'")
    counts = dict(re.findall(r"<td>([^<]*(?:by both|newly|cannot score)[^<]*)</td><td>(\d+)", report(live)))
    new = sum(int(count) for name, count in counts.items() if "champion cannot score" in name)
    assert 0.97 <= new / (test["grade"] == "E").sum() <= 1  # a few are taken for training rows
    assert 0.97 <= sum(map(int, counts.values())) / len(test) <= 1


@pytest.mark.parametrize("target", [{"event": 1}, {"event": 0, "event_is": "good"}])
def test_the_report_says_what_a_long_run_rate_did_and_gives_both_means(tmp_path, target):
    study = write_study(tmp_path, book(2000), long_run_default_rate=0.1, target={"column": "default", **target})
    creditglm.run(study)
    cli("rows", study, "-o", tmp_path / "rows.csv")
    rows = pd.read_csv(tmp_path / "rows.csv")
    test, rate = rows.query("sample == 'test'"), rows.query("sample == 'train'")["default"].mean()
    pds, factor = (test["probability"] if target["event"] else 1 - test["probability"]), (1 / 9) / (rate / (1 - rate))
    page = report(study)
    assert f"multiplied by {factor:.4g}" in page
    assert f" to {pds.mean():.2%}." in page
    assert f"their mean PD is {np.average(pds, weights=np.where(test['default'], factor, 1)):.2%}" in page


def test_the_suite_is_part_of_the_study_and_is_logged(tmp_path):
    def write_suite(least, indent=None):
        rule = {"type": "expect_column_values_to_be_between", "kwargs": {"column": "age", "min_value": least}}
        (tmp_path / "rules.json").write_text(text := json.dumps({"expectations": [rule]}, indent=indent))
        return text

    first, study = write_suite(0), write_study(tmp_path, suite="rules.json")
    run_id = creditglm.run(study).mlflow_run_id
    assert store_of(study).artifact(run_id, "suite.json").decode() == first
    write_suite(0, indent=4)
    assert not creditglm.run(study).is_new_version
    write_suite(10)
    assert creditglm.run(study).registered_version == 2
    write_suite(60)  # which the data fails; an earlier version is read under its own rules
    cli("rows", study, "--version", 1, "-o", tmp_path / "rows.csv")


def test_a_report_warns_of_a_column_that_has_since_been_prohibited(trained):
    edit(trained, prohibited=["age"])
    assert "It uses age, which the study now prohibits" in report(trained, "--version", 1)
