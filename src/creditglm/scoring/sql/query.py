"""The whole query."""

from itertools import product

from creditglm.arrays import Floats
from creditglm.errors import FitError, StudyError, suggestion
from creditglm.features.layout import TermLayout
from creditglm.features.terms.smooth import Smooth
from creditglm.models.model import Model
from creditglm.scoring.sql.cells import source
from creditglm.scoring.sql.expressions import Expressions
from creditglm.scoring.sql.links import probability_sql
from creditglm.scoring.sql.terms.smooth import smooth_effect
from creditglm.scoring.sql.text import LARGEST, Steps, case, double, literal, quoted, total

NATIVE_DIALECTS = ("duckdb", "postgres", "postgresql", "sqlite")
# Without this, a planner pastes each value's expression into every place that uses it.
_BARRIER = "\n  LIMIT 1000000000000000 OFFSET 0"


def model_sql(model: Model, table: str = "applicants", dialect: str = "duckdb", id_column: str | None = None) -> str:
    """It returns the id, or else the model's columns, and `probability`."""
    record, steps, is_native = model.record, Steps(), dialect.lower() in NATIVE_DIALECTS
    id_column = id_column or record.file_format.id_column
    kept = {name: steps.define(source(name)) for name in ([id_column] if id_column else model.columns)}
    probability = probability_sql(record.link, _linear_predictor(model, steps), steps)
    if (factor := record.odds_factor) != 1:
        probability = f"{literal(factor)} * {probability} / ({literal(factor)} * {probability} + (1 - {probability}))"

    barrier = _BARRIER if is_native else ""
    origin, parts = f"{'.'.join(map(quoted, table.split('.')))} AS a", list[str]()
    for number, values in enumerate(steps.selections(), start=1):
        listed = ",\n    ".join(f"{origin}.*" if value == "*" else value for value in values)
        parts.append(f"creditglm_{number} AS (\n  SELECT {listed}\n  FROM {origin}{barrier}\n)")
        origin = f"creditglm_{number}"
    shown = [*(f"{value} AS {quoted(name)}" for name, value in kept.items()), f"{probability} AS probability"]
    query = f"WITH {', '.join(parts)}\nSELECT {', '.join(shown)}\nFROM {origin}\n"
    return query if is_native else _translated(query, dialect.lower())


def _linear_predictor(model: Model, steps: Steps) -> str:
    layout, expressions = model.record.layout, Expressions(model.record.encoding, steps)
    parts = [literal(model.beta[0])] if layout.intercept else []
    for term, span in layout.placed_terms:
        node = term.parts[0].node
        if isinstance(smooth := model.record.encoding.learned.get(node.source), Smooth):
            parts.append(smooth_effect(smooth, model.beta[span], expressions.values(node)))
        else:
            parts.append(_term(term, model.beta[span], expressions))
    parts += [value for part in layout.offsets for value in expressions.values(part.node)]
    used = [value for node in layout.variables for value in expressions.values(node)]
    eta = steps.define(double(total(parts, "\n      ")), *used)
    return steps.define(case([(f"ABS({eta}) <= {literal(LARGEST)}", eta)]), eta)


def _term(term: TermLayout, beta: Floats, expressions: Expressions) -> str:
    numeric: list[list[tuple[int, str]]] = []
    cell, stride, cells = [], 1, 1
    for part in term.parts:
        values = expressions.values(part.node)
        if part.levels is None:
            numeric.append([(place * stride, value) for place, value in enumerate(values)])
        else:
            cell.append(values[0] if cells == 1 else f"{cells} * {values[0]}")
            cells *= len(part.levels)
        stride *= part.width
    products = [(sum(shift for shift, _ in one), [value for _, value in one]) for one in product(*numeric)]

    def effect(first: int) -> str:
        weights = [0.0 if first < 0 else beta[first + shift] for shift, _ in products]
        return total([" * ".join([literal(b), *values]) for b, (_, values) in zip(weights, products, strict=True)])

    if not cell:
        return f"({effect(0)})"
    seen = sorted(set(range(cells)).difference(term.unseen))
    return case(((number, effect(term.cell_columns[number])) for number in seen), of=" + ".join(cell))


def _translated(query: str, dialect: str) -> str:
    import sqlglot

    known = [one.value for one in sqlglot.Dialects if one.value]
    if dialect not in known:
        raise StudyError(f'There is no SQL dialect "{dialect}". {suggestion(dialect, known)}')
    try:
        [text] = sqlglot.transpile(query, "postgres", dialect, pretty=True, unsupported_level=sqlglot.ErrorLevel.RAISE)
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        raise FitError(f"The model cannot be written for {dialect}: {error}. Export it for postgres.") from None
    return text + "\n"
