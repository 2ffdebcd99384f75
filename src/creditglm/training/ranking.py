"""Choose the winner by the one-standard-error rule. Only out-of-fold figures count; the test rows have no say."""

from dataclasses import dataclass

import pandas as pd

from creditglm.errors import FitError, counted
from creditglm.metrics.catalogue import METRICS, Metric
from creditglm.metrics.normal import Estimated
from creditglm.study.schema import Study
from creditglm.training.evaluation import Evaluation, VariantResult

IMPACT = "oof_impact_ratio"
INCUMBENT = "incumbent"  # no variant has this name, since each ends in its link
_SHOWN = ["oof_auc", "test_auc", "test_auc_lower", "test_auc_upper", "test_gini", "test_ks", "test_log_loss"]
_SHOWN += ["effective_parameters", "aic", "mcfadden_r2", "cutoff"]


@dataclass(frozen=True)
class Comparison:
    evaluation: Evaluation
    ranked: list[VariantResult]  # the winner first
    leaderboard: pd.DataFrame
    why_it_won: str
    subject: VariantResult  # of the analysis and the report: the winner, unless another was asked for

    @property
    def winner(self) -> VariantResult:
        return self.ranked[0]


def compare(evaluation: Evaluation, study: Study, subject: str | None = None) -> Comparison:
    """Rank the variants. The winner is the simplest one that is within one paired standard error of the best."""
    key, metric = f"oof_{study.choose_by}", METRICS[study.choose_by]

    def merit(result: VariantResult) -> tuple[bool, float]:
        # Rounded, so that a tie goes to the variant that the study lists first.
        value = round(result.metrics.get(key, 0), 9)
        return bool(result.ineligible), -value if metric.higher_is_better else value

    by_merit = sorted(evaluation.results, key=merit)
    best = by_merit[0]
    if best.ineligible:
        reasons = (f"{result.variant.name}: {result.ineligible}" for result in by_merit)
        raise FitError("\n".join(["No variant can win. Add or change a formula.", *reasons]))
    gaps = _differences(by_merit, best, metric)
    good = [one for one in by_merit if (gap := gaps.get(one.variant.name)) and abs(gap.value) <= gap.std_error + 1e-9]
    winner = min(good, key=lambda result: round(result.fit.parameters, 1))
    ranked = [winner, *(result for result in by_merit if result is not winner)]

    against_winner = gaps if winner is best else _differences(by_merit, winner, metric)
    lines, shown = {}, [key, *_SHOWN, *([IMPACT] if IMPACT in winner.metrics else [])]
    for result in ranked:
        name = result.variant.name
        lines[name] = {figure: result.metrics.get(figure) for figure in shown} | {
            "gap_to_best": abs(gaps[name].value) if name in gaps else None,
            "gap_std_error": gaps[name].std_error if name in gaps else None,
            "estimator": result.model.record.estimator,
            "p_against_winner": against_winner[name].p_value if name in gaps and result is not winner else None,
            "note": _standing(result, winner, best, is_good=any(result is one for one in good)),
        }
    if incumbent := evaluation.prepared.incumbent:
        metrics, blanks = evaluation.incumbent_metrics(), evaluation.counts["rows_without_incumbent"]
        note = f"in use today, as {incumbent.column}" + (f"; blank in {counted(blanks, 'row')}" if blanks else "")
        lines[INCUMBENT] = {name: metrics.get(name) for name in shown} | {"note": note}
    lines |= {failed.variant.name: {"note": f"failed: {failed.reason}"} for failed in evaluation.failed}
    leaderboard = pd.DataFrame(list(lines.values()), pd.Index(lines, name="variant"))
    return Comparison(
        evaluation,
        ranked,
        leaderboard,
        _why_it_won(winner, best, gaps[winner.variant.name], metric),
        {one.variant.name: one for one in ranked}.get(subject or "", winner),
    )


def _differences(results: list[VariantResult], rival: VariantResult, metric: Metric) -> dict[str, Estimated]:
    """Return the paired difference out of fold between each variant that can win and this one."""
    assert rival.out_of_fold is not None
    return {
        one.variant.name: Estimated(0.0, 0.0) if one is rival else metric.difference(one.out_of_fold, rival.out_of_fold)
        for one in results
        if one.out_of_fold is not None and not one.ineligible
    }


def _standing(result: VariantResult, winner: VariantResult, best: VariantResult, is_good: bool) -> str:
    if result.ineligible:
        return f"cannot win: {result.ineligible}"
    if result is winner:
        return "winner: the best" if result is best else "winner: the simplest within one standard error of the best"
    if result is best:
        return "the best, but not by enough for its extra parameters"
    return "within one standard error of the best, but no simpler" if is_good else "worse"


def _why_it_won(winner: VariantResult, best: VariantResult, gap: Estimated, metric: Metric) -> str:
    if winner is best:
        return (
            f"The winner is {winner.variant.name}. It has the best {metric.heading} out of fold, "
            "and no simpler variant is within one standard error of it."
        )
    return (
        f"The winner is {winner.variant.name}. It has {winner.fit.parameters:.1f} effective parameters against "
        f"{best.fit.parameters:.1f} for {best.variant.name}, which has the best {metric.heading} out of fold. "
        f"The gap of {abs(gap.value):.2g} is within its standard error of {gap.std_error:.2g}."
    )
