"""Log a training run: a parent with the leaderboard and the report, and a child for each variant."""

import logging
from dataclasses import dataclass

from mlflow.entities import RunInfo

from creditglm.errors import listing
from creditglm.markdown import code_block, markdown_text
from creditglm.models.summary import separation_note
from creditglm.models.variants import Variant
from creditglm.registry.assessment import Assessment
from creditglm.report.caveats import caveats
from creditglm.report.charts import Chart, Plotter
from creditglm.report.leaderboard import leaderboard_text
from creditglm.report.page import Provenance, report_charts, report_html
from creditglm.report.plots import variant_plots
from creditglm.report.wording import whole_points_note
from creditglm.store.client import CHAMPION_TAG, KIND_TAG, Store, store_errors
from creditglm.tracking.metric_names import coefficient_key, metric_key
from creditglm.tracking.run_files import write_training_files, write_variant_files, write_vintage_files
from creditglm.tracking.runs import Author, Runs, dated, failing_with
from creditglm.training.analysis import analyse
from creditglm.training.evaluation import VariantResult
from creditglm.training.fits import FailedFit

log = logging.getLogger(__name__)
HEADLINES = ("oof_log_loss", "oof_auc", "test_auc", "test_ks", "cutoff")
_ABOUT_CURVES = "In the charts under `vs_cutoff`, a step is the cutoff in percent: step 20 is a cutoff of 0.20."


@dataclass(frozen=True)
class LoggedRun:
    assessment: Assessment
    run_id: str
    variant_run_ids: dict[str, str]
    caveats: list[str]


def log_training(store: Store, assessment: Assessment, author: Author, plotter: Plotter) -> LoggedRun:
    """The parent is left running: it is finished last of all, once the winner is registered."""
    comparison, runs = assessment.comparison, Runs(store, author)
    analysis = analyse(comparison)
    in_report = report_charts(assessment, analysis)
    winner_last = comparison.ranked[::-1]  # MLflow lists the newest run first
    charts = list(map(variant_plots, winner_last))
    plotter.order([chart for named in (*charts, in_report) for chart in named.values()])

    parent = runs.start("training", dated(store, comparison.winner.variant.name), _parent_tags(assessment))
    with failing_with(store, parent.run_id):
        children = _Children(store, runs, parent, assessment, plotter)
        run_ids = {failed.variant.name: children.log_failure(failed) for failed in assessment.evaluation.failed}
        for done, (result, own) in enumerate(zip(winner_last, charts, strict=True), start=1):
            log.info("Logging %s to MLflow (%d of %d)", result.variant.name, done, len(winner_last))
            run_ids[result.variant.name] = children.log_fit(result, own)

        log.info("Writing the report")
        made = Provenance(author.name, parent.start_time, parent.run_id)
        store.log_values(parent, _parent_params(assessment, made), _parent_metrics(assessment))
        pictures = plotter.pictures(in_report)
        report = report_html(assessment, analysis, pictures, made)
        with store.artifacts(parent.run_id) as folder:
            write_training_files(folder, assessment, analysis, report)
            if vintages := assessment.evaluation.split.data.vintages:
                write_vintage_files(folder / "analysis", vintages, pictures["vintages"])
    return LoggedRun(assessment, parent.run_id, run_ids, list(caveats(assessment, analysis)))


def finish_training(store: Store, logged: LoggedRun, version: int) -> None:
    store.client.set_tag(logged.run_id, "registered_version", version, synchronous=True)
    _finish(store, logged, f"version {version}")


def finish_unregistered(store: Store, logged: LoggedRun) -> None:
    """Commands pass it over when they look for the latest run."""
    with store_errors():
        store.client.set_tag(logged.run_id, KIND_TAG, "comparison", synchronous=True)
        _finish(store, logged, "not registered")


def _finish(store: Store, logged: LoggedRun, standing: str) -> None:
    winner = logged.assessment.comparison.winner.variant.name
    began = store.client.get_run(logged.run_id).info.start_time
    store.client.update_run(logged.run_id, name=dated(store, f"{standing}, {winner}", began))
    store.client.set_terminated(logged.run_id)


@dataclass(frozen=True)
class _Children:
    store: Store
    runs: Runs
    parent: RunInfo
    assessment: Assessment
    plotter: Plotter

    def log_failure(self, failed: FailedFit) -> str:
        run = self._start(failed.variant, {"failure": failed.reason})
        self.store.log_values(run, self._params(failed.variant), [])
        self.store.client.set_terminated(run.run_id, "FAILED")
        return run.run_id

    def log_fit(self, result: VariantResult, charts: dict[str, Chart]) -> str:
        record, name = result.model.record, result.variant.name
        tags = {"standing": self.assessment.comparison.leaderboard["note"][name]}
        if note := whole_points_note(self.assessment.study, record):
            tags["points"] = note
        if record.separated:
            tags["separation"] = separation_note(record.separated)
        notes = [_ABOUT_CURVES, *(markdown_text(tags[key]) for key in ("separation", "points") if key in tags)]
        tags["mlflow.note.content"] = "\n\n".join(notes)
        run = self._start(result.variant, tags)
        with failing_with(self.store, run.run_id):
            params = self._params(result.variant) | {"estimator": record.estimator, "cutoff": record.cutoff}
            self.store.log_values(run, params, _variant_metrics(result))
            with self.store.artifacts(run.run_id) as folder:
                write_variant_files(folder, result, self.assessment.gates[name], run.run_id)
                for file_name, picture in self.plotter.pictures(charts).items():
                    (folder / file_name).write_bytes(picture)
            self.store.client.set_terminated(run.run_id)
        return run.run_id

    def _start(self, variant: Variant, tags: dict[str, str]) -> RunInfo:
        return self.runs.start("variant", variant.name, {"mlflow.parentRunId": self.parent.run_id} | tags)

    def _params(self, variant: Variant) -> dict[str, object]:
        own = {"formula_name": variant.formula_name, "formula": variant.formula, "link": variant.link}
        return _shared_params(self.assessment) | own


def _shared_params(assessment: Assessment) -> dict[str, object]:
    study, split = assessment.study, assessment.evaluation.split
    return {
        "default": split.data.outcome.wording,
        "horizon_months": definition.horizon_months if (definition := split.data.outcome.definition) else "not stated",
        "split": split.description,
        "borrowers": listing(split.data.roles.group, 20) or "one for each row",
        "folds": len(split.folds),
        "cutoff_rule": study.cutoff,
        "missing": study.missing,
        "data_fingerprint": split.data.fingerprint,
        "study_fingerprint": study.fingerprint(),
    }


def _parent_tags(assessment: Assessment) -> dict[str, str]:
    board = leaderboard_text(assessment.comparison.leaderboard.head(20))
    meaning = f"The PD is the probability of {assessment.evaluation.split.data.outcome.wording}."
    return {
        "winner": assessment.comparison.winner.variant.name,
        "mlflow.note.content": "\n\n".join(
            [*map(markdown_text, [assessment.comparison.why_it_won, meaning]), code_block(board)]
        ),
        CHAMPION_TAG: str(assessment.champion_version or ""),
    }


def _parent_params(assessment: Assessment, made: Provenance) -> dict[str, object]:
    study, winner = assessment.study, assessment.comparison.winner.variant.name
    own = {"study_file": study.file.name, "choose_by": study.choose_by, "winner": winner}
    return _shared_params(assessment) | own | {f"version/{name}": version for name, version in made.versions.items()}


def _parent_metrics(assessment: Assessment) -> list[tuple[str, float, int]]:
    values: dict[str, float] = dict(assessment.evaluation.counts)
    values |= {f"incumbent_{key}": value for key, value in assessment.evaluation.incumbent_metrics().items()}
    winner = assessment.comparison.winner.metrics  # so that the weeks can be compared without opening each
    values |= {key: winner[key] for key in HEADLINES if key in winner}
    if (vintages := assessment.evaluation.split.data.vintages) and vintages.share_caught is not None:
        values["share_of_defaults_in_window"] = vintages.share_caught
    if benchmark := assessment.benchmark:
        values |= {"benchmark_auc": benchmark.auc, "benchmark_log_loss": benchmark.log_loss}
    return [(key, value, 0) for key, value in values.items()]


def _variant_metrics(result: VariantResult) -> list[tuple[str, float, int]]:
    model = result.model
    values = result.metrics | {
        coefficient_key(term): estimate for term, estimate in model.params[model.record.is_ordinary()].items()
    }
    values |= {metric_key("iv", column): bins["iv"].sum() for column, bins in model.woe_tables().items()}
    values |= {metric_key("edf", one.label): one.edf for one in model.record.smooths}
    # A run shows a metric's last step, so the sweep has its own keys, which sort last. A step is 1%.
    sweep = result.sweep.drop(columns="baseline_accuracy")
    curves = [(f"vs_cutoff/{key}", value, step) for key in sweep for step, value in enumerate(sweep[key])]
    return [*((key, value, 0) for key, value in values.items()), *curves]
