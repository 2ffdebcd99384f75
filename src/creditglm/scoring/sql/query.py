"""The whole query."""

import re

from creditglm.models.model import Model
from creditglm.scoring.decisions import beside_scores
from creditglm.scoring.reasons import DeclineReasons
from creditglm.scoring.sql.cells import source
from creditglm.scoring.sql.decisions import decision_columns
from creditglm.scoring.sql.predictor import Predictor
from creditglm.scoring.sql.reasons import reason_columns
from creditglm.scoring.sql.statuses import filled_sql, status_sql
from creditglm.scoring.sql.steps import Steps
from creditglm.scoring.sql.text import quoted

NATIVE_DIALECTS = ("duckdb", "postgres", "postgresql", "sqlite")
# Without this, a planner pastes each value's expression into every place that uses it.
_BARRIER = "\n  LIMIT 1000000000000000"
_BARRIERS = dict.fromkeys(NATIVE_DIALECTS, f"{_BARRIER} OFFSET 0") | dict.fromkeys(["mysql", "tsql"], _BARRIER)


def model_sql(
    model: Model,
    table: str = "applicants",
    dialect: str = "duckdb",
    id_column: str | None = None,
    version: int | None = None,
) -> str:
    """It returns the id, or else the model's columns, and all that `score` gives."""
    steps, dialect = Steps(), "mysql" if dialect.lower() == "mariadb" else dialect.lower()
    id_column = id_column or model.record.file_format.id_column
    kept = {name: steps.define(source(name)) for name in ([id_column] if id_column else model.columns)}
    scores = _scores(Predictor(model.record, steps), model.decline_reasons) | (
        {"model_version": str(version)} if version else {}
    )
    shown = dict(zip(beside_scores(kept, scores), kept.values(), strict=True)) | scores

    origin, parts = f"{'.'.join(map(quoted, table.split('.')))} AS a", list[str]()
    for number, values in enumerate(steps.selections(shown.values()), start=1):
        listed = ",\n    ".join(values)
        parts.append(f"creditglm_{number} AS (\n  SELECT {listed}\n  FROM {origin}{_BARRIERS.get(dialect, '')}\n)")
        origin = f"creditglm_{number}"
    results = ",\n  ".join(f"{value} AS {name if name in scores else quoted(name)}" for name, value in shown.items())
    query = f"WITH {', '.join(parts)}\nSELECT {results}\nFROM {origin}\n"
    if dialect not in NATIVE_DIALECTS:
        from creditglm.scoring.sql.dialects import translated

        query = translated(query, dialect)
    return _header(model, version) + query


def _header(model: Model, version: int | None) -> str:
    """Return the comment that says what the model predicts."""
    # A label is the user's text. A line break would end the comment, and tools act on marks such as ; : ? and {{.
    wording = re.sub(r'[^\w ,.()=+"-]', " ", model.record.outcome.wording)
    about = f"Version {version} of a creditglm model" if version else "A creditglm model"
    return f"-- {about}. Its PD is the probability of {wording}.\n"


def _scores(predictor: Predictor, reasons: DeclineReasons) -> dict[str, str]:
    scores = decision_columns(predictor)
    if "decision" in scores:
        scores |= reason_columns(predictor, reasons, scores["decision"])
    return scores | {"status": status_sql(predictor), "filled": filled_sql(predictor)}
