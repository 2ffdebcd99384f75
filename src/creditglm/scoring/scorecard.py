"""A model's bins, and its points."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pandas as pd
from scipy import special

from creditglm.arrays import Floats, Mask
from creditglm.data.target import declined
from creditglm.errors import FitError
from creditglm.features.layout import TermLayout
from creditglm.features.terms.woe import Woe
from creditglm.formula.tree import Call, Name
from creditglm.metrics.recalibration import times_odds
from creditglm.models.record import ModelRecord
from creditglm.scoring.whole_points import WholePoints, why_no_card, woe_of
from creditglm.solver.links import LINKS
from creditglm.study.decisions import PointsScale

SUREST = 1e-15  # so that a probability that rounds to 0 or 1 still has points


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
    beta, placed = record.beta() * record.outcome.toward_default, record.layout.placed_terms
    return [term.label for term, span in placed if woe_of(term, record.encoding) and beta[span.start] > 0]


def points_of(pds: Floats, scale: PointsScale) -> Floats:
    return scale.at_even_odds - scale.per_log_odds * special.logit(np.clip(pds, SUREST, 1 - SUREST))


def least_total(record: ModelRecord, is_enough: Callable[[Floats], Mask], near_pd: float) -> int:
    """The fewest whole points whose probability is good enough. `near_pd` is about where that changes."""
    assert record.points
    assert record.whole_points
    totals = np.round(points_of(np.array(near_pd), record.points)) + np.arange(-2, 3)
    probabilities = times_odds(LINKS["logit"].probability(record.whole_points.predictor(totals)), record.odds_factor)
    return int(min(totals[is_enough(probabilities)], default=totals[-1]))


def least_approved_total(record: ModelRecord, cutoff: float) -> int:
    event_is = record.outcome.event_is
    return least_total(
        record, lambda found: ~declined(found, cutoff, event_is), record.outcome.pds(np.array(cutoff)).item()
    )


def points_table(record: ModelRecord) -> pd.DataFrame:
    """The base points, and a row for each bin or level. An applicant's rows add up to the score."""
    layout, beta, whole = record.layout, record.beta(), record.whole_points
    if obstacle := why_no_card(record.link, layout, record.encoding):
        raise FitError(" ".join(obstacle))
    lines = [{"term": "(base)", "points": beta[0] if layout.intercept else 0.0}]
    for term, span in layout.placed_terms:
        for line, effect in _term_lines(term, beta[span], record):
            lines.append({"term": term.label, "column": ", ".join(term.source_columns()), **line, "points": effect})
    table = pd.DataFrame(lines, columns=["term", "column", "bin", "above", "up_to", "woe", "points"])
    table, effects = table.astype({"above": float, "up_to": float}), table["points"].to_numpy()
    if whole is None:
        scale = WholePoints.on(record.points or PointsScale(), record.outcome.toward_default, record.odds_factor)
        return table.assign(points=scale.per_unit * effects + np.where(table.index == 0, scale.origin, 0.0))
    table["points"] = np.append(whole.base(layout, beta), whole.of_effects(effects[1:])).astype(np.int64)
    if record.cutoff is not None:
        table["approve_from"] = pd.Series([least_approved_total(record, record.cutoff)], dtype="Int64")
    return table


def _term_lines(term: TermLayout, beta: Floats, record: ModelRecord) -> Iterator[tuple[Mapping[str, object], float]]:
    part, binned = term.parts[0], woe_of(term, record.encoding)
    coding = record.encoding.columns[term.source_columns()[0]]

    def with_pooled(level: str) -> list[str]:
        return coding.labels_of(level) if coding.kind == "categorical" else [level]

    if binned and isinstance(part.node, Call):
        for line in binned.lines(_takes_blanks(part.node, record)):
            for label in with_pooled(line.label):
                yield {"bin": label, "woe": line.woe, "above": line.above, "up_to": line.up_to}, beta[0] * line.woe
    elif part.levels:
        for level, effect in zip(part.levels, np.append(np.zeros(len(part.levels) - part.width), beta), strict=True):
            yield from (({"bin": label}, effect) for label in with_pooled(level))
