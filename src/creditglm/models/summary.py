"""A model's summary, laid out as R lays out a glm's."""

import html
import math
import textwrap

import pandas as pd

from creditglm.errors import counted, listing
from creditglm.models.record import ModelRecord, Separated

_ESTIMATORS = {
    "ml": "maximum likelihood",
    "firth": "Firth's bias-reduced likelihood",
    "smooth": "penalised likelihood, with learned smoothness",
    "l2": "L2 penalty",
    "l1": "L1 penalty",
    "elasticnet": "elastic-net penalty",
}
_WHOLE_POINTS = "Each bin has whole points, and probabilities come from their total. Below is the fit before rounding."
_MOST_SMOOTH_TERMS = 30
_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
PSEUDO_R2 = {
    "mcfadden_r2": "McFadden",
    "mcfadden_adjusted_r2": "adjusted McFadden",
    "cox_snell_r2": "Cox-Snell",
    "nagelkerke_r2": "Nagelkerke",
    "tjur_r2": "Tjur",
}


class Summary(str):
    """Text that a console or a notebook shows as it is."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self)}</pre>"


def summarise(record: ModelRecord, table: pd.DataFrame) -> Summary:
    statistics, outcome = record.statistics, record.outcome
    event = outcome.wording if outcome.definition else f"{outcome.column} = {outcome.labels(of_event=True)}"
    quantiles = [["Min", "1Q", "Median", "3Q", "Max"], [f"{q:.4f}" for q in statistics.residual_quantiles]]
    sections = [
        f"Formula: {record.formula}\n"
        f"Binomial with {record.link} link, by {_ESTIMATORS[record.estimator]}.\n"
        f"The event is {event}: {statistics.events:,} of {statistics.rows:,} rows.",
        textwrap.fill(separation_note(record.separated), 100) if record.separated else "",
        _selection_note(record),
        _WHOLE_POINTS if record.whole_points else "",
        _recalibration_note(record.odds_factor),
        "Deviance Residuals:\n" + aligned([["", *line] for line in quantiles]),
        _coefficients(table[record.is_ordinary()]) if record.is_ordinary().any() else "",
        _smooth_terms(record),
        _deviances(statistics.metrics()),
    ]
    return Summary("\n\n".join(filter(None, sections)))


def separation_note(separated: Separated) -> str:
    kind = "Complete" if separated.complete else "Quasi-complete"
    which = "" if separated.complete else f" (coefficients {listing(separated.coefficients)})"
    return (
        f"{kind} separation: {listing(separated.terms)} can predict {counted(separated.rows, 'row')} "
        f"without error{which}. Maximum likelihood has no finite answer, so the fit uses Firth's penalty. "
        "Check that no predictor is known only after the outcome, and consider pooling rare levels with pool_below."
    )


def _selection_note(record: ModelRecord) -> str:
    chosen = [choice.column for choice in record.selection if choice.step]
    note = f"Selected {len(chosen)} of {len(record.selection)}, in this order: {', '.join(chosen) or 'none'}."
    return textwrap.fill(note, 100) if record.selection else ""


def _recalibration_note(odds_factor: float) -> str:
    note = f"For the long-run default rate, the odds of every prediction are multiplied by {odds_factor:.4g}."
    return "" if odds_factor == 1 else note


def aligned(lines: list[list[str]]) -> str:
    """A table with its first column to the left and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        " ".join([first.ljust(widths[0]), *map(str.rjust, others, widths[1:], strict=False)]).rstrip()
        for first, *others in lines
    )


def p_text(p: float) -> str:
    return "NA" if math.isnan(p) else "<2e-16" if p < 2e-16 else f"{p:.3g}"


def stars(p: float) -> str:
    return next((mark for bound, mark in _STARS if p < bound), "").ljust(3)


def _number(value: float, style: str) -> str:
    return "NA" if math.isnan(value) else format(value, style)


def _coefficients(table: pd.DataFrame) -> str:
    if table["std_error"].isna().all():
        lines = [[str(term), _number(estimate, ".6g")] for term, estimate in table["estimate"].items()]
        return "Coefficients (penalised, so without classical tests):\n" + aligned([["", "Estimate"], *lines])

    aliased = table["estimate"].isna().sum()
    lines = []
    for row in table.itertuples():
        figures = _number(row.estimate, "#.5g"), _number(row.std_error, "#.5g"), _number(row.z, ".3f")
        lines.append([row.Index, *figures, p_text(row.p_value), stars(row.p_value)])
    return (
        f"Coefficients:{f' ({aliased} not defined because of singularities)' if aliased else ''}\n"
        + aligned([["", "Estimate", "Std. Error", "z value", "Pr(>|z|)", ""], *lines])
        + "\n---\nSignif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"
    )


def _smooth_terms(record: ModelRecord) -> str:
    lines = [[one.label, f"{one.strength:.3f}", f"{one.edf:.1f}", one.movement] for one in record.smooths]
    if len(weaker := lines[_MOST_SMOOTH_TERMS:]) > 1:
        lines[_MOST_SMOOTH_TERMS:] = [[f"{len(weaker)} more, up to", weaker[0][1], "", ""]]
    heading = "Smooth terms (strength is the mean distance of the effect from its average):\n"
    return heading + aligned([["", "Strength", "edf", "Default rate"], *lines]) if lines else ""


def _deviances(metrics: dict[str, float]) -> str:
    lines = [
        f"    Null deviance: {metrics['null_deviance']:.3f}  on {metrics['df_null']:.0f}  degrees of freedom",
        f"Residual deviance: {metrics['residual_deviance']:.3f}",
    ]
    if not math.isnan(metrics["aic"]):
        lines[-1] += f"  on {round(metrics['df_residual'], 1):.10g}  degrees of freedom"
        lines.append(f"AIC: {metrics['aic']:.3f}   BIC: {metrics['bic']:.3f}")
    if metrics["lr_df"] > 0:
        lines.append(
            f"Likelihood ratio against the null model: {metrics['lr_statistic']:.3f} "
            f"on {round(metrics['lr_df'], 1):.10g} degrees of freedom, p-value {p_text(metrics['lr_p_value'])}"
        )
    known = (f"{name} {metrics[key]:.4f}" for key, name in PSEUDO_R2.items() if not math.isnan(metrics[key]))
    return "\n".join([*lines, "Pseudo R-squared: " + ", ".join(known)])
