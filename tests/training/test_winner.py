"""The simplest variant within one paired standard error of the best wins."""

import numpy as np
import pytest

import creditglm
from creditglm.metrics.discrimination import ks_difference
from creditglm.metrics.scored import Scored
from creditglm.study.loading import load_study
from creditglm.training.ranking import compare
from creditglm.training.stages import Stages
from support import book, cli, write_study

FORMULAS = {
    "tiny": "default ~ rate",
    "true": "default ~ rate + age + I(grade %in% c('C', 'D'))",
    "full": "default ~ .",
    "card": "default ~ woe(rate) + woe(age) + woe(grade)",
    "smooth": "default ~ s(.)",
    "ridge": {"formula": "default ~ rate + age + grade", "penalty": "l2", "C": 0.05},
}


def comparison(folder, loans, **keys):
    study = load_study(write_study(folder, loans, **keys))
    return compare(Stages(study).evaluation, study)


@pytest.mark.parametrize("seed", range(4))
def test_the_winner_equals_a_hand_calculation(tmp_path, seed):
    found = comparison(tmp_path, book(700, seed), formulas=FORMULAS)
    losses = {
        one.variant.name: -np.log(np.abs(~one.out_of_fold.event - one.out_of_fold.probability)) for one in found.ranked
    }
    best = min(losses.values(), key=np.mean)
    good = [
        name for name, own in losses.items() if np.mean(own - best) <= np.std(own - best, ddof=1) / len(best) ** 0.5
    ]
    assert found.winner.variant.name == found.leaderboard["effective_parameters"][good].idxmin()


def test_a_card_counts_its_bins_and_a_penalty_lowers_the_count(tmp_path):
    found = comparison(tmp_path, book(2000), formulas=FORMULAS)
    parameters = found.leaderboard["effective_parameters"]
    card = next(one.model for one in found.ranked if one.variant.name == "card-logit")
    assert parameters["card-logit"] == 1 + sum(
        np.count_nonzero(bins["rows"]) - 1 for bins in card.woe_tables().values()
    )
    assert parameters["true-logit"] == 4
    assert 4 < parameters["ridge-logit"] < 6  # it has 7 coefficients, of which 6 are independent


def test_a_run_says_why_a_simpler_variant_won(tmp_path):
    formulas = {"small": "default ~ rate + grade", "large": "default ~ rate + grade + age"}
    result = creditglm.run(study := write_study(tmp_path, book(400, seed=1), formulas=formulas))
    assert result.winner == "small-logit"
    assert result.leaderboard["oof_log_loss"].idxmin() == "large-logit"
    assert "5.0 effective parameters against 6.0 for large-logit" in result.summary()
    assert "winner: the simplest within one standard error of the best" in cli("compare", study)


def test_the_standard_error_of_a_difference_in_ks_is_near_the_bootstraps():
    rng = np.random.default_rng(0)
    event = rng.random(3000) < 0.3
    one, other = (Scored(event * gap + rng.normal(size=3000), event, np.ones(3000)) for gap in (1.0, 0.7))
    draws = (rng.integers(0, 3000, 3000) for _ in range(200))
    spread = np.std([ks_difference(one.take(rows), other.take(rows)).value for rows in draws])
    assert ks_difference(one, other).std_error == pytest.approx(spread, rel=0.25)
