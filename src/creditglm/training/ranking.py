"""Choose the winner. Only out-of-fold figures count; the test rows have no say."""

from dataclasses import dataclass

import pandas as pd

from creditglm.errors import FitError, counted
from creditglm.metrics.catalogue import METRICS
from creditglm.study.schema import Study
from creditglm.training.evaluation import Evaluation, VariantResult

IMPACT, WITHIN_NOISE = "oof_impact_ratio", "within noise of the winner"
INCUMBENT = "incumbent"  # no variant has this name, since each ends in its link
_SIGNIFICANT = 0.05
_SHOWN = ["oof_auc", "test_auc", "test_auc_lower", "test_auc_upper", "test_gini", "test_ks", "test_log_loss"]
_SHOWN += ["aic", "mcfadden_r2", "cutoff"]


@dataclass(frozen=True)
class Comparison:
    evaluation: Evaluation
    ranked: list[VariantResult]  # the winner first
    leaderboard: pd.DataFrame
    subject: VariantResult  # of the analysis and the report: the winner, unless another was asked for

    @property
    def winner(self) -> VariantResult:
        return self.ranked[0]


def compare(evaluation: Evaluation, study: Study, subject: str | None = None) -> Comparison:
    key, metric = f"oof_{study.choose_by}", METRICS[study.choose_by]

    def merit(result: VariantResult) -> tuple[bool, float]:
        # Rounded, so that a tie goes to the variant that the study lists first.
        value = round(result.metrics.get(key, 0), 9)
        return bool(result.ineligible), -value if metric.higher_is_better else value

    ranked = sorted(evaluation.results, key=merit)
    winner = ranked[0]
    if winner.ineligible:
        reasons = (f"{result.variant.name}: {result.ineligible}" for result in ranked)
        raise FitError("\n".join(["No variant can win. Add or change a formula.", *reasons]))

    lines, shown = {}, [key, *_SHOWN, *([IMPACT] if IMPACT in winner.metrics else [])]
    for result in ranked:
        p_value, note = None, "winner" if result is winner else f"cannot win: {result.ineligible}"
        if result is not winner and result.out_of_fold and winner.out_of_fold and not result.ineligible:
            p_value = metric.difference(result.out_of_fold, winner.out_of_fold).p_value
            note = "worse" if p_value < _SIGNIFICANT else WITHIN_NOISE
        figures = {name: result.metrics.get(name) for name in shown}
        about = {"estimator": result.model.record.estimator, "p_against_winner": p_value, "note": note}
        lines[result.variant.name] = figures | about
    if incumbent := evaluation.prepared.incumbent:
        metrics, blanks = evaluation.incumbent_metrics(), evaluation.counts["rows_without_incumbent"]
        note = f"in use today, as {incumbent.column}" + (f"; blank in {counted(blanks, 'row')}" if blanks else "")
        lines[INCUMBENT] = {name: metrics.get(name) for name in shown} | {"note": note}
    lines |= {failed.variant.name: {"note": f"failed: {failed.reason}"} for failed in evaluation.failed}
    leaderboard = pd.DataFrame(list(lines.values()), pd.Index(lines, name="variant"))
    return Comparison(
        evaluation, ranked, leaderboard, {one.variant.name: one for one in ranked}.get(subject or "", winner)
    )
