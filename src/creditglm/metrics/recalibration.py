"""Move probabilities from the training rows' default rate to the long-run one."""

from creditglm.arrays import Floats
from creditglm.data.sides import Side


def odds_factor(training: Side, long_run_default_rate: float | None) -> float:
    """What the odds of the event are multiplied by."""
    if (wanted := long_run_default_rate) is None:
        return 1.0
    rate, toward_default = training.event_rate, training.sample.outcome.toward_default
    return (wanted / (1 - wanted)) ** toward_default * (1 - rate) / rate


def times_odds(probability: Floats, factor: float) -> Floats:
    """Bayes' rule for a new prior. It acts on the probability, so it holds under every link."""
    return probability if factor == 1 else factor * probability / (factor * probability + (1 - probability))
