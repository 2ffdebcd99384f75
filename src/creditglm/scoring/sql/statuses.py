"""Why a row has no probability, in the words and the order of `EncodedRows.faults`; and which blanks were filled."""

from collections.abc import Iterator

from creditglm.features import causes
from creditglm.features.causes import Cause
from creditglm.features.functions import TERMS, function_of
from creditglm.features.terms.base import LearnedTerm
from creditglm.formula.tree import Call, Node
from creditglm.scoring.decisions import OK
from creditglm.scoring.sql.cells import exact_text, shown_text
from creditglm.scoring.sql.expressions import Expressions
from creditglm.scoring.sql.predictor import Predictor
from creditglm.scoring.sql.text import LARGEST, NULL, case, chained, literal

Check = tuple[str, Cause]  # a condition, and what it means once all earlier checks have passed


def status_sql(predictor: Predictor) -> str:
    layout, expressions, steps = predictor.record.layout, predictor.expressions, predictor.steps
    checks = [check for column in layout.columns for check in _of_a_column(column, expressions)]
    checks += [check for variable in layout.variables for check in _within(variable, True, expressions)]
    for term, value in zip(layout.terms, predictor.terms, strict=True):
        if term.unseen:
            checks.append((f"{value} IS NULL", causes.unseen_cell(term.label)))
    checks.append((f"{predictor.total} IS NULL", causes.TOO_LARGE))

    def wording(cause: Cause) -> str:
        return (
            f"{literal(cause.text + ': ')} || {shown_text(cause.shows, steps)}" if cause.shows else literal(cause.text)
        )

    return steps.define(case(((when, wording(cause)) for when, cause in checks), literal(OK)))


def filled_sql(predictor: Predictor) -> str:
    named = [
        case([(predictor.expressions.numbers[name].blank, literal(f", {name}"))], "''")
        for name, coding in predictor.record.encoding.columns.items()
        if coding.kind == "numeric" and not coding.had_blanks and (coding.takes_blanks or coding.screen)
    ]
    if not named:
        return NULL
    listed = predictor.steps.define(chained(named, " || "))
    return case([(f"{predictor.total} IS NOT NULL AND {listed} <> ''", f"SUBSTR({listed}, 3, LENGTH({listed}))")])


def _of_a_column(name: str, expressions: Expressions) -> Iterator[Check]:
    if number := expressions.numbers.get(name):
        yield from ((f"{number.value} IS NULL AND ({when})", cause) for when, cause in number.checks)
        return
    is_unknown = f"{expressions.levels[name]} IS NULL"
    yield f"{is_unknown} AND {expressions.steps.define(exact_text(name))} = ''", causes.never_blank(name)
    yield is_unknown, causes.unseen_level(name)


def _within(node: Node, finite: bool, expressions: Expressions) -> Iterator[Check]:
    """The inner ones first. Unless `finite`, the expression may be infinite."""
    if isinstance(node, Call) and node.columns():
        for place, child in enumerate(node.children):
            for when, cause in _within(child, not function_of(node).takes_infinity, expressions):
                if node.function == "ifelse" and place:  # a branch counts only in the rows that take it
                    when += f" AND {expressions.number(node.arguments[0], node)} {'<>' if place == 1 else '='} 0"
                yield when, cause
        lacks = (
            causes.NO_LEVEL if expressions.has_levels(node) else TERMS.get(node.function, LearnedTerm).without_a_value
        )
        yield f"{expressions.unbounded_values(node)[0]} IS NULL", causes.without_a_value(node, lacks)
    if finite and expressions.may_be_infinite(node):
        for part in filter(expressions.may_be_infinite, node.walk()):
            is_infinite = f"ABS({expressions.unbounded_values(part)[0]}) >= {literal(LARGEST)}"
            yield f"{expressions.values(node)[0]} IS NULL AND {is_infinite}", causes.without_a_value(part)
