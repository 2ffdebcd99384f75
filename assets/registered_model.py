"""Stage 8: register the winner."""

import dagster as dg

from creditglm.assets.common import Metadata, stage
from creditglm.assets.resources import StoreResource
from creditglm.study.schema import Study
from creditglm.tracking.run_result import RunResult, register_winner
from creditglm.tracking.training import LoggedRun


def registered_model_asset(study: Study) -> dg.AssetsDefinition:
    @dg.asset(**stage(study, "registered_model", "comparison"), kinds={"mlflow"})
    def registered_model(comparison: LoggedRun, creditglm_store: StoreResource) -> dg.Output[RunResult]:
        """The winner, as the challenger in MLflow's registry."""
        result = register_winner(creditglm_store.registry_of(study), comparison)
        metadata: Metadata = {
            "model": study.name,
            "version": result.registered_version,
            "is_new": result.is_new_version,
            "status": result.standing,
            **{f"gate {gate.name}": str(gate) for gate in result.gates},
        }
        return dg.Output(result, metadata=metadata)

    return registered_model
