"""Log a training run: a parent with the leaderboard, and a child for each variant."""

import logging
import math
import platform
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import metadata

import pandas as pd
from mlflow.entities import Metric, Param, RunInfo
from mlflow.utils.validation import MAX_PARAM_VAL_LENGTH
from pydantic import TypeAdapter

from creditglm.models.summary import separation_note
from creditglm.report import plots
from creditglm.report.cells import markdown_table, markdown_text
from creditglm.report.charts import Artist, Chart, drawing
from creditglm.report.leaderboard import short_leaderboard
from creditglm.report.page import report_charts, report_html
from creditglm.tables.writing import write_frame
from creditglm.tracking.metric_names import coefficient_key, metric_key
from creditglm.tracking.pyfunc import save_pyfunc
from creditglm.tracking.store import DAGSTER_RUN_TAG, KIND_TAG, Store, store_errors
from creditglm.training.analysis import Analysis, analyse
from creditglm.training.assessment import Assessment
from creditglm.training.fitting import FailedFit
from creditglm.training.gates import Gate
from creditglm.training.judging import Judged
from creditglm.training.validated import Validation
from creditglm.training.variants import Variant

log = logging.getLogger(__name__)
GATES = TypeAdapter(list[Gate])
_LIBRARIES = (
    "creditglm",
    "dagster",
    "great-expectations",
    "mlflow",
    "numba",
    "numpy",
    "pandas",
    "scikit-learn",
    "scipy",
)


@dataclass(frozen=True)
class Author:
    name: str
    dagster_run_id: str


@dataclass(frozen=True)
class LoggedRun:
    assessment: Assessment
    run_id: str
    variant_run_ids: dict[str, str]


def log_training(store: Store, assessment: Assessment, author: Author) -> LoggedRun:
    """The parent is left running: it is finished last of all, once the winner is registered."""
    with drawing() as artist:
        return _TrainingLog(store, assessment, author, artist).write()


def log_refusal(store: Store, validation: Validation, author: Author) -> None:
    """Data that failed leaves a failed run with the findings."""
    with store_errors():
        run_id = _Runs(store, author).start(f"{store.study.name} (data refused)", {KIND_TAG: "refusal"}).run_id
        store.client.log_text(run_id, "\n\n".join(map(str, validation.findings)), "validation.txt")
        store.client.set_terminated(run_id, "FAILED")


def close_abandoned(store: Store, has_ended: Callable[[str], bool]) -> None:
    """Mark the runs that a killed process left running, given a test of its Dagster run's id."""
    for run in store.client.search_runs([store.experiment_id], "attributes.status = 'RUNNING'"):
        if DAGSTER_RUN_TAG in run.data.tags and has_ended(run.data.tags[DAGSTER_RUN_TAG]):
            store.client.set_terminated(run.info.run_id, "KILLED")


@contextmanager
def failing_with(store: Store, run_id: str) -> Iterator[None]:
    """Mark the run if the block does not end well."""
    try:
        yield
    except BaseException as error:
        with suppress(Exception):  # the first error says more
            store.client.set_terminated(run_id, "FAILED" if isinstance(error, Exception) else "KILLED")
        raise


class _Runs:
    """The MLflow runs of one Dagster run. A step that is repeated takes up those that it began."""

    def __init__(self, store: Store, author: Author) -> None:
        self._store = store
        self._tags = {
            "mlflow.user": author.name,
            "mlflow.source.name": store.study.file.name,
            DAGSTER_RUN_TAG: author.dagster_run_id,
        }
        begun = store.client.search_runs([store.experiment_id], f"tags.`{DAGSTER_RUN_TAG}` = '{author.dagster_run_id}'")
        self._begun = {(run.info.run_name, run.data.tags[KIND_TAG]): run.info for run in begun}

    def start(self, name: str, tags: dict[str, str]) -> RunInfo:
        begun = self._begun.get((name, tags[KIND_TAG]))
        return begun or self._store.client.create_run(self._store.experiment_id, None, self._tags | tags, name).info


class _TrainingLog:
    def __init__(self, store: Store, assessment: Assessment, author: Author, artist: Artist) -> None:
        self._store, self._assessment, self._author = store, assessment, author
        self._runs, self._artist = _Runs(store, author), artist
        self._versions = {"python": platform.python_version()} | {name: metadata.version(name) for name in _LIBRARIES}
        study, split = assessment.study, assessment.evaluation.split
        self._shared_params = {
            "split": split.description,
            "folds": len(split.folds),
            "cutoff_rule": study.cutoff,
            "missing": study.missing,
            "data_fingerprint": split.data.fingerprint,
            "study_fingerprint": study.fingerprint(),
        }

    def write(self) -> LoggedRun:
        assessment, comparison = self._assessment, self._assessment.comparison
        tags = {KIND_TAG: "training", "winner": comparison.winner.variant.name}
        tags["mlflow.note.content"] = markdown_table(short_leaderboard(comparison.leaderboard).head(20))[:5000]
        tags["creditglm.champion_version"] = str(assessment.champion_version or "")
        analysis = analyse(comparison)
        in_report = report_charts(assessment, analysis)
        charts = {judged.variant.name: plots.variant_plots(judged) for judged in reversed(comparison.ranked)}
        self._artist.order([chart for named in (*charts.values(), in_report) for chart in named.values()])
        parent = self._runs.start(assessment.study.name, tags)
        with failing_with(self._store, parent.run_id):
            run_ids = {
                failed.variant.name: self._log_failure(parent, failed) for failed in assessment.evaluation.failed
            }
            # MLflow lists the newest first, and the winner belongs on top.
            for done, judged in enumerate(reversed(comparison.ranked), start=1):
                log.info("Logging %s to MLflow (%d of %d)", name := judged.variant.name, done, len(comparison.ranked))
                run_ids[name] = self._log_child(parent, judged, charts[name])
            log.info("Writing the report")
            self._log_parent(parent, analysis, {name: self._artist.picture(chart) for name, chart in in_report.items()})
        return LoggedRun(assessment, parent.run_id, run_ids)

    def _log_failure(self, parent: RunInfo, failed: FailedFit) -> str:
        run = self._start_child(parent, failed.variant, {"failure": failed.reason[:5000]})
        self._log_values(run, _variant_params(failed.variant) | self._shared_params, [])
        self._store.client.set_terminated(run.run_id, "FAILED")
        return run.run_id

    def _start_child(self, parent: RunInfo, variant: Variant, tags: dict[str, str]) -> RunInfo:
        return self._runs.start(variant.name, {KIND_TAG: "variant", "mlflow.parentRunId": parent.run_id} | tags)

    def _log_child(self, parent: RunInfo, judged: Judged, charts: dict[str, Chart]) -> str:
        model, name = judged.model, judged.variant.name
        tags = {"standing": self._assessment.comparison.leaderboard["note"][name][:5000]}
        if model.record.separated:
            tags["separation"] = separation_note(model.record.separated)[:3000]
            tags["mlflow.note.content"] = markdown_text(tags["separation"])
        run = self._start_child(parent, judged.variant, tags)
        run_id = run.run_id
        with failing_with(self._store, run_id):
            table = model.coefficient_table()
            table["metric"] = list(map(coefficient_key, table.index))
            values = judged.metrics | dict(zip(table["metric"], table["estimate"], strict=True))
            bins = model.woe_tables()
            values |= {metric_key("iv", column): one["iv"].sum() for column, one in bins.items()}
            # A run shows a metric's last step, so the sweep has its own keys, which sort last. A step is 1%.
            sweep = judged.sweep.drop(columns="baseline_accuracy")
            curves = [(f"vs_cutoff/{key}", value, step) for key in sweep for step, value in enumerate(sweep[key])]
            params = _variant_params(judged.variant) | {
                "estimator": model.record.estimator,
                "cutoff": model.record.cutoff,
            }
            self._log_values(
                run, params | self._shared_params, [*((key, value, 0) for key, value in values.items()), *curves]
            )
            with self._store.artifacts(run_id) as folder:
                save_pyfunc(model, folder / "model", run_id)
                write_frame(table, folder / "coefficients.csv")
                write_frame(judged.sweep, folder / "cutoffs.csv")
                if bins:
                    write_frame(pd.concat(bins, names=["column"]), folder / "woe.csv")
                (folder / "summary.txt").write_text(model.summary(), encoding="utf-8")
                (folder / "gates.json").write_bytes(GATES.dump_json(self._assessment.gates[name], indent=1))
                for file_name, chart in charts.items():
                    (folder / file_name).write_bytes(self._artist.picture(chart))
            self._store.client.set_terminated(run_id)
        return run_id

    def _log_parent(self, run: RunInfo, analysis: Analysis, pictures: dict[str, bytes]) -> None:
        run_id = run.run_id
        assessment, comparison = self._assessment, self._assessment.comparison
        evaluation, study = assessment.evaluation, assessment.study
        params = {"study_file": study.file.name, "choose_by": study.choose_by, "winner": comparison.winner.variant.name}
        params |= {f"version/{name}": version for name, version in self._versions.items()}
        values: dict[str, float] = dict(evaluation.counts)
        if benchmark := assessment.benchmark:
            values |= {"benchmark_auc": benchmark.auc, "benchmark_log_loss": benchmark.log_loss}
        self._log_values(run, self._shared_params | params, [(key, value, 0) for key, value in values.items()])

        with self._store.artifacts(run_id) as folder:
            write_frame(comparison.leaderboard, folder / "leaderboard.csv")
            (folder / "analysis").mkdir()
            for name, table in analysis.tables().items():
                write_frame(table, folder / "analysis" / f"{name}.csv")
            texts = {
                "study.yaml": study.text_without_secrets(),
                "validation.txt": "\n\n".join(map(str, evaluation.split.data.findings)) or "Every rule passed.",
                "training_footprint.json": assessment.footprint.model_dump_json(),
                "report.html": report_html(assessment, analysis, pictures, self._author.name, run_id, self._versions),
            }
            for file_name, text in texts.items():
                (folder / file_name).write_text(text, encoding="utf-8")

    def _log_values(self, run: RunInfo, params: Mapping[str, object], metrics: list[tuple[str, float, int]]) -> None:
        now = run.start_time  # MLflow keeps one copy of a value that is logged again with the same time
        self._store.client.log_batch(  # the client cuts it into batches that the server accepts
            run.run_id,
            metrics=[Metric(key, float(value), now, step) for key, value, step in metrics if math.isfinite(value)],
            params=[Param(key, str(value)[:MAX_PARAM_VAL_LENGTH]) for key, value in params.items()],
        )


def _variant_params(variant: Variant) -> dict[str, object]:
    return {"formula_name": variant.formula_name, "formula": variant.formula, "link": variant.link}
