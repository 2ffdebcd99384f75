"""Monotone XGBoost of depth two: a black box with the constraints that a validator would ask of one."""

import time

import numpy as np
import pandas as pd
import xgboost

_MOST_ROUNDS, _ROUNDS_WITHOUT_GAIN = 5000, 50


def monotone_boosting_pds(train: pd.DataFrame, test: pd.DataFrame) -> tuple[np.ndarray, float]:
    """Return the test rows' PDs, and the CPU seconds that they took.

    Each number is held to the sign of its rank correlation with the outcome. Five-fold cross-validation on the
    training rows chooses the number of rounds.
    """
    started = time.process_time()
    columns = train.drop(columns="bad")
    signs = np.sign(columns.select_dtypes("number").corrwith(train["bad"], method="spearman")).fillna(0)
    categories = {
        name: pd.CategoricalDtype(columns[name].dropna().unique()) for name in columns.columns.difference(signs.index)
    }
    settings = {
        "objective": "binary:logistic",
        "max_depth": 2,
        "learning_rate": 0.05,
        "monotone_constraints": tuple(int(signs.get(name, 0)) for name in columns),
        "nthread": 1,
    }
    seen, unseen = (
        xgboost.DMatrix(side[columns.columns].astype(categories), side["bad"], enable_categorical=True)
        for side in (train, test)
    )
    losses = xgboost.cv(
        settings, seen, _MOST_ROUNDS, nfold=5, stratified=True, early_stopping_rounds=_ROUNDS_WITHOUT_GAIN
    )
    pds = xgboost.train(settings, seen, len(losses)).predict(unseen)
    return pds.astype(float), time.process_time() - started
