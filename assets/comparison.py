"""Choose the winner, and log the run."""

import dagster as dg

from creditglm.assets.common import Metadata, author_in, key, refusing, stage, table_metadata
from creditglm.assets.resources import StoreResource
from creditglm.registry.assessment import assess
from creditglm.registry.registry import Registry
from creditglm.report.charts import drawing
from creditglm.store import artifacts
from creditglm.store.client import store_errors
from creditglm.study.schema import Study
from creditglm.tracking.runs import Author, close_abandoned
from creditglm.tracking.training import LoggedRun, finish_unregistered, log_training
from creditglm.training.evaluation import Evaluation


def comparison_asset(study: Study) -> dg.AssetsDefinition:
    @dg.asset(**stage(study, "comparison", "evaluation"), kinds={"mlflow"})
    def comparison(
        context: dg.AssetExecutionContext, evaluation: Evaluation, creditglm_store: StoreResource
    ) -> dg.Output[LoggedRun]:
        """The winner out of fold, its gates, and the MLflow runs."""
        registry = creditglm_store.registry_of(study)
        with refusing():
            logged = compare_and_log(registry, evaluation, author_in(context.run), context.instance)
            if not _will_register(context.run, key(study, "registered_model")):
                finish_unregistered(registry.store, logged)
        winner, store = logged.assessment.comparison.winner, registry.store
        metadata: Metadata = {
            "winner": winner.variant.name,
            "why_it_won": logged.assessment.comparison.why_it_won,
            "cutoff": winner.metrics["cutoff"],
            "test_auc": winner.metrics["test_auc"],
            "leaderboard": table_metadata(logged.assessment.comparison.leaderboard),
            "mlflow_run_id": logged.run_id,
            "mlflow_run": dg.MetadataValue.url(store.run_address(logged.run_id)),
            "report": dg.MetadataValue.url(store.run_address(logged.run_id, f"/artifacts/{artifacts.REPORT}")),
        }
        return dg.Output(logged, metadata=metadata)

    return comparison


def compare_and_log(
    registry: Registry, evaluation: Evaluation, author: Author, instance: dg.DagsterInstance
) -> LoggedRun:
    def has_ended(run_id: str) -> bool:
        run = instance.get_run_by_id(run_id)
        return run_id != author.dagster_run_id and run is not None and run.is_finished

    with store_errors(), drawing() as plotter:  # it imports matplotlib while the winner is assessed
        assessment = assess(evaluation, registry.study, registry.champion())
        close_abandoned(registry.store, has_ended)
        return log_training(registry.store, assessment, author, plotter)


def _will_register(run: dg.DagsterRun, registered_model: dg.AssetKey) -> bool:
    assets, steps = run.asset_selection, run.step_keys_to_execute
    return (not assets or registered_model in assets) and (
        not steps or registered_model.to_python_identifier() in steps
    )
