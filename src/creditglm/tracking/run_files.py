"""Write the files of a training run."""

from pathlib import Path

import pandas as pd

from creditglm.data.outcomes.vintages import Vintages
from creditglm.data.tables.writing import write_frame
from creditglm.registry.assessment import Assessment
from creditglm.registry.history import GATE_RESULTS, GateResult
from creditglm.store.artifacts import FOOTPRINT, GATES, LEADERBOARD, MODEL_FOLDER, REPORT, STUDY, SUITE
from creditglm.store.model_folder import save_pyfunc
from creditglm.tracking.metric_names import coefficient_key
from creditglm.training.analysis import Analysis
from creditglm.training.evaluation import VariantResult


def write_variant_files(folder: Path, result: VariantResult, gates: list[GateResult], run_id: str) -> None:
    model, table = result.model, result.model.coefficient_table()
    save_pyfunc(model, folder / MODEL_FOLDER, run_id)
    write_frame(table.assign(metric=list(map(coefficient_key, table.index))), folder / "coefficients.csv")
    write_frame(result.sweep, folder / "cutoffs.csv")
    if bins := model.woe_tables():
        write_frame(pd.concat(bins, names=["column"]), folder / "woe.csv")
    if model.record.selection:
        write_frame(model.selection_table(), folder / "selection.csv")
    if model.record.whole_points:
        write_frame(model.points_table(), folder / "points.csv")
    if effects := {label: table for label, table in model.smooth_tables().items() if "effect" in table}:
        write_frame(pd.concat(effects, names=["term", "at"]), folder / "smooth_terms.csv")
    (folder / "summary.txt").write_text(model.summary(), encoding="utf-8")
    (folder / GATES).write_bytes(GATE_RESULTS.dump_json(tuple(gates), indent=1))


def write_training_files(folder: Path, assessment: Assessment, analysis: Analysis, report: str) -> None:
    write_frame(assessment.comparison.leaderboard, folder / LEADERBOARD)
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


def write_vintage_files(folder: Path, vintages: Vintages, picture: bytes) -> None:
    """Write the vintages as a table and a picture, and the roll rates if there is a history."""
    write_frame(vintages.table(), folder / "vintages.csv")
    (folder / "vintages.png").write_bytes(picture)
    if (roll_rates := vintages.roll_rates()) is not None:
        write_frame(roll_rates, folder / "roll_rates.csv")
