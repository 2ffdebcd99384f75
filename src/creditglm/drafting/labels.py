"""What the user has said about the outcome, in the spelling of the table."""

from collections.abc import Sequence
from typing import NamedTuple

from creditglm.data.labels import BLANK, label_of, match_levels
from creditglm.data.naming import mentions
from creditglm.errors import DataError, listing
from creditglm.study.data import Target
from creditglm.study.validation import validated

_GOOD_LABELS = frozenset({"good", "paid", "fully paid", "repaid", "non-default"})
_GOOD_TARGETS = r"creditability|good|repaid|creditworth\w*"
_NEGATIONS = r"not|non|no|never|un|bad"


class Given(NamedTuple):
    """The options of `init` that are about the outcome."""

    target: str
    event: Sequence[str]
    non_event: Sequence[str] = ()
    exclude: Sequence[str] = ()
    history: str | None = None
    at_least: float | None = None
    loan: str | None = None
    period: str | None = None


def target_as_recorded(name: str, levels: Sequence[str], given: Given) -> Target:
    """Return the target for a column that has these labels and is read as it stands."""
    keys = {}
    for key, typed in {"event": given.event, "non_event": given.non_event, "exclude": given.exclude}.items():
        keys[key] = match_levels(map(label_of, typed), levels)
        if None in keys[key]:
            values, option = listing((f'"{label}"' for label in levels), 12), key.replace("_", "-")
            raise DataError(
                f'"{name}" is never "{typed[keys[key].index(None)]}". Give each --{option} one of {values}.'
            )
    if BLANK in levels and all(BLANK not in labels for labels in keys.values()):
        keys["exclude"].append(BLANK)
    first = str(keys["event"][0])
    is_good = first.lower() in _GOOD_LABELS or (
        first == "1" and mentions(name, _GOOD_TARGETS) and not mentions(name, _NEGATIONS)
    )
    return validated(Target, {"column": name, "event_is": "good" if is_good else "bad", **keys})
