"""What Dagster hands to the assets and jobs: the MLflow store, and workers for the rows."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property

import dagster as dg

from creditglm.assets.common import RESUMES_TAG
from creditglm.cluster.connection import dask_client, scheduler_address
from creditglm.cluster.storage import RunFolder
from creditglm.interrupts import keeping_interrupts
from creditglm.parts import Workers
from creditglm.registry.registry import Registry
from creditglm.store.client import Store
from creditglm.study.schema import Study
from creditglm.workers import Threads
from creditglm.workspace import Workspace


class StoreResource(dg.ConfigurableResource):
    """Each study's MLflow store and registry: in its workspace, unless MLFLOW_TRACKING_URI names another."""

    def of(self, study: Study) -> Store:
        return Store(study)

    def registry_of(self, study: Study) -> Registry:
        return Registry(self.of(study))


class RunWorkers:
    """One run's workers: Dask's if CREDITGLM_DASK_SCHEDULER names a cluster, and otherwise threads."""

    def __init__(self, run: dg.DagsterRun | None, cleanup: ExitStack) -> None:
        self._run, self._cleanup = run, cleanup

    def of(self, study: Study) -> Workers:
        if self.folder is None:
            self._cleanup.callback((threads := Threads(Workspace.beside(study.file))).close)
            return threads
        client = self._cleanup.enter_context(dask_client())
        from creditglm.cluster.workers import HANDED_OVER, DaskWorkers  # Dask is an extra

        self._cleanup.callback(self.folder.clear, HANDED_OVER)
        return DaskWorkers(client, self.folder)

    @cached_property
    def folder(self) -> RunFolder | None:
        """In the cluster's storage. A run that repeats another shares that one's."""
        if not (scheduler_address() and self._run):
            return None
        return RunFolder(self._run.tags.get(RESUMES_TAG) or self._run.root_run_id or self._run.run_id)


@dg.resource(description=RunWorkers.__doc__)
def run_workers(context: dg.InitResourceContext) -> Iterator[RunWorkers]:
    with keeping_interrupts(), ExitStack() as cleanup:  # every run has this resource, whoever launched it
        yield RunWorkers(context.run, cleanup)


# Under keys that users' own resources are unlikely to have.
RESOURCES = {"creditglm_store": StoreResource(), "creditglm_workers": run_workers}
