"""The validation report: one HTML file that needs nothing else."""

import platform
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib import metadata

import numpy as np
import pandas as pd

from creditglm.data.labels import Factor
from creditglm.data.outcomes.vintages import Vintages
from creditglm.errors import FitError
from creditglm.features.contrasts import coefficient_names
from creditglm.metrics.confusion import confusion, decision_counts
from creditglm.metrics.grades import herfindahl
from creditglm.models.model import Model
from creditglm.models.summary import PSEUDO_R2, separation_note
from creditglm.registry.assessment import Assessment
from creditglm.registry.champion import ChampionComparison
from creditglm.report import plots, wording
from creditglm.report.caveats import caveats
from creditglm.report.charts import Chart, drawing
from creditglm.report.effect_plots import effect_plots
from creditglm.report.leaderboard import standings
from creditglm.report.templating import template
from creditglm.report.vintages import roll_rates_in_words, vintage_chart, vintage_triangle
from creditglm.scoring.scorecard import least_approved_total
from creditglm.training.analysis import Analysis, analyse
from creditglm.training.evaluation import VariantResult

_MOST_COEFFICIENTS, _MOST_EFFECT_PLOTS = 300, 40
_CUTOFFS_SHOWN = (0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_AT_TWO_RATES = {"highest_pd": "long_run_pd", "mean_pd": "sample_pd"}
_LIBRARIES = "creditglm dagster great-expectations mlflow numba numpy pandas scikit-learn scipy statsmodels"


def installed_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in _LIBRARIES.split()}


@dataclass(frozen=True)
class Provenance:
    by: str
    milliseconds: int  # since 1970
    run_id: str
    versions: dict[str, str] = field(default_factory=installed_versions)  # of the libraries that trained it

    @property
    def on(self) -> str:
        return f"{datetime.fromtimestamp(self.milliseconds / 1000, UTC):%Y-%m-%d %H:%M} UTC"


def report_html(assessment: Assessment, analysis: Analysis, pictures: dict[str, bytes], made: Provenance) -> str:
    """`pictures` are those of `report_charts`, drawn."""
    comparison, evaluation, study = assessment.comparison, assessment.evaluation, assessment.study
    subject, record = comparison.subject, comparison.subject.model.record
    gates, board = assessment.gates[subject.variant.name], comparison.leaderboard
    stability = analysis.stability.assign(reading=wording.stability_words(analysis.stability["psi"]))
    return template("report.html").render(
        name=study.name,
        study=study,
        assessment=assessment,
        analysis=analysis,
        subject=subject,
        record=record,
        metrics=subject.metrics,
        counts=evaluation.counts,
        split=evaluation.split,
        gates=gates,
        failed_gates=[gate for gate in gates if not gate.passed],
        compared=assessment.against_champion if isinstance(assessment.against_champion, ChampionComparison) else None,
        incumbent=assessment.against_incumbent,
        screening=_screening(analysis.screening, subject.model),
        approve_from=record.whole_points and least_approved_total(record, subject.metrics["cutoff"]),
        points_note=wording.whole_points_note(study, record),
        fit=_fit_statistics(subject.model),
        by_cutoff=_by_cutoff(subject),
        chosen=analysis.strategy.loc[record.cutoff].to_dict(),
        everyone=analysis.strategy.iloc[-1].to_dict(),
        cutoff_reason=wording.cutoff_reason(study.cutoff.model_dump(exclude_none=True)),
        separation=record.separated and separation_note(record.separated),
        leaderboard=_leaderboard(board),
        columns=evaluation.prepared.column_table(),
        coefficients=_coefficients(assessment, analysis),
        stability=stability,
        caveats=list(caveats(assessment, analysis)),
        grades=analysis.grades if record.odds_factor == 1 else analysis.grades.rename(columns=_AT_TWO_RATES),
        decisions=decision_counts(subject.recalibrated_test, subject.metrics["cutoff"]),
        inflation=analysis.inflation,
        points=_points(subject.model),
        recalibration=_recalibration(assessment),
        herfindahl=herfindahl(analysis.grades["rows"]),
        **_vintage_tables(evaluation.split.data.vintages),
        pictures=pictures,
        made=made,
    )


def finished_report(assessment: Assessment, made: Provenance) -> str:
    with drawing() as plotter:
        analysis = analyse(assessment.comparison)
        plotter.order(list((charts := report_charts(assessment, analysis)).values()))
        return report_html(assessment, analysis, plotter.pictures(charts), made)


def with_standing(stored: str, study_name: str, lines: list[str], is_a_warning: bool) -> str:
    """The body of a stored report, under these lines. A warning takes the place of its opening verdict."""
    body = stored[stored.index("<body>") + len("<body>") : stored.rindex("</body>")]
    if is_a_warning:
        before, _, lead = body.partition('<p class="lead">')
        body = before + lead.partition("</p>")[2]
    return template("standing.html").render(name=study_name, lines=lines, is_a_warning=is_a_warning, body=body)


def _vintage_tables(vintages: Vintages | None) -> dict[str, pd.DataFrame | None]:
    roll_rates = vintages.roll_rates() if vintages else None
    return {
        "vintage_triangle": vintage_triangle(vintages) if vintages else None,
        "roll_rates": None if roll_rates is None else roll_rates_in_words(roll_rates),
    }


def _recalibration(assessment: Assessment) -> dict[str, float]:
    """Rates of default, whichever the event is."""
    subject, event_rate = assessment.comparison.subject, assessment.evaluation.split.training.event_rate
    record = subject.model.record
    as_they_are, in_the_long_run = subject.recalibrated_test, subject.long_run_book
    return {
        "factor": record.odds_factor**record.outcome.toward_default,
        "training_rate": float(record.outcome.pds(np.array(event_rate))),
        "mean_before": subject.test.mean(subject.test.pd),
        "mean_after": as_they_are.mean(as_they_are.pd),
        "mean_in_the_long_run": in_the_long_run.mean(in_the_long_run.pd),
    }


def _fit_statistics(model: Model) -> pd.DataFrame:
    found = model.metrics
    lines = {
        "null deviance": f"{found['null_deviance']:,.2f} on {found['df_null']:,.0f} degrees of freedom",
        "residual deviance": f"{found['residual_deviance']:,.2f}",
    }
    if not np.isnan(found["aic"]):
        lines["residual deviance"] += f" on {round(found['df_residual'], 1):,.10g} degrees of freedom"
        lines |= {"AIC": f"{found['aic']:,.2f}", "BIC": f"{found['bic']:,.2f}"}
    lines |= {f"pseudo R², {name}": f"{found[key]:.4f}" for key, name in PSEUDO_R2.items() if not np.isnan(found[key])}
    return pd.Series(lines, name="value").rename_axis("on the training rows").to_frame()


def _by_cutoff(subject: VariantResult) -> pd.DataFrame:
    cutoffs = np.unique([*_CUTOFFS_SHOWN, subject.metrics["cutoff"]])
    return confusion(subject.recalibrated_test, cutoffs)[["accuracy", "sensitivity", "specificity"]]


def _screening(table: pd.DataFrame, model: Model) -> pd.DataFrame:
    """With what selection made of each column."""
    choices = model.selection_table()
    outcomes = choices["why_not"].fillna("chosen at step " + choices["step"].astype("str"))
    notes = outcomes.reindex(table.index).astype("str").fillna(table["note"])
    return table.assign(note=notes).dropna(axis="columns", how="all")


def _points(model: Model) -> pd.DataFrame | None:
    """None unless the model is a fully binned logit with a scale."""
    if model.record.points:
        with suppress(FitError):
            return model.points_table().set_index("term")[["bin", "points"]].head(_MOST_COEFFICIENTS)
    return None


def _leaderboard(board: pd.DataFrame) -> pd.DataFrame:
    bounds = zip(board["test_auc_lower"], board["test_auc_upper"], strict=True)
    shown = board[[board.columns[0], "gap_to_best", "gap_std_error", "effective_parameters", "test_auc"]].copy()
    shown["95% interval"] = ["" if pd.isna(lower) else f"{lower:.3f} to {upper:.3f}" for lower, upper in bounds]
    return shown.join(board.filter(["oof_impact_ratio"])).assign(standing=standings(board))


def _coefficients(assessment: Assessment, analysis: Analysis) -> pd.DataFrame:
    model, rows = assessment.comparison.subject.model, assessment.evaluation.prepared.final.sample.rows
    values = {name: rows.column(name).values for name in model.columns}
    steps = {name: wording.natural_step(column) for name, column in values.items() if not isinstance(column, Factor)}
    table = model.coefficient_table()[["estimate", "std_error", "p_value"]].dropna(axis="columns", how="all")
    if analysis.clustered is not None:
        table = table.join(analysis.clustered[["std_error", "p_value"]].add_prefix("clustered_"))
    table["reading"] = wording.coefficient_readings(
        model, steps, model.record.statistics.events / model.record.statistics.rows
    )
    table.index = pd.Index(coefficient_names(model.record.layout, before_level=": "), name="term")
    return table[model.record.is_ordinary()].head(_MOST_COEFFICIENTS)


def report_charts(assessment: Assessment, analysis: Analysis) -> dict[str, Chart]:
    subject = assessment.comparison.subject
    cutoff, population, stakes = subject.metrics["cutoff"], subject.long_run_book, subject.test_stakes
    vintages = assessment.evaluation.split.data.vintages
    if stakes:
        second = plots.strategy_curve(population, stakes, cutoff, "profit")
    else:
        second = plots.metrics_by_cutoff(population, cutoff, "Metrics by cutoff")
    return (
        {
            "bad_rate": plots.strategy_curve(population, stakes, cutoff, "bad_rate"),
            "cutoffs": second,
            "roc": plots.roc(population, "ROC"),
            "gains": plots.gains_curve(population),
            "precision": plots.precision_recall(population),
            "probabilities": plots.probabilities(population, cutoff, "Predicted probabilities"),
            "calibration": plots.calibration_plot(analysis.calibration_curve),
        }
        | {f"woe {column}": plots.woe_plot(column, bins) for column, bins in subject.model.woe_tables().items()}
        | effect_plots(subject.model, _MOST_EFFECT_PLOTS)
        | ({"vintages": vintage_chart(vintages)} if vintages else {})
    )
