"""Beside the training graph: hold new rows against the champion."""

from collections.abc import Iterator

import dagster as dg

from creditglm.assets.common import identifier, key, refusing, table_metadata
from creditglm.assets.resources import StoreResource
from creditglm.monitoring.batches import Batch
from creditglm.monitoring.recording import monitor
from creditglm.store.client import store_errors
from creditglm.study.data import Source
from creditglm.study.schema import Study

_NO_CHAMPION = "Skipped, since there is no champion to monitor yet. Approve and promote a version."


def monitoring_asset(study: Study, source: Source) -> dg.AssetsDefinition:
    check = dg.AssetCheckSpec("no_alerts", asset=key(study, "monitoring"), description="Nothing has drifted.")

    spec = dg.AssetSpec(key(study, "monitoring"), group_name=identifier(study.name), kinds={"mlflow"}, skippable=True)

    # Only an asset that can be a subset may leave its check out, as one that skips must.
    @dg.multi_asset(name=spec.key.to_python_identifier(), specs=[spec], check_specs=[check], can_subset=True)
    def monitoring(context: dg.AssetExecutionContext, creditglm_store: StoreResource) -> Iterator[object]:
        """Drift in the inputs and the score, and performance where outcomes have arrived."""
        with refusing(), store_errors():
            if (registry := creditglm_store.registry_of(study)).history().champion is None:
                context.log.warning(_NO_CHAMPION)
                context.log_event(dg.AssetObservation(context.asset_key, metadata={"notes": _NO_CHAMPION}))
                return
            found = monitor(registry, Batch(source, study.file.parent))
        about = {"version": found.version, "rows": found.rows, "alerts": len(found.alerts), "batch": found.fingerprint}
        about["notes"] = "\n".join(found.notes) or "none"
        yield dg.Output(None, metadata={**about, "readings": table_metadata(found.table())})  # type: ignore[dict-item]
        yield dg.AssetCheckResult(passed=not found.alerts, metadata={"alerts": "\n".join(map(str, found.alerts))})

    return monitoring
