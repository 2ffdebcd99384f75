"""What a release stored must open, and score the same, in every later release."""

import json
import shutil
import sqlite3
import tarfile
from importlib import resources

import alembic.command
import jsonschema
import pandas as pd
import pytest
from mlflow.store.db.utils import _get_alembic_config
from ruamel.yaml import YAML

import creditglm
from creditglm.registry.footprint import Footprint
from creditglm.registry.record import ApprovalRecord
from creditglm.study.loading import load_study
from creditglm.study.schema import Study
from support import DATA, cli, history, store_of

STORED = DATA / "release_0_2"
EVENTS = json.loads((STORED / "record.json").read_text())


def test_the_model_scores_as_it_did():
    scored = pd.read_csv(
        STORED / "scored.csv", dtype=dict.fromkeys(["filled", *(f"reason_{rank}" for rank in range(1, 5))], "str")
    )
    now = creditglm.Model.read(STORED / "model.json").score(scored)
    then = scored.loc[:, "probability":"filled"]
    pd.testing.assert_frame_equal(now[then.columns], then, rtol=1e-12)


@pytest.mark.parametrize("variant", ["pairs-logit", "card-logit", "plain-cloglog"])
def test_a_model_of_format_2_scores_as_it_did(variant):
    folder, texts = DATA / "release_0_3", ["filled", "rating_grade", *(f"reason_{rank}" for rank in range(1, 5))]
    model, then = (
        creditglm.Model.read(folder / f"{variant}.json"),
        pd.read_csv(folder / f"{variant}.csv", dtype=dict.fromkeys(texts, "str")),
    )
    now = model.score(pd.read_csv(folder / "applicants.csv"))
    assert model.record.format_version == 2
    assert then["decision"].nunique() == 2
    pd.testing.assert_frame_equal(now.astype({"points": float}), then.astype({"points": float}), rtol=1e-12)


def test_a_model_with_alike_numbers_keeps_its_decisions_and_gives_every_decline_a_reason():
    then = pd.read_csv(DATA / "release_0_3" / "alike-logit.csv", dtype={"reason_1": "str", "reason_2": "str"})
    now = creditglm.Model.read(DATA / "release_0_3" / "alike-logit.json").score(then[["amount", "instalment", "age"]])
    pd.testing.assert_frame_equal(now[["probability", "decision"]], then[["probability", "decision"]], rtol=1e-12)
    had_one = then["reason_1"].notna()
    assert now["reason_1"][had_one].equals(then["reason_1"][had_one])
    assert (then["decision"][~had_one] == "decline").any()
    assert now["reason_1"].notna().equals(now["decision"] == "decline")


@pytest.mark.parametrize(
    "path", [STORED / "model.json", *sorted(DATA.glob("release_0_3/*.json"))], ids=lambda path: path.name
)
def test_a_model_is_exported_as_it_was_stored(path):
    assert json.loads(creditglm.Model.read(path).to_json()) == json.loads(path.read_text())


def test_the_workspace_of_release_0_3_opens_with_its_monitored_periods(tmp_path):
    with tarfile.open(DATA / "release_0_3" / "workspace.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    assert_opens_whole(study := tmp_path / "study.yaml")
    cli("monitor", study, "--report", page := tmp_path / "backtest.html")
    assert "2024-02" in page.read_text()
    assert "Effect of s(rate)" in cli("show", study, "pairs-logit", "--version", 1)


def test_the_footprint_still_knows_its_rows():
    footprint = Footprint.model_validate_json((STORED / "training_footprint.json").read_text())
    rows = creditglm.Model.read(STORED / "model.json").record.statistics.rows
    assert rows <= footprint.holds(pd.DataFrame({"loan_id": [f"L{n}" for n in range(900)]})).sum() < rows + 10


def test_the_study_is_still_the_one_that_was_registered():
    registered = json.loads(EVENTS["event 00001"])["origin"]["fingerprint"]
    assert registered.endswith(load_study(STORED / "study.yaml").fingerprint())


def test_the_record_opens_and_a_newer_one_is_refused(trained):
    trained.write_bytes((STORED / "study.yaml").read_bytes())
    ledger = ApprovalRecord(store_of(trained))
    for key, event in EVENTS.items():
        ledger.store.client.log_param(ledger.opened(), key, event)
    found = ledger.history()
    assert (found.champion, found.version(1).verdict.by, found.version(1).origin.trained_by) == (
        1,
        "validator",
        "modeller",
    )
    ledger.store.client.log_param(ledger.opened(), "event 00004", '{"format_version": 3}')
    with pytest.raises(creditglm.CreditGLMError, match="newer creditglm"):
        ledger.history()


@pytest.fixture
def workspace(tmp_path):
    with tarfile.open(STORED / "workspace.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "study.yaml"


def assert_opens_whole(study):
    then, now = json.loads(study.with_name("history.json").read_text()), history(study)
    assert now["champion"] == then["champion"]
    assert all(now[key][: len(then[key])] == then[key] for key in ("versions", "events"))
    cli("score", study, study.with_name("loans.csv"), "-o", study.with_name("again.csv"))
    then, now = (pd.read_csv(study.with_name(name)) for name in ("scored.csv", "again.csv"))
    pd.testing.assert_frame_equal(now[then.columns], then, rtol=1e-12)


def test_the_workspace_opens_and_work_goes_on_in_it(workspace):
    assert_opens_whole(workspace)
    for version, variant in enumerate(["card-logit", "small-logit"], start=1):
        cli("report", workspace, "--version", version, "-o", page := workspace.with_name("report.html"))
        assert f"This is version {version}, {variant}." in page.read_text()
    assert "Average marginal effects" in cli("show", workspace, "--version", 1)
    assert "No alerts" in cli("monitor", workspace, workspace.with_name("loans.csv"))
    assert [creditglm.run(workspace).registered_version for _ in range(2)] == [3, 3]  # which has the newer guards
    shutil.rmtree(workspace.parent / ".creditglm" / "artifacts" / "lender")
    assert_opens_whole(workspace)
    assert creditglm.load(workspace, 2).record.formula == "default ~ rate"
    cli("report", workspace, "--version", 1, "-o", page)


def test_a_store_of_an_older_mlflow_is_migrated_and_one_of_a_newer_is_refused(workspace):
    database = workspace.parent / ".creditglm" / "mlflow.db"
    alembic.command.downgrade(_get_alembic_config(f"sqlite:///{database}"), "-1")
    assert_opens_whole(workspace)
    assert len(list(database.parent.glob("mlflow-*.db"))) == 1
    with sqlite3.connect(database) as connection:
        connection.execute("update alembic_version set version_num = 'not-yet-known'")
    assert "Upgrade mlflow" in cli("history", workspace, code=1)


def test_the_shipped_schema_is_the_studys_and_takes_the_examples():
    schema = json.loads((resources.files("creditglm.study") / "study.schema.json").read_text())
    assert schema == Study.model_json_schema(), "run make schema"
    examples = resources.files("creditglm.example")
    for path in (STORED / "study.yaml", examples / "study.yaml", examples / "dated.yaml"):
        jsonschema.validate(study := YAML(typ="safe").load(path.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(study | {"link": "logit"}, schema)
