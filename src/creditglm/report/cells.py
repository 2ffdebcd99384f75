"""How each column of a table is headed and printed, alike in the terminal and in the report."""

import re
from collections.abc import Sequence

import pandas as pd

from creditglm.markdown import markdown_text
from creditglm.metrics.catalogue import METRICS
from creditglm.models.summary import aligned, p_text

_SHARE, _MONEY = "{:.1%}", "{:,.2f}"
_COLUMNS = {
    **{
        f"{side.lower()}_{name}": (f"{side} {metric.heading}", metric.style)
        for name, metric in METRICS.items()
        for side in ("OOF", "test")
    },
    "effective_parameters": ("parameters", "{:,.1f}"),
    "gap_to_best": ("gap to the best", "{:.4f}"),
    "gap_std_error": ("its standard error", "{:.4f}"),
    "aic": ("AIC", "{:,.1f}"),
    "mcfadden_r2": ("McFadden R2", "{:.3f}"),
    "lr_statistic": ("likelihood ratio", "{:,.3f}"),
    "gvif": ("GVIF", "{:,.3f}"),
    "psi": ("PSI", "{:.3f}"),
    "psi_of_others": ("PSI of those", "{:.3f}"),
    "others_rate": ("not the commonest", _SHARE),
    "woe": ("WoE", "{:.3f}"),
    "iv": ("IV", "{:.3f}"),
    "gini": ("Gini", "{:.3f}"),
    "correlation": ("correlation", "{:.2f}"),
    "gain": ("gain", "{:,.1f}"),
    "blank_share": ("blank", _SHARE),
    "auc": ("AUC", "{:.3f}"),
    **{f"{side}impact_ratio": (f"{heading}impact ratio", "{:.3f}") for side, heading in (("", ""), ("oof_", "OOF "))},
    **{
        f"{key}_{end}": (word, "{:.3f}")
        for key in ("impact", "auc")
        for end, word in (("lower", "95% from"), ("upper", "to"))
    },
    "impact_p": ("p", "p"),
    "calibration_p": ("calibration p", "p"),
    "herfindahl": ("Herfindahl index", "{:.3f}"),
    "largest_grade": ("largest grade", _SHARE),
    "lift": ("lift", "{:.2f}"),
    "z": ("z", "{:.2f}"),
    "mean_pd": ("mean PD", "{:.2%}"),
    "sample_pd": ("mean PD at the sample's rate", "{:.2%}"),
    "long_run_pd": ("highest long-run PD", "{:.2%}"),
    "points": ("points", "{:,.1f}"),
    "highest_pd": ("highest PD", "{:.2%}"),
    "default_rate": ("default rate", "{:.2%}"),
    "bad_rate": ("bad rate", "{:.2%}"),
    "captured": ("share of defaults", _SHARE),
    "riskiest": ("riskiest share", "{:.0%}"),
    "cutoff": ("cutoff", "{:.4f}"),
    "p_value": ("p-value", "p"),
    "p_against_winner": ("p against winner", "p"),
    "clustered_p_value": ("clustered p-value", "p"),
    "binomial_p": ("binomial p", "p"),
    "jeffreys_p": ("Jeffreys p", "p"),
    **{key: (key.replace("_", " "), "{:,.0f}") for key in ("rows", "defaults", "df", "blanks")},
    **{key: (key.replace("_", " "), _MONEY) for key in ("expected_loss", "expected_profit", "profit")},
    **{
        key: (key.replace("_", " "), _SHARE)
        for key in ("approval_rate", "bads_declined", "goods_declined", "bads_approved", "share", "event_rate")
    },
    **{key: (key, _SHARE) for key in ("accuracy", "sensitivity", "specificity")},
    **{f"{key}_rate": (key, _SHARE) for key in ("blank", "unseen", "unusable", "unscored")},
}


def cell_lines(table: pd.DataFrame) -> list[list[str]]:
    """The headings and then each row, with the index as the first column."""
    keys = [str(table.index.name or ""), *table.columns]
    headings = [_COLUMNS[key][0] if key in _COLUMNS else key.replace("_", " ") for key in keys]
    return [
        headings,
        *([_cell(key, value) for key, value in zip(keys, row, strict=True)] for row in table.itertuples()),
    ]


def text_table(table: pd.DataFrame, words: Sequence[str] = ()) -> str:
    """`words` names a last column of long text, which is set to the left; it is left out if it is empty."""
    lines = [
        [first, *(f" {cell}" for cell in others)] for first, *others in cell_lines(table.drop(columns=list(words)))
    ]
    figures = aligned(lines).split("\n")
    notes = cell_lines(table[list(words)].dropna(axis="columns", how="all"))
    width = max(map(len, figures))
    return "\n".join(
        "  ".join([line.ljust(width), *more]).rstrip() for line, (_, *more) in zip(figures, notes, strict=False)
    )


def markdown_table(table: pd.DataFrame) -> str:
    lines = [list(map(markdown_text, line)) for line in cell_lines(table)]
    lines.insert(1, ["---"] * len(lines[0]))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(key: str, value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, bool) or not isinstance(value, float | int):
        return str(value)
    if key == "points" and isinstance(value, int):
        return f"{value:,}"
    style = _COLUMNS[key][1] if key in _COLUMNS else "{:,}" if isinstance(value, int) else "{:.4g}"
    return p_text(value) if style == "p" else re.sub(r"^-(?=[0.]*%?$)", "", style.format(value))
