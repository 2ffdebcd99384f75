"""A model's bins, and its points."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy import special

from creditglm.arrays import Floats
from creditglm.errors import FitError
from creditglm.features.layout import TermLayout
from creditglm.features.terms.woe import Woe
from creditglm.formula.tree import Call, Name
from creditglm.models.record import ModelRecord
from creditglm.study.decisions import PointsScale

_SUREST = 1e-15  # so that a probability that rounds to 0 or 1 still has points


def woe_tables(record: ModelRecord) -> dict[str, pd.DataFrame]:
    """The bins that score, for each woe(), by its label. A column's information value is the sum of `iv`."""
    tables = {}
    for node in (node for variable in record.layout.variables for node in variable.walk()):
        if isinstance(node, Call) and isinstance(term := record.encoding.learned.get(node.source), Woe):
            bins = term.scoring_bins(_takes_blanks(node, record))
            table = pd.DataFrame([one.model_dump() for one in bins]).set_index("label").rename_axis("bin")
            table.insert(1, "share", table["rows"] / table["rows"].sum())
            table.insert(3, "default_rate", table["defaults"] / table["rows"])
            name = node.arguments[0].wording
            tables[node.wording if name in tables else name] = table
    return tables


def _takes_blanks(call: Call, record: ModelRecord) -> bool:
    is_an_expression = not isinstance(call.arguments[0], Name)  # then a special code is a blank too
    return any(
        one.kind == "numeric"
        and one.fill is not None
        and (one.takes_blanks or (is_an_expression and one.screen and one.screen.special))
        for one in map(record.encoding.columns.__getitem__, record.encoding.blanks_seen_by(call, call.arguments[0]))
    )


def reversed_woe_terms(record: ModelRecord) -> list[str]:
    """Those whose coefficient turns the order of their bins around, as overlapping columns can."""
    beta = record.beta() * record.outcome.toward_default
    return [term.label for term, span in record.layout.placed_terms if _woe_of(term, record) and beta[span.start] > 0]


def points_of(pds: Floats, scale: PointsScale) -> Floats:
    return _at_even_odds(scale) - _per_log_odds(scale) * special.logit(np.clip(pds, _SUREST, 1 - _SUREST))


def points_table(record: ModelRecord) -> pd.DataFrame:
    """The base points, and a row for each bin or level. An applicant's rows add up to the score."""
    if record.link != "logit":
        raise FitError(
            f"Points add up only under the logit link, not {record.link}. "
            "Register a logit variant with creditglm register, or set links to logit."
        )
    if record.layout.offsets:
        raise FitError(f"{record.layout.offsets[0].label} has no bins to give points to. Use a model without it.")
    scale, layout = record.points or PointsScale(), record.layout
    factor = -_per_log_odds(scale) * record.outcome.toward_default
    beta = record.beta()
    base = _at_even_odds(scale) + factor * ((beta[0] if layout.intercept else 0.0) + math.log(record.odds_factor))
    lines = [{"term": "(base)", "points": base}]
    for term, span in layout.placed_terms:
        for line, effect in _term_lines(term, beta[span], record):
            column = ", ".join(term.source_columns())
            lines.append({"term": term.label, "column": column, **line, "points": factor * effect + 0.0})
    table = pd.DataFrame(lines, columns=["term", "column", "bin", "above", "up_to", "woe", "points"])
    return table.astype({"above": float, "up_to": float})


def _term_lines(term: TermLayout, beta: Floats, record: ModelRecord) -> Iterator[tuple[Mapping[str, object], float]]:
    part, binned = term.parts[0], _woe_of(term, record)
    coding = record.encoding.columns[term.source_columns()[0]]

    def with_pooled(level: str) -> list[str]:
        return coding.labels_of(level) if coding.kind == "categorical" else [level]

    if binned and isinstance(part.node, Call):
        for line in binned.lines(_takes_blanks(part.node, record)):
            for label in with_pooled(line.label):
                yield {"bin": label, "woe": line.woe, "above": line.above, "up_to": line.up_to}, beta[0] * line.woe
    elif part.levels and len(term.parts) == 1:
        for level, effect in zip(part.levels, np.append(np.zeros(len(part.levels) - part.width), beta), strict=True):
            yield from (({"bin": label}, effect) for label in with_pooled(level))
    else:
        raise FitError(f"{term.label} is not binned, so it has no points. Wrap each column in woe() or cut().")


def _woe_of(term: TermLayout, record: ModelRecord) -> Woe | None:
    learned = record.encoding.learned.get(term.parts[0].expression)
    return learned if isinstance(learned, Woe) and len(term.parts) == 1 else None


def _per_log_odds(scale: PointsScale) -> float:
    return scale.to_double / math.log(2)


def _at_even_odds(scale: PointsScale) -> float:
    return scale.base_score - _per_log_odds(scale) * math.log(scale.base_odds)
