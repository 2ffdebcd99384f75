"""What the product refuses or warns of. Each message names the place, the cause and the cure."""

import difflib
from collections.abc import Iterable
from itertools import islice
from typing import SupportsInt


class CreditGLMError(ValueError):
    """A refusal that a user can act on. The command line shows it without a traceback.

    Examples
    --------
    >>> import creditglm
    >>> from creditglm.example import german_credit
    >>> loans = german_credit()
    >>> try:
    ...     creditglm.glm("credit_risk ~ age", loans)
    ... except creditglm.CreditGLMError as refusal:
    ...     print(refusal)
    The target "credit_risk" has the values "bad", "good". Say which one is the event.
    """


class StudyError(CreditGLMError):
    """The study file, or an argument that stands for one of its keys, is wrong."""


class FormulaError(CreditGLMError):
    """A formula cannot be read, or does not suit the table."""


class DataError(CreditGLMError):
    """A table cannot be read, or breaks a rule."""


class FitError(CreditGLMError):
    """No fit could be verified."""


class StoreError(CreditGLMError):
    """A workspace, MLflow or a stored model cannot be used."""


class ApprovalError(CreditGLMError):
    """A version may not be approved or promoted."""


class FailedGatesError(ApprovalError):
    """Its arguments are the failures in words, and the names of the gates."""

    def __str__(self) -> str:
        return self.with_waivers(" ".join(f"--waive {name}" for name in self.args[1]))

    def with_waivers(self, waivers: str) -> str:
        """Each interface has its own way to write them."""
        return f"{self.args[0]}\nTrain a better model, or approve it with {waivers} and a reason."


class ServerError(CreditGLMError):
    """A server did not start, or stopped."""


class SeparationWarning(UserWarning):
    """Maximum likelihood has no finite answer, so the fit is bias-reduced.

    Examples
    --------
    >>> import warnings, creditglm, pandas as pd
    >>> with warnings.catch_warnings(action="ignore", category=creditglm.SeparationWarning):
    ...     model = creditglm.glm("y ~ x", pd.DataFrame({"x": [1, 2, 3, 4], "y": [0, 0, 1, 1]}))
    >>> model.record.estimator
    'firth'
    """


class UnscoredRowsWarning(UserWarning):
    """Some rows got no probability.

    Examples
    --------
    >>> import warnings
    >>> import creditglm
    >>> from creditglm.example import german_credit
    >>> loans = german_credit()
    >>> model = creditglm.glm("credit_risk ~ duration + housing", loans, event="bad")
    >>> with warnings.catch_warnings(action="ignore", category=creditglm.UnscoredRowsWarning):
    ...     model.predict({"duration": 24, "housing": "a boat"}).tolist()
    [nan]
    """


def suggestion(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """A sentence that offers the nearest known word, or else lists them or says `otherwise`."""
    by_lower_case = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.65)
    if nearest:
        return f'Did you mean "{by_lower_case[nearest[0]]}"?'
    return otherwise or f"Choose from {listing(by_lower_case.values(), most=25)}."


def listing(items: Iterable[object], most: int = 5) -> str:
    """The first few items, with an ellipsis if there are more."""
    shown = [str(item) for item in islice(items, most + 1)]
    return ", ".join(shown if len(shown) <= most else [*shown[:most], "..."])


def plural(noun: str, count: SupportsInt) -> str:
    return noun if count == 1 else f"{noun}s"


def counted(count: SupportsInt, noun: str) -> str:
    return f"{int(count):,} {plural(noun, count)}"
