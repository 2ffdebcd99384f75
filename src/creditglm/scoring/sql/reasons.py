"""The decline reasons: in each round, the column that is furthest behind among those not yet named."""

from creditglm.scoring.reason_texts import ReasonTexts
from creditglm.scoring.reasons import MOST_REASONS, DeclineReasons
from creditglm.scoring.sql.predictor import Predictor
from creditglm.scoring.sql.steps import Steps
from creditglm.scoring.sql.text import NULL, case, literal, total

_AT_ONCE = 6  # values whose largest one CASE finds
_OUT_OF_THE_RUNNING = literal(-1e30)


def reason_columns(predictor: Predictor, rules: DeclineReasons, decision: str) -> dict[str, str]:
    """Return the SQL of `reason_1` to `reason_4`."""
    reasons = [NULL] * MOST_REASONS
    if rules.columns:
        steps, negligible = predictor.steps, literal(rules.negligible)
        own = _contributions(predictor, rules)
        is_behind = f"{_largest(_by_group(own, rules, steps), steps)} > {negligible}"
        # Where nothing is behind the average, each column is measured from its safest value.
        own = [
            steps.define(case([(is_behind, one)], f"{one} - {literal(safest)}"))
            for one, safest in zip(own, rules.safest, strict=True)
        ]
        behind = _by_group(own, rules, steps)
        texts = [_text(rules.texts(column), predictor) for column in range(len(rules.columns))]
        for rank in range(min(MOST_REASONS, len(behind))):
            worst = _largest(behind, steps)
            is_a_reason = f"{decision} = 'decline'" + (f" AND {is_behind} AND {worst} > {negligible}" if rank else "")
            reasons[rank] = steps.define(case([(is_a_reason, case(zip(behind, texts, strict=True), of=worst))]))
            behind = [steps.define(case([(f"{one} < {worst}", one)], literal(0))) for one in behind]
    return {f"reason_{rank}": reason for rank, reason in enumerate(reasons, start=1)}


def _contributions(predictor: Predictor, rules: DeclineReasons) -> list[str]:
    record = predictor.record
    toward_default = record.outcome.toward_default
    factor = literal(toward_default / (record.whole_points.per_unit if record.whole_points else 1.0))
    contributions = []
    for name, tie_break in zip(rules.columns, rules.tie_breaks, strict=True):
        average = literal(record.baseline[name] * toward_default + tie_break)
        contributions.append(predictor.steps.define(f"{factor} * ({total(predictor.parts[name])}) - {average}"))
    return contributions


def _by_group(own: list[str], rules: DeclineReasons, steps: Steps) -> list[str]:
    behind = list(own)
    for members in rules.groups:
        values = [own[member] for member in members]
        furthest, together = _largest(values, steps), steps.define(total(values))
        for member in members:
            behind[member] = steps.define(case([(f"{own[member]} = {furthest}", together)], _OUT_OF_THE_RUNNING))
    return behind


def _text(texts: ReasonTexts, predictor: Predictor) -> str:
    """Return the column's text for a row, as `ReasonTexts.places` chooses it."""
    words = list(map(literal, texts.all))
    if len(words) == 1:
        return words[0]
    if (level := predictor.expressions.levels.get(texts.name)) is not None:
        return predictor.steps.define(case(enumerate(words), of=level))
    number, last_stretch = predictor.expressions.numbers[texts.name], len(texts.bounds)
    named = zip(
        (f"{number.written} = {literal(value)}" for value in texts.named), words[last_stretch + 1 :], strict=False
    )
    stretches = zip((f"{number.value} <= {literal(bound)}" for bound in texts.bounds), words, strict=False)
    return predictor.steps.define(case([*named, (number.blank, words[-1]), *stretches], words[last_stretch]))


def _largest(values: list[str], steps: Steps) -> str:
    """SQLite has no GREATEST."""
    if len(values) > _AT_ONCE:
        groups = (values[start : start + _AT_ONCE] for start in range(0, len(values), _AT_ONCE))
        return _largest([_largest(group, steps) for group in groups], steps)
    leads = (" AND ".join(f"{one} >= {later}" for later in values[place + 1 :]) for place, one in enumerate(values))
    return steps.define(case(zip(leads, values[:-1], strict=False), values[-1]))
