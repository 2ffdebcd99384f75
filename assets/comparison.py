"""Stage 7: choose the winner, and log the run."""

import dagster as dg

from creditglm.assets.common import Metadata, author_of, stage, table_metadata
from creditglm.assets.resources import StoreResource
from creditglm.registry.assessment import assess
from creditglm.store.client import store_errors
from creditglm.study.schema import Study
from creditglm.tracking.runs import close_abandoned
from creditglm.tracking.training import LoggedRun, log_training
from creditglm.training.evaluation import Evaluation


def comparison_asset(study: Study) -> dg.AssetsDefinition:
    @dg.asset(**stage(study, "comparison", "evaluation"), kinds={"mlflow"})
    def comparison(
        context: dg.AssetExecutionContext, evaluation: Evaluation, creditglm_store: StoreResource
    ) -> dg.Output[LoggedRun]:
        """The winner out of fold, its gates, and the MLflow runs."""
        registry = creditglm_store.registry_of(study)
        with store_errors():
            assessment = assess(evaluation, study, registry.champion())
            close_abandoned(registry.store, lambda run_id: _has_ended(context, run_id))
            logged = log_training(registry.store, assessment, author_of(context))
        winner = assessment.comparison.winner
        metadata: Metadata = {
            "winner": winner.variant.name,
            "cutoff": winner.metrics["cutoff"],
            "test_auc": winner.metrics["test_auc"],
            "leaderboard": table_metadata(assessment.comparison.leaderboard),
            "mlflow_run_id": logged.run_id,
        }
        return dg.Output(logged, metadata=metadata)

    return comparison


def _has_ended(context: dg.AssetExecutionContext, run_id: str) -> bool:
    run = context.instance.get_run_by_id(run_id)
    return run_id != author_of(context).dagster_run_id and run is not None and run.is_finished
