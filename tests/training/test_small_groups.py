"""No small group is exposed, and no borrower's row is stored."""

import copy
import json
import pickle

import numpy as np
import pandas as pd
import pytest

import creditglm
from support import book, cli, fitted, stored_bytes, write_study

FORMULAS = {
    "plain": "default ~ rate + grade + factor(branch) + home",
    "card": "default ~ woe(rate) + woe(grade) + home",
    "shrunk": {"formula": "default ~ rate + grade", "penalty": "l2"},
}


def study_with(folder, rare):
    """The first rows have these grades; so does one branch, one blank home and one blank rate."""
    loans = book(900).assign(branch=np.resize([1, 2, 3], 900))
    loans.loc[: len(rare) - 1, "grade"] = rare
    loans.loc[0, ["branch", "home", "rate"]] = 86_753_091, None, None
    book(300, seed=1).assign(branch=1).to_csv(folder / "test.csv", index=False)
    return write_study(folder, loans, formulas=FORMULAS, split={"test_data": "test.csv"}, points={}, segments="grade")


@pytest.mark.parametrize(
    ("rare", "pooled_as"), [(["Canary Ltd"], "common"), (["Canary Ltd", "Canary Inc"] * 4, "(other)")]
)
def test_a_label_with_under_five_rows_is_named_nowhere(tmp_path, capsys, rare, pooled_as):
    study = study_with(tmp_path, rare)
    said = cli("run", study, "--json")
    for variant in ("plain-logit", "card-logit"):
        said += cli("show", study, variant) + cli("register", study, variant)
    cli(
        "export",
        study,
        "--version",
        len(json.loads(cli("history", study, "--json"))["versions"]),
        "-o",
        tmp_path / "model.json",
    )
    models = {path: path.read_text() for path in tmp_path.rglob("model.json")}
    for text in models.values():
        coding = json.loads(text)["encoding"]["columns"]["grade"]
        assert len(coding["fingerprints"]) == len(set(rare))
        said += text
    everything = (said + capsys.readouterr().err).encode() + stored_bytes(study)
    assert b"Canary" not in everything
    assert b"86753091" not in everything

    for text in models.values():
        model = creditglm.Model.from_json(text, "it")
        assert model.record.estimator != "firth"
        assert not [name for name in model.params.index if "(blank)" in name or "is.na" in name]
        assert all(((table["rows"] == 0) | (table["rows"] >= 5)).all() for table in model.woe_tables().values())
        commonest = pd.read_csv(tmp_path / "loans.csv")["grade"].mode()[0]
        grades = ["Canary Ltd", commonest if pooled_as == "common" else "Canary Inc"]
        applicants = pd.DataFrame({"grade": grades, "rate": 9, "branch": 1, "home": "own"})
        assert model.predict(applicants).nunique(dropna=False) == model.predict(applicants)[:1].count() == 1
        assert "unseen" in model.score(applicants.assign(grade="Canary Co"))["status"][0]
        if model.woe_tables():
            assert "Canary" not in model.points_table().to_csv()


def test_a_level_of_five_rows_stands_and_a_formula_can_name_it_in_every_fold(tmp_path):
    study = study_with(tmp_path, ["E"] * 5)
    study.write_text(
        json.dumps(json.loads(study.read_text()) | {"formulas": {"a": "default ~ rate + I(grade == 'E')"}})
    )
    assert 'I(grade == "E")TRUE' in creditglm.run(study).models["a-logit"].params


def test_a_rare_outcome_is_not_quoted(tmp_path):
    loans = book().astype({"default": str})
    loans.loc[:2, "default"] = "Canary"
    assert "Canary" not in cli("check", write_study(tmp_path, loans), code=1)


@pytest.mark.filterwarnings("ignore::creditglm.SeparationWarning")
def test_glm_keeps_rs_levels():
    loans = book()
    loans.loc[0, "grade"] = "E"
    assert "gradeE" in creditglm.glm("default ~ grade", loans).params


def test_a_pickled_fit_holds_no_rows_and_a_copy_keeps_them():
    loans = book().assign(note="made-up note", rate=lambda frame: frame["rate"] + 1e-7)
    grid = creditglm.glm_grid({"a": "default ~ rate + grade"}, loans, links="logit")
    content = pickle.dumps(grid)
    assert b"made-up note" not in content
    assert len(content) < 8 * len(loans)
    model, again = grid["a-logit"], pickle.loads(content)["a-logit"]
    pd.testing.assert_frame_equal(again.predict_interval(loans), model.predict_interval(loans))
    pd.testing.assert_frame_equal(copy.deepcopy(model).term_tests(), model.term_tests())


@pytest.mark.parametrize("term", ["flag", "I(flag == 1)", "I(flag == 0)", "I(rate > 30)", "home:I(flag == 1)"])
def test_a_column_that_sets_under_five_rows_apart_is_not_estimated(term):
    loans = book().assign(flag=0)
    loans.loc[:2, ["flag", "rate", "default"]] = 1, 35.0, 1
    model = fitted(f"default ~ {term}", loans, smallest_group=5)
    assert model.record.estimator == "ml"
    assert model.predict(loans)[:3].max() < 0.5


@pytest.mark.parametrize(
    ("term", "joined"),
    [
        ("woe(rate, c(10, 30))", "woe(rate, 10)"),
        ("cut(rate, c(0, 10, 30, 50))", "cut(rate, c(0, 10, 50))"),
        ("cut(rate, c(0, 10, 30, 50), c('a', 'b', 'c'))", "cut(rate, c(0, 10, 50))"),
    ],
)
def test_a_fixed_interval_of_under_five_rows_joins_its_neighbour(term, joined):
    loans = book()
    loans.loc[:2, ["rate", "default"]] = 35.0, 1
    model = fitted(f"default ~ {term}", loans, smallest_group=5)
    np.testing.assert_allclose(model.predict(loans), creditglm.glm(f"default ~ {joined}", loans).predict(loans))
