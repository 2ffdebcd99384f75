"""Split the loans into training rows, test rows and folds."""

import logging

import dagster as dg

from creditglm.assets.common import Metadata, refusing, stage
from creditglm.data.splitting import Split
from creditglm.data.validated import Validation
from creditglm.study.schema import Study
from creditglm.training.stages import Stages

log = logging.getLogger(__name__)


def split_asset(study: Study) -> dg.AssetsDefinition:
    @dg.asset(**stage(study, "split", "outcomes"), kinds={"scikitlearn"})
    def split(outcomes: Validation) -> dg.Output[Split]:
        """Training and test rows, and the folds."""
        with refusing():
            result = Stages(study, outcomes=outcomes).split
        log.info(
            f"Split into {len(result.training):,} training and {len(result.testing):,} test rows (%s)",
            result.description,
        )
        if result.sampling_note:
            log.info("%s", result.sampling_note)
        metadata: Metadata = {
            "rule": result.description,
            "train_rows": len(result.training),
            "test_rows": len(result.testing),
            "train_event_rate": result.training.event_rate,
            "test_event_rate": result.testing.event_rate,
            "folds": len(result.folds),
        }
        return dg.Output(result, metadata=metadata)

    return split
