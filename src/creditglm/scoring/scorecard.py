"""A model's bins, and its points."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from creditglm.arrays import Floats
from creditglm.data.labels import BLANK
from creditglm.errors import FitError
from creditglm.features.layout import TermLayout
from creditglm.features.values import Learned
from creditglm.formula.tree import Call, Name
from creditglm.models.record import ModelRecord
from creditglm.study.decisions import PointsScale

_SUREST = 1e-15  # so that a probability that rounds to 0 or 1 still has points


def woe_tables(record: ModelRecord) -> dict[str, pd.DataFrame]:
    """The bins that score, for each woe(), by its label. A column's information value is the sum of `iv`."""
    tables = {}
    for node in (node for variable in record.layout.variables for node in variable.walk()):
        if isinstance(node, Call) and node.function == "woe":
            table = pd.DataFrame([one for _, one in _scoring_bins(node, record)]).set_index("label").rename_axis("bin")
            table.insert(1, "share", table["rows"] / table["rows"].sum())
            table.insert(3, "default_rate", table["defaults"] / table["rows"])
            name = node.arguments[0].wording
            tables[node.wording if name in tables else name] = table
    return tables


def _scoring_bins(call: Call, record: ModelRecord) -> Iterator[tuple[int, Learned]]:
    """Each bin that an applicant can get a probability from, with its place among all of them."""
    codings = [record.encoding.columns[name] for name in record.encoding.blanks_seen_by(call)]
    is_an_expression = not isinstance(call.arguments[0], Name)  # then a special code is a blank too
    takes_blanks = any(
        one.kind == "numeric"
        and one.fill is not None
        and (one.takes_blanks or (is_an_expression and one.screen and one.screen.special))
        for one in codings
    )
    for place, one in enumerate(record.encoding.learned[call.source]["bins"]):
        if one["woe"] is not None and (one["rows"] or one["label"] != BLANK or takes_blanks):
            yield place, one


def reversed_woe_terms(record: ModelRecord) -> list[str]:
    """Those whose coefficient turns the order of their bins around, as overlapping columns can."""
    beta = record.beta() * record.outcome.toward_default
    return [term.label for term, span in record.layout.placed_terms if _is_woe(term) and beta[span.start] > 0]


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
    base = _at_even_odds(scale) + factor * (beta[0] * layout.intercept + math.log(record.odds_factor))
    lines = [{"term": "(base)", "points": base}]
    for term, span in layout.placed_terms:
        for line, effect in _term_lines(term, beta[span], record):
            column = ", ".join(term.source_columns())
            lines.append({"term": term.label, "column": column, **line, "points": factor * effect + 0.0})
    return pd.DataFrame(lines, columns=["term", "column", "bin", "above", "up_to", "woe", "points"])


def _term_lines(term: TermLayout, beta: Floats, record: ModelRecord) -> Iterator[tuple[Learned, float]]:
    [part, *others] = term.parts
    if others or not (_is_woe(term) or part.levels):
        raise FitError(f"{term.label} is not binned, so it has no points. Wrap each column in woe() or cut().")
    coding = record.encoding.columns[term.source_columns()[0]]

    def with_pooled(level: str) -> list[str]:
        return coding.labels_of(level) if coding.kind == "categorical" else [level]

    if part.levels:
        effects = np.append(np.zeros(len(part.levels) - part.width), beta)
        for level, effect in zip(part.levels, effects, strict=True):
            yield from (({"bin": label}, effect) for label in with_pooled(level))
        return
    learned = record.encoding.learned[part.node.source]
    bins, edges = learned["bins"], [-np.inf, *learned.get("edges", ()), np.inf]
    if "groups" in learned:
        for level, place in learned["groups"].items():
            if (evidence := bins[place]["woe"]) is not None:
                yield from (({"bin": label, "woe": evidence}, beta[0] * evidence) for label in with_pooled(level))
        return
    assert isinstance(part.node, Call)
    for place, one in _scoring_bins(part.node, record):
        bounds = dict(zip(("above", "up_to"), edges[place : place + 2], strict=True)) if place < len(edges) - 1 else {}
        finite = {key: bound for key, bound in bounds.items() if np.isfinite(bound)}
        yield {"bin": one["label"], "woe": one["woe"], **finite}, beta[0] * one["woe"]


def _is_woe(term: TermLayout) -> bool:
    node = term.parts[0].node
    return len(term.parts) == 1 and isinstance(node, Call) and node.function == "woe"


def _per_log_odds(scale: PointsScale) -> float:
    return scale.to_double / math.log(2)


def _at_even_odds(scale: PointsScale) -> float:
    return scale.base_score - _per_log_odds(scale) * math.log(scale.base_odds)
