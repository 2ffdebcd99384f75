"""What release 0.1 stored must open, and score the same, in every later release."""

import json
from importlib import resources

import jsonschema
import pandas as pd
import pytest
from ruamel.yaml import YAML

import creditglm
from creditglm.registry.ledger import Ledger
from creditglm.study.loading import load_study
from creditglm.study.schema import Study
from creditglm.training.footprint import Footprint
from support import DATA, store_of

STORED = DATA / "release_0_1"
EVENTS = json.loads((STORED / "record.json").read_text())


def test_the_model_scores_as_it_did():
    scored = pd.read_csv(STORED / "scored.csv", dtype={f"reason_{rank}": "str" for rank in range(1, 5)})
    now = creditglm.Model.read(STORED / "model.json").score(scored)
    pd.testing.assert_frame_equal(now, scored[now.columns], rtol=1e-12)


def test_the_footprint_still_knows_its_rows():
    footprint = Footprint.model_validate_json((STORED / "training_footprint.json").read_text())
    rows = creditglm.Model.read(STORED / "model.json").record.statistics.rows
    assert rows <= footprint.holds(pd.DataFrame({"loan_id": [f"L{n}" for n in range(900)]})).sum() < rows + 10


def test_the_study_is_still_the_one_that_was_registered():
    registered = json.loads(EVENTS["event 00001"])["origin"]["fingerprint"]
    assert registered.endswith(load_study(STORED / "study.yaml").fingerprint())


def test_the_record_opens_and_a_newer_one_is_refused(trained):
    trained.write_bytes((STORED / "study.yaml").read_bytes())
    ledger = Ledger(store_of(trained))
    for key, event in EVENTS.items():
        ledger.store.client.log_param(ledger.opened(), key, event)
    history = ledger.history()
    assert (history.champion, history.version(1).verdict.by, history.version(1).origin.trained_by) == (
        1,
        "validator",
        "modeller",
    )
    ledger.store.client.log_param(ledger.opened(), "event 00004", '{"format_version": 2}')
    with pytest.raises(creditglm.CreditGLMError, match="newer creditglm"):
        ledger.history()


def test_the_shipped_schema_is_the_studys_and_takes_the_examples():
    schema = json.loads((resources.files("creditglm.study") / "study.schema.json").read_text())
    assert schema == Study.model_json_schema(), "run make schema"
    examples = resources.files("creditglm.example")
    for path in (STORED / "study.yaml", examples / "study.yaml", examples / "dated.yaml"):
        jsonschema.validate(study := YAML(typ="safe").load(path.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(study | {"link": "logit"}, schema)
