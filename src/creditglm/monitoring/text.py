"""A monitored batch in a terminal."""

from collections.abc import Iterator

import pandas as pd

from creditglm.errors import counted
from creditglm.metrics.fairness import proxy_sentences
from creditglm.monitoring.batches import MonitoringResult
from creditglm.monitoring.drift import BOOK
from creditglm.monitoring.periods import Findings, with_tests
from creditglm.report.cells import text_table


def observation_text(result: MonitoringResult) -> str:
    periods = list(result.periods)
    span = " to ".join(dict.fromkeys([periods[0], periods[-1]]))
    parts = [f"{result.batch}: {counted(result.whole.rows, 'row')} of {span} against version {result.version}."]
    parts += _tables(result.whole)
    if len(periods) > 1:
        lines = {name: (one.rows, one.rows_with_outcomes, len(one.alerts)) for name, one in result.periods.items()}
        table = pd.DataFrame.from_dict(lines, "index", columns=["rows", "with_outcomes", "alerts"])
        parts.append(text_table(table.rename_axis("period")))
    return "\n\n".join([*parts, *result.notes, "\n".join(f"ALERT {alert}" for alert in result.alerts) or "No alerts."])


def _tables(found: Findings) -> Iterator[str]:
    table = found.table()
    table = table[~table["measure"].isin(["auc", "default_rate", "unknown_rate", "impact_ratio"])]
    shown = table.pivot(columns="measure", values="value").reindex(
        table.index.unique(), columns=table["measure"].unique()
    )
    yield text_table(shown.rename_axis("column"))
    if book := found.reading(BOOK, "default_rate"):
        line = f"{counted(found.rows_with_outcomes, 'new loan')} with outcomes: "
        line += f"{book.value:.1%} defaulted, where the PDs expect {book.reference:.1%}."
        area = next((one for one in found.readings if one.measure == "auc"), None)
        yield line + (f" AUC {area.value:.3f}, against {area.reference:.3f} in development." if area else "")
    if found.auc:
        yield text_table(with_tests(found.grade_totals()))
    for name, groups in found.groups.items():
        by_group = text_table(groups.table().dropna(axis="columns", how="all").rename_axis(f"{name} "))
        yield "\n".join(filter(None, [by_group, groups.too_small, *proxy_sentences(name, groups.proxy_table())]))
