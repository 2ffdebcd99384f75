"""The definition of default and the horizon, as a model stores and states them."""

from typing import Self

from creditglm.data.labels import folded, label_of
from creditglm.data.naming import mentions
from creditglm.errors import counted
from creditglm.frozen import Frozen
from creditglm.names import Headers
from creditglm.study.data import AtLeast, Target


class Definition(Frozen):
    """What a model's PD is the probability of."""

    wording: str  # such as "90 or more days past due within 12 months"
    horizon_months: int
    is_behavioural: bool
    target: Target  # the study's keys, without the place of the history and the day of the extract

    @classmethod
    def of(cls, target: Target) -> Self:
        """Return the definition of a target whose outcome is worked out from dates or a history."""
        assert target.window is not None
        within = f"within {counted(target.window.months, 'month')}"
        wording = f"{default_in_words(target)} {within}"
        if target.ended_on_is == "last_payment":
            wording = f"{default_in_words(target)} after payments stop {within}"
        window = target.window.model_copy(update={"as_of": None})
        return cls(
            wording=wording + (" of the period that is scored" if target.is_behavioural else ""),
            horizon_months=window.months,
            is_behavioural=target.is_behavioural,
            target=target.with_history_at(None).model_copy(update={"window": window}),
        )

    def agrees_with(self, other: Definition) -> bool:
        """Return whether both have the same event and horizon. The names of their columns may differ."""
        return self._meaning() == other._meaning()

    def _meaning(self) -> tuple[object, ...]:
        event = self.target.event
        default = event if isinstance(event, AtLeast) else {folded(label_of(label)) for label in event}
        return default, self.horizon_months, self.is_behavioural, self.target.ended_on_is


def outcome_column(target: Target, headers: Headers) -> str:
    """Return the name for a worked-out outcome, such as default_12m. It is never that of a column of the table."""
    assert target.window is not None
    name = f"default_{target.window.months}m"
    return f"{name}_worked_out" if headers.find(name) else name


def default_in_words(target: Target) -> str:
    """Return the target's event without its horizon, such as "90 or more days past due"."""
    if not isinstance(target.event, AtLeast):
        return f"{target.column} = " + " or ".join(f'"{label}"' for label in target.event)
    if mentions(target.column, "dpd|days (past due|late|overdue|delinquent|in arrears)"):
        return f"{target.event.at_least:g} or more days past due"
    return f"{target.column} of {target.event.at_least:g} or more"
