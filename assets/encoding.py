"""Learn the encoding."""

import logging

import dagster as dg

from creditglm.assets.common import refusing, stage, table_metadata
from creditglm.data.splitting import Split
from creditglm.errors import listing
from creditglm.study.schema import Study
from creditglm.training.preparation import Prepared
from creditglm.training.stages import Stages

log = logging.getLogger(__name__)


def encoding_asset(study: Study) -> dg.AssetsDefinition:
    @dg.asset(**stage(study, "encoding", "split"))
    def encoding(split: Split) -> dg.Output[Prepared]:
        """Levels, references and fills, from training rows only."""
        with refusing():
            prepared = Stages(study, split=split).prepared
        columns = prepared.column_table()
        if blanks := [f"{name} {count:,}" for name, count in columns["blanks"].items() if count]:
            log.info("Blanks and special codes in the training rows: %s", listing(blanks, 10))
        for note in prepared.thin_formulas():
            log.warning("%s", note)
        return dg.Output(
            prepared, metadata={"blank_cells": int(columns["blanks"].sum()), "columns": table_metadata(columns)}
        )

    return encoding
