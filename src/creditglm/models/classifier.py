"""The model as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from creditglm.arrays import Floats
from creditglm.errors import DataError, listing
from creditglm.formula.terms import sides
from creditglm.formula.tree import backticked
from creditglm.models.api import glm
from creditglm.models.model import Model
from creditglm.study.options import Missing, WeightsAre


class GLMClassifier(ClassifierMixin, BaseEstimator):
    """A binomial GLM as a scikit-learn estimator. The examples of its methods go on from this one.

    Parameters
    ----------
    formula : str, optional
        It may leave out its left side, since `y` is the target. Without one, all columns are used; those of an
        array are x0, x1 and so on.
    link, categorical, missing, median_for, pool_below, pairs, select, keep, weights_are
        As for `glm`.
    cutoff : float, default 0.5
        `predict` gives the event strictly above it.

    Attributes
    ----------
    classes_ : ndarray
        As throughout scikit-learn, the modelled event is ``classes_[1]``.
    model_ : Model

    Examples
    --------
    >>> import creditglm
    >>> from creditglm.example import german_credit
    >>> loans = german_credit()
    >>> classifier = creditglm.GLMClassifier("~ duration + housing").fit(loans, loans["credit_risk"] == "bad")
    >>> classifier.classes_.tolist()
    [False, True]
    """

    def __init__(
        self,
        formula: str | None = None,
        link: str = "logit",
        *,
        categorical: Sequence[str] = (),
        missing: Missing = "impute",
        median_for: Sequence[str] = (),
        pool_below: int = 0,
        cutoff: float = 0.5,
        pairs: int = 0,
        select: int | None = None,
        keep: Sequence[str] = (),
        weights_are: WeightsAre | None = None,
    ) -> None:
        self.formula = formula
        self.link = link
        self.categorical = categorical
        self.missing = missing
        self.median_for = median_for
        self.pool_below = pool_below
        self.cutoff = cutoff
        self.pairs = pairs
        self.select = select
        self.keep = keep
        self.weights_are = weights_are

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : DataFrame or array-like of shape (rows, columns)
        y : array-like
            With two classes.
        sample_weight : array-like, optional
            `weights_are` says what they mean.

        Returns
        -------
        self

        Examples
        --------
        >>> creditglm.GLMClassifier().fit(loans[["age"]], loans["credit_risk"]).model_.columns
        ['age']
        """
        frame = self._frame(X, reset=True)
        y = column_or_1d(y, warn=True)
        check_consistent_length(frame, y)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) != 2:
            found = "1 class" if len(self.classes_) == 1 else listing(self.classes_)
            raise DataError(f"Only binary classification is supported. The target has {found}.")
        weights = None if sample_weight is None else np.asarray(sample_weight)
        if weights is not None and not weights.any():
            raise DataError("Every sample weight is zero. Give some rows of each class a positive weight.")

        formula = self._whole_formula(frame)
        loans = frame.assign(**{sides(formula)[0].column: y == self.classes_[1]})
        settings = {name: value for name, value in self.get_params().items() if name not in ("formula", "cutoff")}
        fitted = glm(formula, loans, weights=weights, **settings)
        self.model_ = Model(fitted.record)  # without the training rows, which a pickle would carry
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class.

        Parameters
        ----------
        X : DataFrame or array-like of shape (rows, columns)

        Returns
        -------
        ndarray of shape (rows, 2)
            NaN, with a warning, for a row that cannot be scored.

        Examples
        --------
        >>> classifier.predict_proba(loans[:1]).round(3).tolist()
        [[0.835, 0.165]]
        """
        check_is_fitted(self)
        return self.model_.predict_proba(self._frame(X, reset=False))

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row. It refuses if any row cannot be scored.

        Parameters
        ----------
        X : DataFrame or array-like of shape (rows, columns)

        Returns
        -------
        ndarray of shape (rows,)

        Examples
        --------
        >>> classifier.predict(loans[:3]).tolist()
        [False, False, False]
        """
        check_is_fitted(self)
        prediction = self.model_.prediction(self._frame(X, reset=False), extrapolating=True)
        if prediction.faults:
            raise DataError(
                f"No class can be given where {prediction.faults[0].cause}. model_.score(X) shows each row."
            )
        return self.classes_[(prediction.probability > self.cutoff).astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = self.missing != "error"
        return tags

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=reset, skip_check_array=True)
            table = X
        else:
            table = pd.DataFrame(validate_data(self, X, reset=reset, ensure_all_finite="allow-nan"))
        names = getattr(self, "feature_names_in_", [f"x{place}" for place in range(table.shape[1])])
        return table.set_axis(names, axis="columns")

    def _whole_formula(self, frame: pd.DataFrame) -> str:
        right = self.formula or " + ".join(map(backticked, frame.columns))
        target = "y"
        while target in frame.columns:
            target += "_"
        left, tilde, rest = right.partition("~")
        if not self.formula or not tilde:
            return f"{target} ~ {right}"
        return right if left.strip() else f"{target} ~ {rest}"
