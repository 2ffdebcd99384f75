"""Choose the winner. Only out-of-fold figures count; the test rows have no say."""

from dataclasses import dataclass

import pandas as pd

from creditglm.errors import FitError
from creditglm.evaluation.discrimination import auc_difference
from creditglm.evaluation.losses import brier_difference, log_loss_difference
from creditglm.study.schema import Study
from creditglm.training.judging import Evaluation, Judged

# For each criterion: whether higher is better, and the paired test of a difference.
_CRITERIA = {
    "log_loss": (False, log_loss_difference),
    "brier": (False, brier_difference),
    "auc": (True, auc_difference),
    "ks": (True, auc_difference),
}
_SIGNIFICANT = 0.05
_SHOWN = ["oof_auc", "test_auc", "test_auc_lower", "test_auc_upper", "test_gini", "test_ks", "test_log_loss"]
_SHOWN += ["aic", "mcfadden_r2", "cutoff"]


@dataclass(frozen=True)
class Comparison:
    evaluation: Evaluation
    ranked: list[Judged]  # the winner first
    leaderboard: pd.DataFrame
    subject: Judged  # of the analysis and the report: the winner, unless another was asked for

    @property
    def winner(self) -> Judged:
        return self.ranked[0]


def compare(evaluation: Evaluation, study: Study, subject: str | None = None) -> Comparison:
    key, (higher_is_better, difference) = f"oof_{study.choose_by}", _CRITERIA[study.choose_by]

    def merit(judged: Judged) -> tuple[bool, float]:
        # Rounded, so that a tie goes to the variant that the study lists first.
        return bool(judged.barred), round(judged.metrics.get(key, 0) * (-1 if higher_is_better else 1), 9)

    ranked = sorted(evaluation.judged, key=merit)
    winner = ranked[0]
    if winner.barred:
        reasons = (f"{judged.variant.name}: {judged.barred}" for judged in ranked)
        raise FitError("\n".join(["No variant can win. Add or change a formula.", *reasons]))

    lines = {}
    for judged in ranked:
        p_value, note = None, "winner" if judged is winner else f"cannot win: {judged.barred}"
        if judged is not winner and judged.out_of_fold and winner.out_of_fold and not judged.barred:
            p_value = difference(judged.out_of_fold, winner.out_of_fold).p_value
            note = "worse" if p_value < _SIGNIFICANT else "within noise of the winner"
        figures = {name: judged.metrics.get(name) for name in (key, *_SHOWN)}
        about = {"estimator": judged.model.record.estimator, "p_against_winner": p_value, "note": note}
        lines[judged.variant.name] = figures | about
    lines |= {failed.variant.name: {"note": f"failed: {failed.reason}"} for failed in evaluation.failed}
    leaderboard = pd.DataFrame(list(lines.values()), pd.Index(lines, name="variant"))
    return Comparison(
        evaluation, ranked, leaderboard, {one.variant.name: one for one in ranked}.get(subject or "", winner)
    )
