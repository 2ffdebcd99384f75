"""Register the winner."""

from collections.abc import Iterator

import dagster as dg

from creditglm.assets.common import Metadata, key, lines_metadata, refusing, stage
from creditglm.assets.resources import StoreResource
from creditglm.registry.descriptions import report_page
from creditglm.registry.registry import Registry
from creditglm.store.client import TRAINING_LAYOUT
from creditglm.study.schema import Study
from creditglm.tracking.run_result import register_winner
from creditglm.tracking.training import LoggedRun


def registered_model_asset(study: Study) -> dg.AssetsDefinition:
    check = dg.AssetCheckSpec("gates", asset=key(study, "registered_model"), description="The winner passes its gates.")

    @dg.asset(**stage(study, "registered_model", "comparison"), kinds={"mlflow"}, check_specs=[check])
    def registered_model(comparison: LoggedRun, creditglm_store: StoreResource) -> Iterator[object]:
        """The winner, as the challenger in MLflow's registry."""
        with refusing():
            result = register_winner(registry := creditglm_store.registry_of(study), comparison)
            metadata: Metadata = {
                "model": study.name,
                **standing_metadata(registry, result.registered_version),
                "is_new": result.is_new_version,
                "mlflow_run": dg.MetadataValue.url(registry.store.run_address(result.mlflow_run_id)),
                "file_signature": comparison.assessment.evaluation.split.data.file_signature,
                **{f"gate {gate.name}": str(gate) for gate in result.gates},
            }
        yield dg.Output(result, metadata=metadata)
        failed = lines_metadata(gate.line for gate in result.gates if not gate.passed)
        yield dg.AssetCheckResult(
            passed=not result.failed_gates, severity=dg.AssetCheckSeverity.WARN, metadata={"failed": failed}
        )

    return registered_model


def standing_metadata(registry: Registry, number: int | None = None) -> Metadata:
    """Of a version, by default the newest."""
    history, root = registry.history(), registry.store.web_address
    number = number or max(history.versions)
    return {
        "version": number,
        "status": history.standing(number),
        "champion": f"version {history.champion}" if history.champion else "none",
        "mlflow_version": dg.MetadataValue.url(f"{root}/#/models/{history.name}/versions/{number}{TRAINING_LAYOUT}"),
        "report": dg.MetadataValue.url(f"{root}/{report_page(registry.record.files_page(), number)}"),
    }
