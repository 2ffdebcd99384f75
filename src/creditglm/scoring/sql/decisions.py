"""From the total to the probability, the decision, the grade and the points."""

from creditglm.scoring.scorecard import SUREST, least_approved_total, least_total
from creditglm.scoring.sql.links import probability_sql
from creditglm.scoring.sql.predictor import Predictor
from creditglm.scoring.sql.text import case, literal


def decision_columns(predictor: Predictor) -> dict[str, str]:
    """A card with whole points decides by its total, so that no last digit of a probability can change that."""
    record, steps, total = predictor.record, predictor.steps, predictor.total
    probability = probability_sql(record.link, predictor.eta, steps)
    if record.odds_factor != 1:
        raised = f"{literal(record.odds_factor)} * {probability}"
        probability = steps.define(f"{raised} / ({raised} + (1 - {probability}))")
    pd = probability if record.outcome.event_is == "bad" else steps.define(f"1 - {probability}")
    columns = {"probability": probability}

    if record.cutoff is not None:
        approves = f"{probability} {'<=' if record.outcome.event_is == 'bad' else '>'} {literal(record.cutoff)}"
        if record.whole_points:
            approves = f"{total} >= {least_approved_total(record, record.cutoff)}"
        columns["decision"] = steps.define(case([(approves, "'approve'"), (f"NOT ({approves})", "'decline'")]))

    def is_within(highest_pd: float) -> str:
        if highest_pd == 1:
            return f"{total} IS NOT NULL"
        if record.whole_points:
            return (
                f"{total} >= {least_total(record, lambda found: record.outcome.pds(found) <= highest_pd, highest_pd)}"
            )
        return f"{pd} <= {literal(highest_pd)}"

    if record.grades:
        columns["rating_grade"] = steps.define(
            case((is_within(pd), literal(name)) for name, pd in record.grades.items())
        )
    if record.whole_points:
        columns["points"] = f"CAST({total} AS INTEGER)"
    elif scale := record.points:
        low, high = literal(SUREST), literal(1 - SUREST)
        clipped = steps.define(case([(f"{pd} < {low}", low), (f"{pd} > {high}", high)], pd))
        log_odds = f"LN({clipped} / (1 - {clipped}))"
        columns["points"] = steps.define(f"{literal(scale.at_even_odds)} - {literal(scale.per_log_odds)} * {log_odds}")
    return columns
