"""Move probabilities from the training rows' default rate to the long-run one."""

import numpy as np

from creditglm.arrays import Floats
from creditglm.data.loans import Loans


def odds_factor(training: Loans, long_run_default_rate: float | None) -> float:
    """What the odds of the event are multiplied by."""
    if (wanted := long_run_default_rate) is None:
        return 1.0
    sampled = float(np.average(training.bad, weights=training.weights))
    return (wanted / (1 - wanted) * (1 - sampled) / sampled) ** training.outcome.toward_default


def times_odds(probability: Floats, factor: float) -> Floats:
    """Bayes' rule for a new prior. It acts on the probability, so it holds under every link."""
    return probability if factor == 1 else factor * probability / (factor * probability + (1 - probability))
