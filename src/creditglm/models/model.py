"""A model as it is stored and scored."""

import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from creditglm.arrays import Floats
from creditglm.errors import FitError, StoreError, StudyError, UnscoredRowsWarning, counted
from creditglm.features.rows import EncodedRows
from creditglm.metrics.normal import normal_quantile, two_sided_p
from creditglm.models.collinearity import variance_inflation
from creditglm.models.predictor import Prediction, predict_rows, warn_of_other_scales
from creditglm.models.record import FORMAT_VERSION, Choice, ModelRecord
from creditglm.models.smooth_terms import smooth_terms
from creditglm.models.summary import Summary, summarise
from creditglm.scoring.decisions import as_frame, scores_of
from creditglm.scoring.reasons import DeclineReasons
from creditglm.scoring.scorecard import points_table, woe_tables
from creditglm.solver.links import LINKS

_NEED_ROWS = {"compare", "cross_table", "clustered_table", "marginal_effects", "term_tests", "to_statsmodels"}
_NEED_ROWS |= {"deviance_residuals", "fitted_values"}

type Applicants = pd.DataFrame | pd.Series | Mapping[str, object]  # a table, or one applicant


class Model:
    """A probability-of-default model, with all that it needs to score and no borrower's row.

    `glm` fits one, `load` gives a registered one, and `Model.read` opens a file. The examples of its methods go on
    from the one below.

    Parameters
    ----------
    record : ModelRecord
        Its stored form.

    Attributes
    ----------
    params, bse : Series
        The estimates and their standard errors, by R's names.
    metrics : dict of str to float
        The statistics of the fit; `deviance`, `null_deviance`, `aic` and `bic` are attributes too.
    columns : list of str
        What an applicant's row must have.

    Examples
    --------
    >>> import creditglm
    >>> from creditglm.example import german_credit
    >>> loans = german_credit()
    >>> model = creditglm.glm("credit_risk ~ duration + housing", loans, event="bad")
    >>> model.params.round(3).to_dict()
    {'(Intercept)': -1.175, 'duration': 0.037, 'housingown': -0.251, 'housingrent': -0.668}
    """

    def __init__(self, record: ModelRecord) -> None:
        self.record = record
        self.link = LINKS[record.link]

    @staticmethod
    def read(path: str | Path) -> Model:
        """Open a model's JSON file.

        Parameters
        ----------
        path : str or Path
            As written by `to_json` or ``creditglm export``.

        Returns
        -------
        Model

        Examples
        --------
        >>> from pathlib import Path
        >>> _ = Path("model.json").write_text(model.to_json())
        >>> creditglm.Model.read("model.json").columns
        ['duration', 'housing']
        """
        try:
            return Model.from_json(Path(path).read_bytes(), str(path))
        except OSError as error:
            raise StoreError(f"{path} cannot be read: {error.strerror}. Check the path.") from None

    @staticmethod
    def from_json(content: str | bytes, place: str) -> Model:
        """Open a model from the text of its file.

        One whose parts do not fit together is refused here, by scoring made-up rows that have every level.

        Parameters
        ----------
        content : str or bytes
        place : str
            What an error calls it.

        Returns
        -------
        Model

        Examples
        --------
        >>> creditglm.Model.from_json(model.to_json(), "the upload").columns
        ['duration', 'housing']
        """
        model = Model(ModelRecord.from_json(content, place))
        codings = model.record.encoding.columns
        values = {
            name: one.levels if one.kind == "categorical" else (0.0, 1.0, np.nan) for name, one in codings.items()
        }
        rows = max(map(len, values.values()), default=1)
        trial = pd.DataFrame({name: np.resize(np.array(some), rows) for name, some in values.items()}, range(rows))
        try:
            scores_of(
                model.record,
                model.decline_reasons,
                model.prediction(trial),
                cutoff=float(model.record.outcome.event_is == "good"),
            )
            model.woe_tables()
        except ArithmeticError, AttributeError, LookupError, TypeError, ValueError:
            raise StoreError(
                f"{place} is damaged: its parts do not fit together. Restore it, or train again."
            ) from None
        return model

    def to_json(self) -> str:
        """The model's file. One that was read in an earlier format is written in that format.

        Returns
        -------
        str

        Examples
        --------
        >>> import json
        >>> json.loads(model.to_json())["link"]
        'logit'
        """
        return self.record.model_dump_json(indent=1, exclude_unset=self.record.format_version < FORMAT_VERSION)

    def agrees_with(self, other: Model) -> bool:
        """Whether two fits differ by rounding alone."""
        facts = [
            (one.record.statistics.rows, one.params.index.tolist(), one.record.cutoff is None) for one in (self, other)
        ]
        if facts[0] != facts[1] or not np.isclose(self.record.cutoff or 0, other.record.cutoff or 0, atol=0):
            return False
        scale = self.bse.fillna(self.params.abs() + 1e-3).fillna(0).to_numpy()
        return bool((np.abs(self.beta - other.beta) <= 1e-4 * scale).all())

    def changed(self, **fields: object) -> Model:
        """A copy with other values in these fields of its record."""
        return Model(self.record.model_copy(update=fields))

    @property
    def params(self) -> pd.Series:
        """The estimates by R's names; NaN where aliased."""
        return self._by_term([entry.estimate for entry in self.record.coefficients])

    @property
    def bse(self) -> pd.Series:
        """The standard errors, from the expected information; NaN where aliased or penalised."""
        return self._by_term([entry.std_error for entry in self.record.coefficients])

    @property
    def metrics(self) -> dict[str, float]:
        """Deviances, information criteria, the test against the null model, and each pseudo R²."""
        return self.record.statistics.metrics()

    @property
    def deviance(self) -> float:
        """The residual deviance."""
        return self.record.statistics.residual_deviance

    @property
    def null_deviance(self) -> float:
        """The deviance with only the intercept and the offset."""
        return self.record.statistics.null_deviance

    @property
    def aic(self) -> float:
        """The deviance plus twice the number of estimates."""
        return self.metrics["aic"]

    @property
    def bic(self) -> float:
        """The deviance plus ln(rows) for each estimate."""
        return self.metrics["bic"]

    @property
    def columns(self) -> list[str]:
        """What an applicant's row must have."""
        return list(self.record.layout.columns)

    def coefficient_table(self, level: float = 0.95) -> pd.DataFrame:
        """Estimates with Wald tests and intervals.

        Parameters
        ----------
        level : float, default 0.95
            Of the intervals.

        Returns
        -------
        DataFrame
            A row for each coefficient. Under the logit link it has odds ratios too.

        Examples
        --------
        >>> model.coefficient_table().loc["duration", ["odds_ratio", "z"]].round(2).to_dict()
        {'odds_ratio': 1.04, 'z': 6.39}
        """
        table = pd.DataFrame({"estimate": self.params, "std_error": self.bse})
        table["z"] = table["estimate"] / table["std_error"]
        table["p_value"] = two_sided_p(table["z"])
        margin = normal_quantile(level) * table["std_error"]
        table["lower"], table["upper"] = table["estimate"] - margin, table["estimate"] + margin
        if self.record.link == "logit":
            with np.errstate(over="ignore"):
                odds_ratios = np.exp(table[["estimate", "lower", "upper"]].to_numpy())
            table[["odds_ratio", "odds_ratio_lower", "odds_ratio_upper"]] = odds_ratios
        return table

    def summary(self) -> Summary:
        """The model, laid out as R's ``summary`` does.

        Returns
        -------
        str

        Examples
        --------
        >>> model.summary().splitlines()[2]
        'The event is credit_risk = "bad": 300 of 1,000 rows.'
        """
        return summarise(self.record, self.coefficient_table())

    def vif(self) -> pd.DataFrame:
        """Generalised variance inflation factors.

        Returns
        -------
        DataFrame
            A row for each term, with `gvif`, `df` and `std_error_inflation`.

        Examples
        --------
        >>> model.vif()["df"].to_dict()
        {'duration': 1, 'housing': 2}
        """
        if self.record.smooths:
            raise FitError(
                "Variance inflation is not defined for smooth terms, whose penalties hold overlapping columns apart. "
                "Fit the plain formula for it, or see the correlations of creditglm screen."
            )
        return variance_inflation(self.record.layout, self.params.notna().to_numpy(), self.covariance_root)

    def prediction(self, applicants: Applicants | EncodedRows, extrapolating: bool = False) -> Prediction:
        """What `predict` and `score` are made of. It neither warns nor looks at the scale of whole columns."""
        record = self.record
        if not isinstance(applicants, EncodedRows):
            frame = applicants if isinstance(applicants, pd.DataFrame) else _as_a_row(dict(applicants))
            applicants = EncodedRows(frame, record.encoding, extrapolating)
        return predict_rows(record.layout, self.beta, self.link, applicants, record.odds_factor, record.whole_points)

    def predict(self, applicants: Applicants) -> pd.Series:
        """The probability of the event.

        A fit from `glm` extrapolates here, as R's does. A model from a run scores only the rows that `score` does.

        Parameters
        ----------
        applicants : DataFrame, Series or mapping
            A table, or one applicant, with every one of `columns`.

        Returns
        -------
        Series
            NaN for a row that cannot be scored, with an `UnscoredRowsWarning`; `score` says why.

        Examples
        --------
        >>> model.predict({"duration": 24, "housing": "own"}).round(3).tolist()
        [0.371]
        """
        prediction = self._prediction_with_warning(applicants)
        return pd.Series(prediction.probability, index=prediction.rows.frame.index, name="probability", copy=False)

    def predict_proba(self, applicants: Applicants) -> Floats:
        """The probabilities of both outcomes, as in scikit-learn.

        Parameters
        ----------
        applicants : DataFrame, Series or mapping
            A table, or one applicant, with every one of `columns`.

        Returns
        -------
        ndarray of shape (rows, 2)
            The other outcome, then the event.

        Examples
        --------
        >>> model.predict_proba({"duration": 24, "housing": "own"}).round(3).tolist()
        [[0.629, 0.371]]
        """
        probability = self.predict(applicants).to_numpy()
        return np.column_stack([1 - probability, probability])

    def classify(self, applicants: Applicants, cutoff: float | None = None) -> pd.Series:
        """Whether the event is predicted.

        Parameters
        ----------
        applicants : DataFrame, Series or mapping
            A table, or one applicant, with every one of `columns`.
        cutoff : float, optional
            A model from a run has its own.

        Returns
        -------
        Series
            1 where the probability is strictly above the cutoff, 0 where it is not, and NA where there is none.

        Examples
        --------
        >>> model.classify(loans[:3], cutoff=0.3).tolist()
        [0, 1, 0]
        """
        probability = self.predict(applicants)
        return (probability > self._cutoff(cutoff)).astype("Int8").mask(probability.isna()).rename("label")

    def predict_interval(self, applicants: Applicants, level: float = 0.95) -> pd.DataFrame:
        """The probability with its Wald interval, which is made on the scale of the link.

        Parameters
        ----------
        applicants : DataFrame, Series or mapping
            A table, or one applicant, with every one of `columns`.
        level : float, default 0.95
            Of the intervals.

        Returns
        -------
        DataFrame
            With `probability`, `lower` and `upper`.

        Examples
        --------
        >>> model.predict_interval({"duration": 24, "housing": "own"}).round(3).iloc[0].to_dict()
        {'probability': 0.371, 'lower': 0.283, 'upper': 0.469}
        """
        prediction, root = self._prediction_with_warning(applicants), self.covariance_root
        matrix, eta = prediction.design.to_sparse(), prediction.eta
        margin = np.empty(len(eta))
        for start in range(0, len(eta), step := 2_000_000 // len(root)):
            margin[start : start + step] = np.linalg.norm(matrix[start : start + step] @ root, axis=1)
        margin *= normal_quantile(level)
        etas = {"probability": eta, "lower": eta - margin, "upper": eta + margin}
        bounds = {name: prediction.probability_at(one) for name, one in etas.items()}
        return pd.DataFrame(bounds, prediction.rows.frame.index)

    def score(
        self, applicants: Applicants, cutoff: float | None = None, accept_scale: Iterable[str] = ()
    ) -> pd.DataFrame:
        """Decide on each applicant, and say why.

        A row gets no probability if it has a level, a blank or a far-out number unlike any in training. Each row's
        result depends on that row alone. A model from a run warns if a whole column seems to be in other units.

        Parameters
        ----------
        applicants : DataFrame, Series or mapping
            A table, or one applicant, with every one of `columns`.
        cutoff : float, optional
            A model from a run has its own. Without any, there are no decisions.
        accept_scale : iterable of str
            Columns that are meant as they are, and need no such warning.

        Returns
        -------
        DataFrame
            One row for each row in, with `probability`, `status` and `filled`; and `decision`, `reason_1` to
            `reason_4`, `rating_grade` and `points` where the model has them.

        Examples
        --------
        >>> scores = model.score({"duration": 48, "housing": "own"}, cutoff=0.3)
        >>> scores.loc[0, ["decision", "reason_1", "status"]].tolist()
        ['decline', 'duration is too high', 'ok']
        """
        prediction = self.prediction(applicants)
        self._warn_of_other_scales(prediction, accept_scale)
        cutoff = self.record.cutoff if cutoff is None else self._cutoff(cutoff)
        return as_frame(scores_of(self.record, self.decline_reasons, prediction, cutoff), prediction.rows.frame.index)

    def woe_tables(self) -> dict[str, pd.DataFrame]:
        """The bins of each ``woe()`` term.

        Returns
        -------
        dict of str to DataFrame
            By column. Its information value is the sum of `iv`.

        Examples
        --------
        >>> card = creditglm.glm("credit_risk ~ woe(duration, c(12, 24))", loans, "bad")
        >>> card.woe_tables()["duration"]["woe"].round(2).to_dict()
        {'(-Inf, 12]': 0.47, '(12, 24]': 0.02, '(24, Inf]': -0.62}
        """
        return woe_tables(self.record)

    def smooth_tables(self) -> dict[str, pd.DataFrame]:
        """The effect of each ``s()`` term on the scale of the link, against the average training row.

        Returns
        -------
        dict of str to DataFrame
            By the term's name, strongest first. A row for each knot, code and level, with `effect`, `std_error` and
            the training `rows` about it. That includes what the column's pairs add on average, and a pair's table has
            what remains at each combination.

        Examples
        --------
        >>> smooth = creditglm.glm("credit_risk ~ s(duration) + s(housing)", loans, "bad")
        >>> smooth.smooth_tables()["s(duration)"]["effect"].is_monotonic_increasing
        True
        """
        terms = {term.label: term for term in smooth_terms(self.record.layout, self.record.encoding)}
        return {one.label: terms[one.label].table(one) for one in self.record.smooths}

    def selection_table(self) -> pd.DataFrame:
        """What `select` made of each column.

        Returns
        -------
        DataFrame
            The chosen columns in their order of entry (`step`), then the others with `why_not`. `gain` is the fall in
            the deviance that a column brings beside the chosen ones. It is empty for a model without `select`.

        Examples
        --------
        >>> card = creditglm.glm("credit_risk ~ woe(.)", loans, "bad", select=2)
        >>> card.selection_table()["why_not"].fillna("chosen").head(3).to_dict()
        {'status': 'chosen', 'duration': 'chosen', 'credit_history': 'there is no room for it among 2 columns'}
        """
        table = pd.DataFrame([one.model_dump() for one in self.record.selection], columns=list(Choice.model_fields))
        return table.astype({"step": "Int64", "gain": float}).set_index("column")

    def points_table(self) -> pd.DataFrame:
        """The scorecard of a fully binned logit model.

        Returns
        -------
        DataFrame
            The base points, and those of each bin. An applicant's rows add up to the score. With whole points, the
            first row has the lowest total that is approved, under `approve_from`.

        Examples
        --------
        >>> card = creditglm.glm("credit_risk ~ woe(duration, c(12, 24))", loans, "bad")
        >>> card.points_table()["points"].round().tolist()
        [512.0, 13.0, 0.0, -18.0]
        """
        return points_table(self.record)

    @cached_property
    def decline_reasons(self) -> DeclineReasons:
        """The rules by which `score` ranks and words the reasons for a decline."""
        return DeclineReasons(self.record)

    @cached_property
    def beta(self) -> Floats:
        """The estimates as an array, with zero where aliased."""
        return self.record.beta()

    @cached_property
    def covariance_root(self) -> Floats:
        """The upper triangular R for which R R' is the covariance of the estimates."""
        if self.record.covariance_root is None:
            raise FitError("This model has no covariance: it is penalised or smooth, or was too wide to store one.")
        root = np.zeros((len(self.beta), len(self.beta)))
        root[np.triu_indices(len(root))] = np.concatenate(self.record.covariance_root)
        return root

    if not TYPE_CHECKING:  # or any misspelt attribute would pass a type check

        def __getattr__(self, name: str) -> object:
            message = f"This model has no attribute {name!r}."
            if name in _NEED_ROWS:
                message += " It needs the training rows: fit with glm, or use creditglm show."
            raise AttributeError(message)

    def __repr__(self) -> str:
        return f"<{self.record.link} model {self.record.formula!r}, deviance {self.deviance:,.2f}>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _by_term(self, values: list[float | None]) -> pd.Series:
        terms = pd.Index([entry.term for entry in self.record.coefficients], name="term")
        return pd.Series(np.array(values, dtype=float), index=terms)

    def _cutoff(self, given: float | None) -> float:
        cutoff = self.record.cutoff if given is None else given
        if cutoff is None or not 0 <= cutoff <= 1:
            raise StudyError("Give a cutoff from 0 to 1; only a model from the pipeline has its own.")
        return cutoff

    def _warn_of_other_scales(self, prediction: Prediction, accepted: Iterable[str] = ()) -> None:
        if not self.record.extrapolates:  # a fit from `glm` is often tried on a grid of values, which is like no book
            warn_of_other_scales(prediction.rows, accepted)

    def _prediction_with_warning(self, applicants: Applicants) -> Prediction:
        prediction = self.prediction(applicants, self.record.extrapolates)
        self._warn_of_other_scales(prediction)
        if prediction.faults:
            unscored = counted(np.count_nonzero(np.isnan(prediction.eta)), "row")
            message = f"No probability for {unscored}: {prediction.faults[0].cause}. score() gives each reason."
            warnings.warn(message, UnscoredRowsWarning, stacklevel=3)
        return prediction


def _as_a_row(applicant: dict[str, object]) -> pd.DataFrame:
    """Finding each column's type would take longer than scoring it."""
    return pd.DataFrame(
        np.fromiter(applicant.values(), object)[None], columns=pd.Index(applicant, object), dtype=object
    )
