"""From a wide extract to a card with whole points: screening, the incumbent, the exports and fixed bins."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import creditglm
from databases import assert_same_scores, in_database, scores_in
from support import book, cli, make_champion, scored, store_of, wide_extract, write_study

INCUMBENT = {"column": "old_score", "higher_is": "good"}


@pytest.fixture(scope="module")
def _drafted(tmp_path_factory):
    folder, loans = tmp_path_factory.mktemp("card"), wide_extract()
    loans.loc[:24, "old_score"], loans.loc[30:33, "purpose"] = np.nan, "boat"
    loans.to_csv(folder / "extract.csv", index=False)
    study = folder / "study.yaml"
    cli("init", folder / "extract.csv", "--target", "default", "--event", 1, "--scorecard", "-o", study)
    study.write_text(
        study.read_text().replace(str(folder / "extract.csv"), "extract.csv") + f"incumbent: {INCUMBENT}\n"
    )
    return study, creditglm.run(study)


@pytest.fixture
def card(_drafted, tmp_path):
    return shutil.copytree(_drafted[0].parent, tmp_path / "card") / "study.yaml"


@pytest.fixture
def result(_drafted):
    return _drafted[1]


def rows_of(study, sample):
    cli("rows", study, "-o", study.with_name("rows.parquet"))
    return pd.read_parquet(study.with_name("rows.parquet")).query("sample == @sample").astype({"default": int})


def test_unstable_and_repeated_columns_stay_out_and_the_run_says_why(card, result):
    model = result.models["card-logit"]
    assert {name.removesuffix("_again") for name in model.columns if "extra" not in name} == {
        "score",
        "use",
        "late",
        "purpose",
    }
    assert len(model.columns) <= 6
    reasons = model.selection_table()["why_not"]
    assert "old_score" not in reasons
    assert re.match(r"it is unstable: its values from 2024-07-\d\d to 2024-12-30 are unlike", reasons["drifting"])
    assert "its effect fades or turns around from 2024-07" in reasons["fading"]
    assert "selection.csv" in store_of(card).artifact_paths(result.variants[0]["mlflow_run_id"])
    assert reasons["fading"] in cli("show", card)
    assert len(result.summary().splitlines()) < 60


def test_the_screen_is_by_the_textbook(card, result):
    cli("screen", card, "-o", card.with_name("screen.csv"))
    table, train = pd.read_csv(card.with_name("screen.csv"), index_col=0), rows_of(card, "train")
    assert (table.index.name, len(table), table["iv"].is_monotonic_decreasing) == ("column", 37, True)
    assert table.loc["score", ["direction", "repeats"]].tolist() == ["falls", "score_again"]
    assert table.loc["score", "correlation"] == pytest.approx(train["score"].corr(train["score_again"], "spearman"))
    assert table.loc["use", "blank_share"] == pytest.approx(train["use"].isna().mean())
    assert table.index[table["psi"] > 0.25].tolist() == ["drifting"]

    edges = result.models["card-logit"].points_table().query("column == 'late'")["up_to"].dropna()
    bins = np.searchsorted(edges, train["late"])
    shares = pd.crosstab(bins, train["default"], normalize="columns")
    iv, gini = (shares[0] - shares[1]) @ np.log(shares[0] / shares[1]), 2 * roc_auc_score(train["default"], bins) - 1
    assert table.loc["late", ["iv", "gini", "bins"]].tolist() == pytest.approx([iv, gini, len(shares)])
    assert (
        store_of(card).artifact(result.mlflow_run_id, "analysis/screening.csv")
        == card.with_name("screen.csv").read_bytes()
    )
    assert "unstable" in cli("screen", card)


def by_hand(table, applicant):
    points = table["points"][0]
    for column, lines in table[1:].groupby("column"):
        value = applicant[column]
        if pd.isna(value) or isinstance(value, str):
            fits = lines["bin"] == ("(blank)" if pd.isna(value) else value)
        else:
            fits = lines["bin"].str.endswith("]") & ~(lines["above"] >= value) & ~(lines["up_to"] < value)
        points += lines["points"][fits].item()
    return points


def test_a_card_added_up_by_hand_gives_the_points_the_pd_and_the_decision(card):
    applicants = wide_extract(400, seed=1)
    applicants.to_csv(card.with_name("new.csv"), index=False)
    cli("export", card, "--version", 1, "--format", "points", "-o", card.with_name("points.csv"))
    table, scores = pd.read_csv(card.with_name("points.csv")), scored(card, "new.csv").query("status == 'ok'")
    totals = np.array([by_hand(table, row) for row in applicants.loc[scores.index].to_dict("records")])
    assert table["points"].dtype == np.int64
    assert scores["points"].tolist() == list(map(str, totals))
    assert scores["decision"].tolist() == np.where(totals >= table["approve_from"][0], "approve", "decline").tolist()
    np.testing.assert_allclose(scores["probability"], 1 / (1 + 50 * 2 ** ((totals - 600) / 20)), rtol=1e-12)
    assert scores["probability"].nunique() == len(set(totals))


def test_the_test_figures_are_the_rounded_cards(card, result):
    test, model, metrics = rows_of(card, "test"), result.models["card-logit"], result.variants[0]["metrics"]
    unrounded = model.changed(whole_points=None).predict(test)
    assert metrics["test_auc"] == pytest.approx(roc_auc_score(test["default"], -model.score(test)["points"]), abs=1e-12)
    assert metrics["unrounded_test_auc"] == pytest.approx(roc_auc_score(test["default"], unrounded), abs=1e-12)
    assert metrics["test_auc"] != metrics["unrounded_test_auc"]
    cli("report", card, "-o", card.with_name("report.html"))
    page = card.with_name("report.html").read_text()
    assert f"Rounding took the test AUC from {metrics['unrounded_test_auc']:.4f} to {metrics['test_auc']:.4f}" in page
    assert all(text in page for text in ("<h2>Against the incumbent", "chosen at step 1", "it is unstable"))


@pytest.mark.parametrize("event", [1, 0])
def test_whole_points_with_levels_a_long_run_rate_and_either_event(tmp_path, postgres, mariadb, event):
    keys = {
        "target": {"column": "default", "event": event, "event_is": "bad" if event else "good"},
        "formulas": {"card": "default ~ woe(rate) + grade + cut(age, c(0, 40, 99))", "line": "default ~ rate"},
        "points": {"whole": True, "to_double": 7, "base_odds": 1},
    }
    study = write_study(tmp_path, book(3000), long_run_default_rate=0.5, cutoff=0.5, links=["logit", "probit"], **keys)
    result, applicants = creditglm.run(study), book(500, 1).reset_index(names="n")
    model = result.models["card-logit"]
    scores, exact = model.score(applicants), model.changed(whole_points=None).score(applicants)
    assert 0 < (scores["points"] - exact["points"]).abs().max() <= 2
    assert (scores["points"] == 600).any()  # which is the cutoff itself
    assert ((scores["decision"] == "approve") == (scores["points"] >= model.points_table()["approve_from"][0])).all()
    for url in ("duckdb", "sqlite://", postgres, mariadb):
        assert_same_scores(scores_in(url, model, applicants), scores)
    for variant in result.variants:
        note = store_of(study).client.get_run(variant["mlflow_run_id"]).data.tags.get("points")
        assert (note is None) == (variant["name"] == "card-logit") == result.models[variant["name"]].record.points.whole


def test_the_exported_sql_gives_the_columns_of_score(card):
    make_champion(card)
    cli("export", card, "--format", "sql", "-o", card.with_name("card.sql"))
    applicants = wide_extract(300, seed=1).assign(made_on=None)
    applicants.loc[:1, "purpose"], applicants.loc[2, "late"] = ["plane", "boat"], 500
    found = in_database("sqlite://", card.with_name("card.sql").read_text(), applicants)
    assert (found.pop("loan_id").tolist(), set(found.pop("model_version"))) == (applicants["loan_id"].tolist(), {1})
    assert_same_scores(found, creditglm.load(card).score(applicants))


def test_fixed_bins_give_the_same_card_and_outlast_new_data(card, result, tmp_path):
    (fixed := tmp_path / "elsewhere" / "fixed.yaml").parent.mkdir()
    cli("export", card, "--version", 1, "--format", "study", "-o", fixed)
    before = result.models["card-logit"].points_table()
    again = creditglm.run(fixed).models["card-logit"].points_table()
    pd.testing.assert_frame_equal(again.iloc[:, :-1], before.iloc[:, :-1])  # the cutoff is chosen again, out of fold

    later = pd.concat([pd.read_csv(card.with_name("extract.csv")), wide_extract(3000, seed=1).astype({"made_on": str})])
    later.to_csv(card.with_name("extract.csv"), index=False)
    after = creditglm.run(fixed).models["card-logit"].points_table()
    pd.testing.assert_frame_equal(after[["term", "bin"]], before[["term", "bin"]])
    assert not after["points"].equals(before["points"])


def test_the_incumbent_is_on_the_leaderboard_and_holds_the_gate(card, result):
    test = rows_of(card, "test").dropna(subset="old_score")
    area = roc_auc_score(test["default"], -test["old_score"])
    assert result.leaderboard["test_auc"]["incumbent"] == pytest.approx(area)
    assert re.search(r"incumbent .* blank in 25 rows", cli("compare", card))
    assert "25 of 6,000 rows have no incumbent score" in cli("check", card)
    assert f"the incumbent's {area:.4f} on {len(test):,} rows" in result.gates[-1].figure

    cli("report", card, "-o", card.with_name("report.html"))
    page = card.with_name("report.html").read_text()
    moved = [re.search(rf"newly {word}</td><td>(\d+)", page)[1] for word in ("approved", "declined")]
    assert moved[0] == moved[1] != "0"


def test_a_better_incumbent_fails_the_gate_until_there_is_a_champion(tmp_path):
    loans = book(3000).assign(old_pd=lambda frame: creditglm.glm("default ~ .", frame).fitted_values)
    keys = {"formulas": {"a": "default ~ . - rate"}, "incumbent": {"column": "old_pd", "higher_is": "bad"}}
    found = json.loads(cli("run", study := write_study(tmp_path, loans, **keys), "--json"))
    assert (found["failed_gates"], found["incumbent"]["test_log_loss"] < 0.6) == (["champion"], True)
    assert "champion" in cli("approve", study, 1, "--by", "validator", "--reason", "seen", code=1)
    make_champion(study)
    gate = creditglm.run(write_study(tmp_path, loans, pool_below=3, **keys)).gates[-1]
    assert (gate.passed, "the champion's" in gate.figure) == (True, True)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (lambda frame: frame["rate"], "the wrong way round.*higher_is to bad"),
        (np.nan, "blank in 420 training rows"),
        ("high", "not a finite number"),
    ],
)
def test_an_incumbent_that_cannot_be_used_is_refused(tmp_path, values, message):
    study = write_study(tmp_path, book().assign(old_score=values), incumbent=INCUMBENT)
    assert re.search(message, cli("check", study, code=1))
