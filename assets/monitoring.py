"""Beside the training graph: hold new rows against the champion."""

from collections.abc import Iterator

import dagster as dg

from creditglm.assets.common import key, stage, table_metadata
from creditglm.assets.resources import StoreResource
from creditglm.monitoring.batches import Batch
from creditglm.monitoring.recording import monitor
from creditglm.study.data import Source
from creditglm.study.schema import Study


def monitoring_asset(study: Study, source: Source) -> dg.AssetsDefinition:
    check = dg.AssetCheckSpec("no_alerts", asset=key(study, "monitoring"), description="Nothing has drifted.")

    @dg.asset(**stage(study, "monitoring"), kinds={"mlflow"}, check_specs=[check])
    def monitoring(creditglm_store: StoreResource) -> Iterator[object]:
        """Drift in the inputs and the score, and performance where outcomes have arrived."""
        found = monitor(creditglm_store.registry_of(study), Batch(source, study.file.parent))
        about = {"version": found.version, "rows": found.rows, "alerts": len(found.alerts), "batch": found.fingerprint}
        about["notes"] = "\n".join(found.notes) or "none"
        yield dg.Output(None, metadata={**about, "readings": table_metadata(found.table())})  # type: ignore[dict-item]
        yield dg.AssetCheckResult(passed=not found.alerts, metadata={"alerts": "\n".join(map(str, found.alerts))})

    return monitoring
