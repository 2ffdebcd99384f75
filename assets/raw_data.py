"""Stage 1: load the table."""

import logging

import dagster as dg

from creditglm.assets.common import Metadata, stage
from creditglm.data.loading import RawData, file_signature, load_data
from creditglm.errors import counted
from creditglm.study.schema import Study

log = logging.getLogger(__name__)


def raw_data_asset(study: Study) -> dg.AssetsDefinition:
    @dg.asset(**stage(study, "raw_data"), kinds={"pandas"}, required_resource_keys={"liveness"})
    def raw_data() -> dg.Output[RawData]:
        """The loan table, with a type for each column."""
        log.info("Reading the data")
        signature, raw = file_signature(study), load_data(study)
        rows = sum(map(len, raw.tables))
        log.info("Read %s of %s", counted(rows, "row"), counted(len(raw.main.types), "column"))
        columns = [dg.TableColumn(name, column.kind) for name, column in raw.main.types.items()]
        metadata: Metadata = {
            "source": ", ".join(table.origin.name for table in raw.tables),
            "dagster/row_count": rows,
            "dagster/column_schema": dg.TableSchema(columns),
            "fingerprint": raw.fingerprint,
            "file_signature": signature,
        }
        return dg.Output(raw, metadata=metadata)

    return raw_data
