"""A monitored batch in a terminal."""

from creditglm.errors import counted
from creditglm.monitoring.batches import MonitoringResult
from creditglm.monitoring.drift import BOOK
from creditglm.report.cells import text_table


def observation_text(found: MonitoringResult) -> str:
    table = found.table()
    by_grade = table["measure"].isin(["auc", "default_rate", "unknown_rate"])
    columns = table[~by_grade].pivot(columns="measure", values="value")
    shown = columns.reindex(table[~by_grade].index.unique(), columns=table[~by_grade]["measure"].unique())
    parts = [
        f"{found.batch}: {counted(found.rows, 'row')} against version {found.version}.",
        text_table(shown.rename_axis("column")),
    ]
    for reading in found.readings:
        if reading.subject == BOOK:
            known = f"{counted(found.rows_with_outcomes, 'new loan')} with outcomes"
            parts.append(f"{known}: {reading.value:.1%} defaulted, where the PDs expect {reading.reference:.1%}.")
        elif reading.measure == "auc":
            parts[-1] += f" AUC {reading.value:.3f}, against {reading.reference:.3f} in development."
    if found.grades is not None:
        parts.append(text_table(found.grades))
    return "\n\n".join([*parts, *found.notes, "\n".join(f"ALERT {alert}" for alert in found.alerts) or "No alerts."])
