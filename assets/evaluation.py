"""Evaluate across cutoffs."""

import logging

import dagster as dg
import pandas as pd

from creditglm.assets.common import identifier, key, refusing, stage, table_metadata
from creditglm.errors import counted
from creditglm.models.variants import variants_of
from creditglm.study.schema import Study
from creditglm.training.evaluation import Evaluation
from creditglm.training.fits import FailedFit, Fit
from creditglm.training.preparation import Prepared
from creditglm.training.stages import Stages

log = logging.getLogger(__name__)
_SHOWN = ["cutoff", "test_auc", "test_accuracy", "test_baseline_accuracy", "test_sensitivity", "test_specificity"]


def evaluation_asset(study: Study) -> dg.AssetsDefinition:
    fits = {f"fit_{identifier(one.name)}": dg.AssetIn(key(study, "fit", one.name)) for one in variants_of(study)}
    place = stage(study, "evaluation", "encoding")
    place["ins"] |= fits

    @dg.asset(**place)
    def evaluation(encoding: Prepared, **results: Fit | FailedFit) -> dg.Output[Evaluation]:
        """Every variant across cutoffs, on the same rows."""
        with refusing():
            result = Stages(study, prepared=encoding, fits=[results[name] for name in fits]).evaluation
        for cause, count in result.unscored_test_rows.items():
            log.warning("Not scored, and left out for all variants: %s in which %s.", counted(count, "test row"), cause)
        table = pd.DataFrame({one.variant.name: one.metrics for one in result.results}).T.reindex(columns=_SHOWN)
        return dg.Output(result, metadata={**result.counts, "metrics": table_metadata(table)})

    return evaluation
