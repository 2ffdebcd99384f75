"""Load the table."""

from collections.abc import Iterator

import dagster as dg

from creditglm.assets.common import Metadata, key, refusing, stage
from creditglm.assets.resources import RunWorkers
from creditglm.study.schema import Study
from creditglm.training.stages import Stages

STUDY_CHECK = "study_file"


def raw_data_asset(study: Study) -> dg.AssetsDefinition:
    check = dg.AssetCheckSpec(STUDY_CHECK, asset=key(study, "raw_data"), description="The study file can be loaded.")

    @dg.asset(**stage(study, "raw_data"), kinds={"pandas"}, check_specs=[check])
    def raw_data(creditglm_workers: dg.ResourceParam[RunWorkers], liveness: dg.ResourceParam[None]) -> Iterator[object]:
        """The loan table, with a type for each column."""
        with refusing():
            raw = Stages(study, creditglm_workers.of).raw
        columns = [dg.TableColumn(name, column.kind) for name, column in raw.main.first.types.items()]
        metadata: Metadata = {
            "source": ", ".join(table.first.origin.name for table in raw.tables),
            "dagster/row_count": sum(map(len, raw.tables)),
            "dagster/column_schema": dg.TableSchema(columns),
            "fingerprint": raw.fingerprint,
        }
        yield dg.Output(raw, metadata=metadata)
        yield dg.AssetCheckResult(passed=True)

    return raw_data
