"""The Explainable Boosting Machine at its defaults. A fit takes minutes, so its answers are kept on disk."""

import time

import joblib
import numpy as np
import pandas as pd


@joblib.Memory(".bench_cache", verbose=0).cache
def ebm_pds(train: pd.DataFrame, test: pd.DataFrame) -> tuple[np.ndarray, float]:
    """The test rows' PDs, and the CPU seconds that they took."""
    from interpret.glassbox import ExplainableBoostingClassifier

    labels = dict.fromkeys(train.select_dtypes(exclude="number"), object)
    columns, unseen = (side.drop(columns="bad").astype(labels) for side in (train, test))
    started = time.process_time()
    pds = ExplainableBoostingClassifier(n_jobs=1).fit(columns, train["bad"]).predict_proba(unseen)[:, 1]
    return pds, time.process_time() - started
