"""The decline reasons: in each round, the column that is furthest behind among those not yet named."""

from creditglm.scoring.reasons import MOST_REASONS, counted_together, negligible_effect, tie_breaks
from creditglm.scoring.sql.predictor import Predictor
from creditglm.scoring.sql.steps import Steps
from creditglm.scoring.sql.text import NULL, case, literal, total

_AT_ONCE = 6  # values whose largest one CASE finds


def reason_columns(predictor: Predictor, decision: str) -> dict[str, str]:
    record, steps, toward_default = predictor.record, predictor.steps, predictor.record.outcome.toward_default
    unit, behind = record.whole_points.per_unit if record.whole_points else 1.0, []
    negligible, breaks = literal(negligible_effect(record)), tie_breaks(record)
    for column, tie_break in zip(record.layout.columns, breaks, strict=True):
        average = record.baseline[column] * toward_default + tie_break
        effect = f"{literal(toward_default / unit)} * ({total(predictor.parts[column])}) - {literal(average)}"
        behind.append(steps.define(effect))
    for leader, others in counted_together(record).items():
        together = total([*(behind[place] for place in (leader, *others)), literal(breaks[others].sum())])
        behind[leader] = steps.define(case([(f"{behind[leader]} > {negligible}", together)], literal(0)))
        behind = [literal(0) if place in others else one for place, one in enumerate(behind)]
    wordings = [literal(record.reasons.get(column, column)) for column in record.layout.columns]

    reasons = [NULL] * MOST_REASONS
    for rank in range(min(MOST_REASONS, len(behind))):
        worst = _largest(behind, steps)
        is_a_reason = f"{decision} = 'decline' AND {worst} > {negligible}"
        reasons[rank] = steps.define(case([(is_a_reason, case(zip(behind, wordings, strict=True), of=worst))]))
        behind = [steps.define(case([(f"{one} < {worst}", one)], literal(0))) for one in behind]
    return {f"reason_{rank}": reason for rank, reason in enumerate(reasons, start=1)}


def _largest(values: list[str], steps: Steps) -> str:
    """SQLite has no GREATEST."""
    if len(values) > _AT_ONCE:
        groups = (values[start : start + _AT_ONCE] for start in range(0, len(values), _AT_ONCE))
        return _largest([_largest(group, steps) for group in groups], steps)
    leads = (" AND ".join(f"{one} >= {later}" for later in values[place + 1 :]) for place, one in enumerate(values))
    return steps.define(case(zip(leads, values[:-1], strict=False), values[-1]))
