"""Files, Python, pyfunc and SQL give every applicant the same probability, or none alike."""

from decimal import Decimal

import mlflow
import numpy as np
import pandas as pd
import pytest
import sqlalchemy

import creditglm
from creditglm.scoring.files import ScoringJob, score_file
from creditglm.scoring.reading import reader_like_training
from creditglm.store.model_folder import save_pyfunc
from creditglm.study.data import Source
from creditglm.study.options import ReadOptions
from databases import assert_same_scores, scores_in
from support import LINKS, cli, fitted, lender, write_study

NUMBERS = [
    *("{x}", "log1p({x})", "woe({x})", "woe(pmin({x}, 1e6))", "woe({x}, special = -9)", "ns({x}, 2)", "pmax({x}, 20)"),
    *("woe(I({x} > 25))", "woe({x}, c(10, 20.3, 1e5, 1e7))", "is.na(sqrt({x})) + {x}", "pmin({x} / years, 40)"),
    *("woe({x} / years)", "cut({x} / flag, c(-1, 30, Inf))", "I(1 / (1 + {x} / flag))"),
    *("s({x})", "s({x}, special = -9)", "s({x} / years)", "s({x}) + s(home, {x})", "s({x}, years)", "s(cut({x}, 3))"),
]
CATEGORIES = ["region", "woe(region)", "home", "woe(home)", "flag", "factor(term)", "woe(factor(term))", "home:flag"]
CATEGORIES += ["s(home)", "s(region, flag)"]
AWKWARD = {
    "income": [None, 0, -9, 21, 2.1e7, 1e300, "21k", "Inf", 1e5],
    "years": [None, 0, -1, 45, 999, "ten"],
    "dti": [None, 20.3, float(np.float32(20.3)), 20.3000000001, -9, -999, 70, 150, "1-2"],
    "flag": [None, "true", "N", 9, "maybe"],
    "term": [None, 36.0, 7, 48, 600],
    "region": [None, "1", " 01", "02.", "99", "10.0"],
    "home": [None, "OWN", "own\t", "with  parents", "With Parents.", "rare 1", "castle", "château", "CHÂTEAU"],
}


def loans_of(rows, seed):
    rng = np.random.default_rng(seed)
    loans = lender(rows, seed).drop(columns="loan_id")
    homes = rng.choice(["own", "with parents", "château"], rows)
    return loans.assign(home=homes, term=rng.choice([12, 36, 60], rows), n=range(rows))


def random_model(folder, seed):
    """From a run, with the study's rules."""
    rng, loans = np.random.default_rng(seed), loans_of(900, seed)
    loans.loc[:5, "home"], loans.loc[6, "term"] = ["rare 1", "rare 2"] * 3, 7
    for column in rng.choice(["income", "dti", "home", "region"], 2):
        loans.loc[rng.random(900) < 0.05, column] = None
    forms = [
        NUMBERS[(seed + shift) % len(NUMBERS)].format(x=x) for shift, x in ((0, "dti"), (len(NUMBERS) // 2, "income"))
    ]
    terms = [*forms, "years", "flag", *rng.choice(CATEGORIES, 3, replace=False)]
    rules = [
        {},
        {"max": 100, "on_fail": "blank"},
        {"min": 0, "max": 200, "special": -999},
        {"max": 65, "on_fail": "warn"},
    ]
    keys = {"expect": {"dti": rules[seed % 4]}, "median_for": ["years"][: seed % 2], "links": LINKS[seed % 3]}
    study = write_study(folder, loans, formulas={"a": "default ~ " + " + ".join(terms)}, cutoff=0.3, **keys)
    [model] = creditglm.run(study).models.values()
    return model


def awkward_applicants(seed):
    """Ordinary rows, and one for each awkward value."""
    applicants = loans_of(120, seed + 100).drop(columns="default").astype(object)
    for row, (column, value) in enumerate((column, value) for column, values in AWKWARD.items() for value in values):
        applicants.loc[row, column] = value
    return applicants


def as_text(applicants):
    return applicants.map(
        lambda value: value if value is None else repr(float(value)) if isinstance(value, float) else str(value)
    ).astype("str")


@pytest.mark.parametrize("seed", range(len(NUMBERS) // 2))
def test_every_interface_agrees_on_every_row(tmp_path, postgres, mariadb, seed):
    model, applicants = random_model(tmp_path, seed), awkward_applicants(seed)
    expected, texts = model.score(applicants), as_text(applicants)
    assert 10 < expected["probability"].isna().sum() < 60
    save_pyfunc(model, tmp_path / "pyfunc")
    found = {
        "pyfunc": mlflow.pyfunc.load_model(str(tmp_path / "pyfunc")).predict(applicants)["probability"],
        "one at a time": [model.score(row)["probability"].item() for row in applicants.to_dict("records")],
    }
    for url in ("duckdb", "sqlite://", postgres, mariadb):
        assert_same_scores(scores_in(url, model, texts), model.score(texts))
    texts.to_csv(tmp_path / "new.csv", index=False)
    texts.to_parquet(tmp_path / "new.parquet")
    applicants.to_excel(tmp_path / "new.xlsx", index=False)
    for place, ending in enumerate(endings := ["csv", "parquet", "xlsx"]):
        output, source = tmp_path / f"out.{endings[(place + seed) % 3]}", Source(path=str(tmp_path / f"new.{ending}"))
        score_file(ScoringJob(model, 1, reader_like_training(model, ReadOptions())), source, output)
        written = {".csv": pd.read_csv, ".parquet": pd.read_parquet, ".xlsx": pd.read_excel}[output.suffix](output)
        assert written["decision"].astype(object).fillna("").tolist() == expected["decision"].fillna("").tolist()
        found[ending] = written["probability"]
    for name, probability in found.items():
        np.testing.assert_allclose(np.array(probability), expected["probability"], rtol=0, atol=1e-9, err_msg=name)


def test_a_databases_own_types_are_read_as_python_reads_them(postgres):
    loans = loans_of(900, 0).assign(use=lambda frame: np.resize([0.3, 0.4], 900), band=np.resize([1.5, 2.25, 3], 900))
    loans["default"] |= (loans["use"] > 0.3) & (loans.index % 3 == 0)
    model = fitted("default ~ term + band + flag + I(use > 0.3) + woe(use)", loans, categorical=("term", "band"))
    applicants = loans[:60]
    typed = applicants.assign(flag=applicants["flag"] == 1, use=applicants["use"].astype("float32"))
    typed[["term", "band"]] = typed[["term", "band"]].map(lambda value: Decimal(f"{value:.2f}"))
    types = {"term": sqlalchemy.Numeric(5, 2), "band": sqlalchemy.Numeric(5, 2), "use": sqlalchemy.REAL}
    expected = model.predict(applicants)
    for found in (
        model.score(typed)["probability"],
        scores_in("duckdb", model, typed)["probability"],
        scores_in(postgres, model, typed, dtype=types)["probability"],
    ):
        np.testing.assert_allclose(found, expected, atol=1e-9)


def test_levels_that_differ_only_as_typing_would_are_kept_apart_in_sql(mariadb):
    loans = loans_of(900, 0).assign(code=np.resize(["a", "A", "1.1", "1.10", "Other"], 900))
    model = creditglm.glm("default ~ code", loans)
    applicants = pd.DataFrame({"code": ["a", "A", "1.1", "1.10", "OTHER.", "1.100", "a."]}).reset_index(names="n")
    expected = model.score(applicants)["probability"]
    assert expected.nunique() == expected.count() == 5
    for url in ("duckdb", mariadb):
        assert_same_scores(scores_in(url, model, applicants), model.score(applicants))


def test_a_run_takes_an_infinity_that_a_formula_caps(tmp_path):
    loans = lender(900).assign(ratio=lambda frame: frame["dti"] / frame["years"])
    loans.to_csv(tmp_path / "loans.csv", index=False)
    study = write_study(tmp_path, data="loans.csv", formulas={"a": "default ~ pmin(ratio, 9)"})
    model = creditglm.run(study).models["a-logit"]
    assert model.predict(pd.DataFrame({"ratio": [np.inf, 9]})).nunique(dropna=False) == 1
    np.testing.assert_allclose(
        scores_in("duckdb", model, loans.reset_index(names="n"))["probability"], model.predict(loans)
    )
    uncapped = write_study(tmp_path, data="loans.csv", formulas={"a": "default ~ ratio"})
    assert "are not a finite number" in cli("check", uncapped, code=1)
