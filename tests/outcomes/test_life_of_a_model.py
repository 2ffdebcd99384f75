"""The definition goes with the model: into MLflow, the report and SQL, the comparison of versions, and monitoring."""

import json
import shutil

import duckdb
import pandas as pd
import pytest

import creditglm
from creditglm.monitoring.batches import Batch
from creditglm.monitoring.recording import monitor
from creditglm.registry.registry import Registry
from creditglm.scoring.sql.query import model_sql
from creditglm.study.data import Source
from open_book import BEHAVIOURAL, ENDINGS, WITH_HISTORY, day_in, open_book, study_of
from support import cli, edit, make_champion, store_of

BOOK, LATER = open_book(1500), open_book(900, seed=1)
LATER.loans["loan_id"] += 10_000
LATER.history["loan_id"] += 10_000
WORDING = "90 or more days past due within 12 months"


@pytest.fixture(scope="module")
def _champion(tmp_path_factory):
    study = study_of(tmp_path_factory.mktemp("history"), BOOK.applications, WITH_HISTORY, BOOK.history)
    creditglm.run(study, by="modeller")
    make_champion(study)
    return study


@pytest.fixture
def champion(_champion, tmp_path):
    return shutil.copytree(_champion.parent, tmp_path / "study") / _champion.name


def monitored(study, rows):
    rows.to_csv(study.with_name("new.csv"), index=False)
    return monitor(Registry(store_of(study)), Batch(Source(path="new.csv"), study.parent), 1).to_dict()


def assert_outcomes(found, expected):
    """The filter of training rows mistakes about one new row in a hundred for one."""
    [rate] = [
        one["value"] for one in found["readings"] if one["measure"] == "default_rate" and "book" in one["subject"]
    ]
    assert found["rows_with_outcomes"] == pytest.approx(len(expected), rel=0.02)
    assert rate == pytest.approx(sum(expected.values()) / len(expected), abs=0.005)


def test_every_output_says_what_the_model_predicts(champion, tmp_path):
    for form in ("json", "sql"):
        cli("export", champion, "--format", form, "-o", tmp_path / form)
    stored = json.loads((tmp_path / "json").read_text())["outcome"]["definition"]
    assert (stored["wording"], stored["horizon_months"]) == (WORDING, 12)
    assert "history.csv" not in (tmp_path / "json").read_text()
    header = (tmp_path / "sql").read_text().partition("\n")[0]
    assert header == f"-- Version 1 of a creditglm model. Its PD is the probability of {WORDING}."
    cli("report", champion, "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert all(text in page for text in (WORDING, "<h2>Vintages</h2>", "of the eventual defaults", "Roll rates"))

    store = store_of(champion)
    [run] = store.runs("tags.winner = 'f-logit'")
    assert (run.data.params["default"], run.data.params["horizon_months"]) == (WORDING, "12")
    assert store.client.get_model_version("book", "1").tags["default"] == WORDING
    files = {one.path for one in store.client.list_artifacts(run.info.run_id, "analysis")}
    assert files >= {"analysis/vintages.csv", "analysis/vintages.png", "analysis/roll_rates.csv"}

    cli("rows", champion, "-o", tmp_path / "rows.csv")
    rows = pd.read_csv(tmp_path / "rows.csv", dtype={"loan_id": str})
    assert dict(zip(rows.loan_id, rows.default_12m, strict=True)) == BOOK.outcomes()


def test_a_label_cannot_break_out_of_the_sql_header():
    label = "bad\nDROP TABLE applicants; -- */"
    loans = BOOK.loans.assign(status=BOOK.loans.status.where(BOOK.loans.status == "Current", label))
    query = model_sql(creditglm.glm("status ~ score", loans, event=label))
    database = duckdb.connect()
    database.sql("CREATE TABLE applicants AS SELECT 0.5 AS score")
    assert len(database.sql(query).fetchall()) == 1
    assert ";" not in query


def test_versions_with_other_definitions_are_not_compared(champion):
    def gate(target):
        edit(champion, target=target)
        return next(one for one in creditglm.run(champion).gates if one.name == "champion")

    shorter = gate(WITH_HISTORY | {"window": {"months": 6}})
    assert not shorter.passed
    assert f"the champion predicts {WORDING}, and not 90 or more days past due within 6 months" in shorter.figure
    assert "the champion predicts" in gate(WITH_HISTORY | {"event": {"at_least": 60}}).figure
    assert "rows new to both" in gate(WITH_HISTORY | {"window": {"months": 12, "as_of": "2023-03-31"}}).figure


def test_only_a_changed_history_makes_a_new_version_and_a_moved_one_is_found(champion, tmp_path):
    (champion.parent / "history.csv").unlink()
    BOOK.history[::-1].to_parquet(champion.with_name("moved.parquet"), index=False)
    edit(champion, target=WITH_HISTORY | {"history": WITH_HISTORY["history"] | {"data": "moved.parquet"}})
    cli("rows", champion, "-o", tmp_path / "rows.csv")
    assert not creditglm.run(champion).is_new_version
    BOOK.history.replace({"dpd": {60: 90}}).to_parquet(champion.with_name("moved.parquet"), index=False)
    assert creditglm.run(champion).is_new_version


def test_monitoring_uses_the_definition_of_the_version_and_not_todays(champion, tmp_path):
    LATER.applications.to_csv(new := tmp_path / "new.csv", index=False)
    LATER.history.to_csv(history := tmp_path / "new-history.csv", index=False)
    edit(champion, target=WITH_HISTORY | {"event": {"at_least": 30}, "window": {"months": 3}})
    for as_of in (day_in(30), day_in(39)):
        found = json.loads(cli("monitor", champion, new, "--history", history, "--as-of", as_of, "--json"))
        assert_outcomes(found, expected := LATER.outcomes(as_of=as_of))
        young = f"{900 - len(expected)} loans do not count: they have a window that had not ended by {as_of}"
        assert any(young in note for note in found["notes"])
    cli("monitor", champion, "--report", tmp_path / "backtest.html")
    assert WORDING in (tmp_path / "backtest.html").read_text()
    assert any("no rows in the history" in note for note in monitored(champion, LATER.applications)["notes"])


def test_monitoring_of_ended_loans_and_of_new_applications(tmp_path):
    creditglm.run(study := study_of(tmp_path, BOOK.loans, ENDINGS))
    assert_outcomes(monitored(study, LATER.loans), LATER.outcomes())
    assert any("unknown" in alert for alert in monitored(study, LATER.loans.replace("Charged Off", "Sold"))["alerts"])
    notes = monitored(study, LATER.applications)["notes"]
    assert 'No outcome can be worked out, since the rows lack "status", "ended_on".' in notes


def test_a_behavioural_model_scores_and_is_monitored_by_period(tmp_path):
    creditglm.run(study := study_of(tmp_path, BOOK.history, BEHAVIOURAL, formulas={"f": "dpd ~ score + woe(dpd)"}))
    assert_outcomes(found := monitored(study, LATER.history), LATER.behavioural_outcomes())
    assert len(found["periods"]) == 40
    cli("score", study, tmp_path / "new.csv", "--version", 1, "-o", tmp_path / "scored.csv")
    scored = pd.read_csv(tmp_path / "scored.csv")
    assert scored.probability[scored.dpd < 90].notna().mean() > 0.99
    assert scored.probability[scored.dpd >= 90].isna().all()  # a loan in default is not at risk, and has no PD


def test_an_unfinished_book_cannot_be_approved_unless_the_gate_is_waived(tmp_path):
    target = {"column": "status", "event": "Charged Off", "exclude": "Current", "window": {"months": 12}}
    creditglm.run(study := study_of(tmp_path, BOOK.loans, target), by="modeller")
    refusal = cli("approve", study, 1, "--by", "validator", "--reason", "reviewed", code=1)
    assert "target.ended_on" in refusal
    assert "--waive outcomes" in refusal
