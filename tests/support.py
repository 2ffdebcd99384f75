"""Data and steps that several test files use."""

import io
import json
import os
from contextlib import redirect_stdout
from importlib import resources
from pathlib import Path
from unittest import mock

import mlflow.cli
import numpy as np
import pandas as pd
import pytest

from creditglm.cli.app import main
from creditglm.data.loans import Loans
from creditglm.data.tables.parted import read_table
from creditglm.data.target import read_outcome
from creditglm.features.learning import with_formulas
from creditglm.features.sample import Sample
from creditglm.formula.terms import expand
from creditglm.models.fitted import FittedModel
from creditglm.models.fitting import Fitter, ModelSpec
from creditglm.registry.record import ApprovalRecord
from creditglm.solver.links import link_named
from creditglm.store.client import Store
from creditglm.study.loading import load_study
from creditglm.study.options import EncodingOptions
from creditglm.workers import Threads

DATA = Path(__file__).parent / "fixtures"
ROOT = Path(__file__).parent.parent
CHECK_ONLY = ROOT.parent / "shared" / "data" / "check-only"
GERMAN = Path(str(resources.files("creditglm.example") / "south_german_credit.csv"))
LINKS = ["logit", "probit", "cloglog", "cauchit"]
R_EXTRAS = json.loads((DATA / "r_extras.json").read_text())
R_CASES = {case["name"]: case for case in json.loads((DATA / "r_glm.json").read_text())}


def data_file(name):
    """The path of a data set; the test is skipped if it is one that may not ship and is absent."""
    name = Path(name).name
    for path in (DATA / name, GERMAN.with_name(name), CHECK_ONLY / name):
        if path.exists():
            return path
    return pytest.skip(f"{name} is not distributed with the project")


def read(name):
    return pd.read_csv(data_file(name), keep_default_na=False, na_values=["", "NA"])


def read_whole(reader, source):
    return read_table(reader, source, Threads()).first


def german():
    return read(GERMAN.name)


def book(rows=600, seed=0):
    """A small simulated loan book."""
    rng = np.random.default_rng(seed)
    loans = pd.DataFrame(
        {
            "age": rng.integers(18, 70, rows),
            "income": np.exp(rng.normal(10.5, 0.5, rows)).round(),
            "rate": rng.uniform(3, 20, rows).round(2),
            "grade": rng.choice(list("ABCD"), rows),
            "home": rng.choice(["own", "rent", "other"], rows, p=[0.4, 0.4, 0.2]),
        }
    )
    log_odds = -1 + 0.15 * (loans.rate - 11) - 0.02 * (loans.age - 44) + 0.8 * loans.grade.isin(["C", "D"])
    return loans.assign(default=(rng.random(rows) < 1 / (1 + np.exp(0.4 - log_odds))).astype(int))


def write_study(folder, loans=None, **keys):
    """A study of two quick variants, with its data. A key set to None is left out."""
    folder.mkdir(parents=True, exist_ok=True)
    if "data" not in keys:
        (book() if loans is None else loans).to_csv(folder / "loans.csv", index=False)
    study = {
        "name": "book",
        "data": "loans.csv",
        "target": {"column": "default", "event": 1},
        "formulas": {"small": "default ~ rate", "full": "default ~ rate + age + grade"},
        "links": ["logit"],
    }
    path = folder / "study.yaml"
    path.write_text(json.dumps({key: value for key, value in (study | keys).items() if value is not None}))
    return path


def edit(study, **keys):
    study.write_text(json.dumps(json.loads(study.read_text()) | keys))


def cli(*arguments, code=0):
    """Run the command line in this process. Returns standard output, and then any refusal."""
    output = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    with (
        mock.patch("sys.argv", ["creditglm", *map(str, arguments)]),
        redirect_stdout(output),
        pytest.raises(SystemExit) as end,
    ):
        main()
    status, refusal = (1, end.value.code) if isinstance(end.value.code, str) else (end.value.code, "")
    text = output.buffer.getvalue().decode() + refusal
    assert status == code, text
    return text


def training_job(study):
    """Where Dagster can import it, to make the job again."""
    from creditglm.pipelines import build_definitions

    return build_definitions([study]).resolve_job_def("train_book")


def store_of(study):
    return Store(load_study(study))


def make_champion(study, version=1):
    failed = ApprovalRecord(store_of(study)).history().version(version).failed_gates
    waivers = [word for gate in failed for word in ("--waive", gate.name)]
    cli("approve", study, version, "--by", "validator", "--reason", "reviewed", *waivers)
    cli("promote", study, version)


def history(study):
    return json.loads(cli("history", study, "--json"))


def stored_bytes(study):
    """Everything in the workspace that MLflow or Dagster wrote, but for the quarantine file."""
    files = (path for path in (study.parent / ".creditglm").rglob("*") if path.is_file())
    return b"".join(path.read_bytes() for path in files if "quarantine" not in path.name)


def fitted(formula, loans, link="logit", **options):
    """As `glm`, with the options that only a study can give."""
    expanded = expand(formula, list(loans))
    options = with_formulas(EncodingOptions(**options), [expanded])
    sample = Sample(Loans(loans, *read_outcome(loans[expanded.response], 1)), options)
    return FittedModel.fit(Fitter(ModelSpec(expanded, sample)), link_named(link))


def lender(rows=3000, seed=0):
    """A simulated book with amounts, a percentage, a flag and zero-padded codes."""
    rng = np.random.default_rng(seed)
    loans = pd.DataFrame(
        {
            "loan_id": [f"L{seed}{number:05d}" for number in range(rows)],
            "income": rng.lognormal(10.7, 0.5, rows).round(),
            "years": rng.integers(0, 40, rows),
            "dti": rng.uniform(5, 60, rows).round(1),
            "flag": rng.integers(0, 2, rows),
            "region": rng.choice(["01", "02", "10"], rows),
        }
    )
    log_odds = -1.5 - loans.income / 40_000 - loans.years / 25 + loans.dti / 16 + 0.5 * loans.flag
    return loans.assign(default=(rng.logistic(size=rows) < log_odds + 0.4 * (loans.region == "10")).astype(int))


def scored(study, data, *options, ending="csv", code=0):
    """What `score` writes for a file beside the study, with text as text; or its refusal."""
    output = study.with_name(f"out.{ending}")
    text = cli("score", study, study.parent / data, "--version", 1, "-o", output, *options, code=code)
    if code:
        assert not output.exists()
        return text
    if ending == "parquet":
        return pd.read_parquet(output)
    written = (pd.read_csv if ending == "csv" else pd.read_excel)(
        output, dtype=object, keep_default_na=False, na_values=""
    )
    return written.astype({"probability": float})


def wide_extract(rows=6000, seed=0, noise=30, fades=True):
    """A simulated extract. Risk follows score, use, late and purpose; `drifting` and `fading` too, but not steadily."""
    rng = np.random.default_rng(seed)
    day, purpose = rng.integers(0, 730, rows), rng.choice(["car", "van", "house", "debts", "travel"], rows)
    score, use, late, drifting, fading = rng.normal(size=(5, rows))
    late = rng.poisson(np.exp(0.4 * late - 0.7))
    risk = -0.8 * score + 0.5 * use + 0.45 * late + 0.7 * (purpose == "debts") - 0.4 * (purpose == "house")
    risk += 0.4 * drifting + 0.9 * fading * (day < 550 if fades else 1)
    loans = {
        "loan_id": [f"L{seed}{number:06d}" for number in range(rows)],
        "made_on": pd.Timestamp("2023-01-01") + pd.to_timedelta(day, unit="D"),
        "score": np.round(680 + 50 * score),
        "score_again": np.round(680 + 50 * score + rng.normal(0, 4, rows)),
        "use": np.where(rng.random(rows) < 0.1, np.nan, np.exp(0.5 * use - 1).round(3)),
        "late": late,
        "purpose": purpose,
        "drifting": (drifting + 2.0 * (day >= 550)).round(2),
        "fading": fading.round(2),
        "old_score": np.round(600 + 30 * score + rng.normal(0, 20, rows)),
        **{f"extra_{place}": rng.normal(size=rows).round(2) for place in range(noise)},
    }
    return pd.DataFrame(loans).assign(default=(rng.logistic(size=rows) < risk - 2.4).astype(int))


def mlflow_gc(uri):
    """MLflow's own command, in this process, which is left with the tracking URI that it had."""
    with mock.patch.dict(os.environ, MLFLOW_TRACKING_URI=uri):
        mlflow.cli.gc.main(["--backend-store-uri", uri], standalone_mode=False)


def names(scores, column):
    """Mark the rows for which some decline reason is about this column."""
    reasons = scores.filter(like="reason_")
    return reasons.apply(lambda texts: texts.eq(column) | texts.str.startswith(f"{column} ")).any(axis="columns")
