"""Stage 1: load the table."""

import dagster as dg

from creditglm.assets.common import Metadata, stage
from creditglm.data.loading import RawData, file_signature
from creditglm.study.schema import Study
from creditglm.training.stages import Stages


def raw_data_asset(study: Study) -> dg.AssetsDefinition:
    @dg.asset(**stage(study, "raw_data"), kinds={"pandas"}, required_resource_keys={"liveness"})
    def raw_data() -> dg.Output[RawData]:
        """The loan table, with a type for each column."""
        signature, raw = file_signature(study), Stages(study).raw
        columns = [dg.TableColumn(name, column.kind) for name, column in raw.main.types.items()]
        metadata: Metadata = {
            "source": ", ".join(table.origin.name for table in raw.tables),
            "dagster/row_count": sum(map(len, raw.tables)),
            "dagster/column_schema": dg.TableSchema(columns),
            "fingerprint": raw.fingerprint,
            "file_signature": signature,
        }
        return dg.Output(raw, metadata=metadata)

    return raw_data
