"""Fit from Python, with no pipeline."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from creditglm.data.evidence import unexplained_weights
from creditglm.data.identifiers import not_predictors
from creditglm.data.loans import Loans, usable_loans
from creditglm.data.target import read_outcome, read_weights
from creditglm.errors import DataError, FormulaError, SeparationWarning, counted
from creditglm.features.functions import check_formula
from creditglm.features.learning import with_formulas
from creditglm.features.sample import Sample
from creditglm.formula.terms import Formula, expand
from creditglm.models.fitted import FittedModel
from creditglm.models.fitting import Fitter, ModelSpec
from creditglm.models.selection import learns_from_outcomes, specify
from creditglm.models.summary import separation_note
from creditglm.models.variants import under_links
from creditglm.names import Headers
from creditglm.solver.links import link_named
from creditglm.study.options import (
    DEFAULT_LINKS,
    EncodingOptions,
    EventIs,
    Missing,
    Penalty,
    PenaltyName,
    Search,
    WeightsAre,
)
from creditglm.study.validation import validated
from creditglm.threads import in_rounds


class Grid(dict[str, FittedModel]):
    """Models by names like "full-logit", all fitted on the same rows. The example of `table` goes on from this one.

    Examples
    --------
    >>> import creditglm
    >>> from creditglm.example import german_credit
    >>> loans = german_credit()
    >>> creditglm.glm_grid({"a": "credit_risk ~ age"}, loans, "bad")["a-probit"].link.name
    'probit'
    """

    def table(self) -> pd.DataFrame:
        """Compare the models' fit.

        Returns
        -------
        DataFrame
            A row for each model, with its deviance, degrees of freedom, AIC, BIC and McFadden's R².

        Examples
        --------
        >>> formulas = {"a": "credit_risk ~ age", "b": "credit_risk ~ duration"}
        >>> grid = creditglm.glm_grid(formulas, loans, "bad", ["logit"])
        >>> grid.table()["aic"].idxmin()
        'b-logit'
        """
        shown = ["residual_deviance", "df_residual", "aic", "bic", "mcfadden_r2"]
        return pd.DataFrame({name: model.metrics for name, model in self.items()}).T[shown]

    def _repr_html_(self) -> str:
        return self.table().to_html()


def glm(
    formula: str,
    data: pd.DataFrame,
    event: object = None,
    link: str = "logit",
    *,
    categorical: Iterable[str] = (),
    missing: Missing = "impute",
    median_for: Iterable[str] = (),
    weights: str | ArrayLike | None = None,
    weights_are: WeightsAre | None = None,
    pool_below: int = 0,
    event_is: EventIs = "bad",
    penalty: PenaltyName | None = None,
    C: float = 1.0,
    l1_ratio: float = 0.5,
    standardize: bool | None = None,
    pairs: int = 0,
    select: int | None = None,
    keep: Iterable[str] = (),
) -> FittedModel:
    """Fit a binomial model to an R formula.

    Parameters
    ----------
    formula : str
        Such as ``"bad ~ log(income) + ns(age, 3) + woe(purpose)"``. docs/from-r.md lists the functions.
    data : DataFrame
        One row for each loan.
    event : object, optional
        The target's value whose probability is modelled. Only a 0/1 or boolean target may omit it.
    link : {"logit", "probit", "cloglog", "cauchit"}, default "logit"
    categorical : iterable of str
        Numeric columns that are really labels.
    missing : {"impute", "drop", "error"}, default "impute"
        A blank predictor takes the median or a level of its own, drops its row, or is refused.
    median_for : iterable of str
        Numbers in which a later blank takes the median, though training had none. Without that it is not scored.
    weights : str or array-like, optional
        A column's name, or one number for each row. Plain terms get R's estimates and standard errors.
    weights_are : {"sampling", "counts"}, optional
        Whether a weight undoes a sampling of the book, or counts loans that were all observed. ``s()``, ``woe()`` and
        `select` need it if the weights are whole numbers. Other weights are always sampling weights.
    pool_below : int, default 0
        Levels with fewer rows become ``(other)``.
    event_is : {"bad", "good"}, default "bad"
        Whether the event is a default or a repayment, and so who is declined.
    penalty : {"l2", "l1", "elasticnet"}, optional
        For the logit link only. `penalty`, `C` and `l1_ratio` mean what they do in scikit-learn.
    C : float, default 1.0
        The inverse of the penalty's strength.
    l1_ratio : float, default 0.5
        The share of L1 in an elastic net.
    standardize : bool, optional
        Whether the penalty sees numbers scaled to unit variance. By default it does, except under L2.
    pairs : int, default 0
        How many pairs of the columns in ``s()`` to look for, and add as smooth terms.
    select : int, optional
        Choose at most so many of the formula's columns. `selection_table` then says why each is in or out.
    keep : iterable of str
        Columns that the selection must include.

    Returns
    -------
    FittedModel
        A `Model` that still has its training rows.

    Warns
    -----
    SeparationWarning
        If maximum likelihood has no finite answer. The fit is then Firth's.

    Examples
    --------
    >>> import creditglm
    >>> from creditglm.example import german_credit
    >>> loans = german_credit()
    >>> model = creditglm.glm("credit_risk ~ duration + housing", loans, event="bad")
    >>> round(model.deviance, 2)
    1162.01
    """
    options = {"categorical": categorical, "missing": missing, "median_for": median_for, "pool_below": pool_below}
    options["weights_are"] = weights_are
    [expanded], sample = _prepare([formula], data, event, event_is, weights, options)
    settings = {"penalty": penalty, "C": C, "l1_ratio": l1_ratio, "standardize": standardize}
    search = validated(Search, {"pairs": pairs, "select": select, "keep": keep if isinstance(keep, str) else [*keep]})
    _refuse_unexplained_weights(expanded, search, sample)
    spec = specify(expanded, sample, search, validated(Penalty, settings) if penalty else None, date=None)
    [model] = _fit(spec, [link])
    return model


def glm_grid(
    formulas: Mapping[str, str],
    data: pd.DataFrame,
    event: object = None,
    links: Sequence[str] = DEFAULT_LINKS,
    *,
    categorical: Iterable[str] = (),
    missing: Missing = "impute",
    median_for: Iterable[str] = (),
    weights: str | ArrayLike | None = None,
    weights_are: WeightsAre | None = None,
    pool_below: int = 0,
    event_is: EventIs = "bad",
) -> Grid:
    """Fit every formula under every link, on the same rows and one encoding.

    Parameters
    ----------
    formulas : mapping of str to str
        By name. All have the same target.
    data, event
        As for `glm`.
    links : sequence of str, default ("logit", "probit", "cloglog")
    categorical, missing, median_for, weights, weights_are, pool_below, event_is
        As for `glm`.

    Returns
    -------
    Grid
        A dict of models by names like ``"full-logit"``.

    Examples
    --------
    >>> import creditglm
    >>> from creditglm.example import german_credit
    >>> loans = german_credit()
    >>> grid = creditglm.glm_grid({"small": "credit_risk ~ duration"}, loans, "bad", ["logit", "probit"])
    >>> list(grid)
    ['small-logit', 'small-probit']
    """
    options = {"categorical": categorical, "missing": missing, "median_for": median_for, "pool_below": pool_below}
    options["weights_are"] = weights_are
    expanded, sample = _prepare(list(formulas.values()), data, event, event_is, weights, options)
    grid = Grid()
    for name, formula in zip(formulas, expanded, strict=True):
        _refuse_unexplained_weights(formula, Search(), sample)
        variants = under_links(name, formula.text, [links] if isinstance(links, str) else links)
        models = _fit(ModelSpec(formula, sample), [variant.link for variant in variants])
        grid.update(zip((variant.name for variant in variants), models, strict=True))
    return grid


def _refuse_unexplained_weights(formula: Formula, search: Search, sample: Sample) -> None:
    counts = sample.evidence.counts
    is_unexplained = sample.evidence.weights_are is None and counts is not None and counts.max() > 1
    if is_unexplained and learns_from_outcomes(formula, search):
        raise unexplained_weights("the formula")


def _fit(spec: ModelSpec, link_names: list[str]) -> list[FittedModel]:
    links, fitter = list(map(link_named, link_names)), Fitter(spec)
    if spec.is_smooth or spec.penalty:
        models = [FittedModel.fit(fitter, link) for link in links]
    else:  # side by side, the links also keep the cores busy in the steps that one fit cannot share
        models = in_rounds(partial(FittedModel.fit, fitter), links, len(fitter.conditioned.problem))
    for model in models:
        if model.record.separated:
            warnings.warn(separation_note(model.record.separated), SeparationWarning, stacklevel=3)
    return models


def _prepare(
    texts: list[str], data: pd.DataFrame, event: object, event_is: EventIs, weights: object, settings: dict
) -> tuple[list[Formula], Sample]:
    if not isinstance(data, pd.DataFrame):
        raise DataError(f"The data must be a pandas DataFrame, not a {type(data).__name__}.")
    frame = data.rename(columns=str)  # also a lazy copy, which later edits of `data` do not reach
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()][0]
        raise DataError(f'The table has several columns named "{repeated}". Rename or drop the others.')
    headers = Headers(frame.columns)
    for key in ("categorical", "median_for"):
        names = [settings[key]] if isinstance(settings[key], str) else settings[key]
        settings = settings | {key: list(map(headers.require, names))}
    options = validated(EncodingOptions, settings)

    not_in_dot = not_predictors(frame) if any("." in text for text in texts) else []
    if isinstance(weights, str):
        not_in_dot.append(headers.require(weights))
        weights = frame[not_in_dot[-1]]
    for text in texts:
        check_formula(text)
    formulas = [expand(text, headers.all, not_in_dot) for text in texts]
    if len({formula.response for formula in formulas}) != 1:
        raise FormulaError("Give one or more formulas, all with the same target on the left.")

    outcome, happened = read_outcome(frame[formulas[0].response], event, event_is)
    loans = Loans(frame, outcome, happened, None if weights is None else _row_weights(weights, frame))
    options = with_formulas(options, formulas)
    columns = dict.fromkeys(column for formula in formulas for column in formula.columns())
    usable = usable_loans(loans, columns, options)
    return formulas, Sample(usable, options, None if usable is loans else frame)


def _row_weights(weights: object, frame: pd.DataFrame) -> np.ndarray:
    if np.shape(weights) != (len(frame),):  # type: ignore[call-overload]
        raise DataError(f"The weights must be a column's name, or one number for each of {counted(len(frame), 'row')}.")
    if isinstance(weights, pd.Series) and not weights.index.equals(frame.index):
        raise DataError("The weights have another index than the data. Align them, or pass weights.to_numpy().")
    return read_weights(pd.Series(weights))
