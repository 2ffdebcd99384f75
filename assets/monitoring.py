"""After the training graph: hold new rows against the champion, a month at a time."""

from collections.abc import Iterator

import dagster as dg

from creditglm.assets.common import Metadata, identifier, key, lines_metadata, refusing, table_metadata
from creditglm.assets.resources import StoreResource
from creditglm.monitoring.batches import Batch, MonitoringResult, NoRowsError
from creditglm.monitoring.findings import FEW_ROWS
from creditglm.monitoring.recording import PeriodLog, monitor
from creditglm.store.client import store_errors
from creditglm.study.data import Source
from creditglm.study.schema import Study


def monitoring_asset(study: Study, source: Source) -> dg.AssetsDefinition:
    months = dg.MonthlyPartitionsDefinition(
        study.monitoring.first_month, timezone=study.timezone, fmt="%Y-%m", end_offset=1
    )
    spec = dg.AssetSpec(
        key(study, "monitoring"),
        description="Drift in the inputs and the score, and performance where outcomes have arrived.",
        deps=[key(study, "registered_model")],
        group_name=identifier(study.name),
        kinds={"mlflow"},
        partitions_def=months,
        skippable=True,
    )
    check = dg.AssetCheckSpec("no_alerts", asset=spec.key, description="Fails on an alert, and warns of too few rows.")

    # Only an asset that can be a subset may leave its check out, as one that skips must.
    @dg.multi_asset(
        name=spec.key.to_python_identifier(),
        specs=[spec],
        check_specs=[check],
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.single_run(),
    )
    def monitoring(context: dg.AssetExecutionContext, creditglm_store: StoreResource) -> Iterator[object]:
        """A run without a partition, as the schedule's is, takes every month that the data has."""
        is_partitioned = context.has_partition_key or context.has_partition_key_range
        batch = Batch(source, study.file.parent, only=tuple(context.partition_keys) if is_partitioned else None)
        with refusing(), store_errors():
            registry = creditglm_store.registry_of(study)
            if registry.history().champion is None:
                return _skip(context, "there is no champion to monitor yet. Approve and promote a version")
            try:
                result = monitor(registry, batch)
            except NoRowsError as none:
                return _skip(context, str(none))
            address = PeriodLog(registry.store, result.version).address
        for period in result.periods:  # an output would mark every month of a backfill, whether it has rows or not
            context.log_event(
                dg.AssetMaterialization(spec.key, metadata=_metadata(result, period, address), partition=period)
            )
        yield _check_result(result)
        return None

    return monitoring


def _skip(context: dg.AssetExecutionContext, reason: str) -> None:
    context.log.warning("Skipped: %s.", reason)
    context.log_event(dg.AssetObservation(context.asset_key, metadata={"notes": f"Skipped: {reason}."}))


def _metadata(result: MonitoringResult, period: str, address: str) -> Metadata:
    found = result.periods[period]
    return {
        "version": result.version,
        "rows": found.rows,
        "alerts": len(found.alerts),
        "alerts_in_the_batch": len(result.alerts),
        "batch": result.fingerprint,
        "notes": lines_metadata(found.notes),
        "readings": table_metadata(found.table()),
        "mlflow": dg.MetadataValue.url(address),
    }


def _check_result(result: MonitoringResult) -> dg.AssetCheckResult:
    is_thin = result.whole.rows < FEW_ROWS
    return dg.AssetCheckResult(
        passed=not (result.alerts or is_thin),
        severity=dg.AssetCheckSeverity.ERROR if result.alerts else dg.AssetCheckSeverity.WARN,
        metadata={
            "periods": ", ".join(result.periods),
            "alerts": lines_metadata(result.alerts),
            "notes": lines_metadata(result.notes),
        },
    )
