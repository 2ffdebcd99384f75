"""What Dagster hands to the assets and jobs that use MLflow."""

import dagster as dg

from creditglm.registry.registry import Registry
from creditglm.store.client import Store
from creditglm.study.schema import Study


class StoreResource(dg.ConfigurableResource):
    """Each study's MLflow store and registry: in its workspace, unless MLFLOW_TRACKING_URI names another."""

    def of(self, study: Study) -> Store:
        return Store(study)

    def registry_of(self, study: Study) -> Registry:
        return Registry(self.of(study))


STORE = {"creditglm_store": StoreResource()}  # a key that users' own resources are unlikely to have
