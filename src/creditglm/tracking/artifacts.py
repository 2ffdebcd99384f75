"""The files of a training run, by name: what is written, and what is read back."""

import io
from pathlib import Path

import pandas as pd
from mlflow.entities import Run
from pydantic import TypeAdapter

from creditglm.data.tables.writing import write_frame
from creditglm.models.model import Model
from creditglm.registry.assessment import Assessment
from creditglm.registry.gates import Gate
from creditglm.store.client import Store
from creditglm.tracking.metric_names import coefficient_key
from creditglm.tracking.pyfunc import MODEL_FILE, save_pyfunc
from creditglm.training.analysis import Analysis
from creditglm.training.evaluation import VariantResult

MODEL_FOLDER = "model"
MODEL = f"{MODEL_FOLDER}/{MODEL_FILE}"
FOOTPRINT = "training_footprint.json"
REPORT, STUDY, SUITE = "report.html", "study.yaml", "suite.json"
_GATES, _LEADERBOARD = "gates.json", "leaderboard.csv"
_GATE_LIST = TypeAdapter(tuple[Gate, ...])


def write_variant_files(folder: Path, result: VariantResult, gates: list[Gate], run_id: str) -> None:
    model, table = result.model, result.model.coefficient_table()
    save_pyfunc(model, folder / MODEL_FOLDER, run_id)
    write_frame(table.assign(metric=list(map(coefficient_key, table.index))), folder / "coefficients.csv")
    write_frame(result.sweep, folder / "cutoffs.csv")
    if bins := model.woe_tables():
        write_frame(pd.concat(bins, names=["column"]), folder / "woe.csv")
    (folder / "summary.txt").write_text(model.summary(), encoding="utf-8")
    (folder / _GATES).write_bytes(_GATE_LIST.dump_json(tuple(gates), indent=1))


def write_training_files(folder: Path, assessment: Assessment, analysis: Analysis, report: str) -> None:
    write_frame(assessment.comparison.leaderboard, folder / _LEADERBOARD)
    (folder / "analysis").mkdir()
    for name, table in analysis.tables().items():
        write_frame(table, folder / "analysis" / f"{name}.csv")
    texts = {
        STUDY: assessment.study.text_without_secrets(),
        "validation.txt": "\n\n".join(map(str, assessment.evaluation.split.data.findings)) or "Every rule passed.",
        FOOTPRINT: assessment.footprint.model_dump_json(),
        REPORT: report,
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    if suite := assessment.study.suite_content():
        (folder / SUITE).write_bytes(suite)


def leaderboard_of(store: Store, training: Run) -> pd.DataFrame:
    return pd.read_csv(io.BytesIO(store.artifact(training.info.run_id, _LEADERBOARD)), index_col=0)


def gates_of(store: Store, variant: Run) -> tuple[Gate, ...]:
    return _GATE_LIST.validate_json(store.artifact(variant.info.run_id, _GATES))


def model_of(store: Store, variant: Run) -> Model:
    return Model.from_json(store.artifact(variant.info.run_id, MODEL), f"The model of {variant.info.run_name}")
