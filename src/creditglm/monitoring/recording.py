"""Monitor the champion, and keep the results in MLflow: a run for each version, and a step for each batch."""

import hashlib
import time
from dataclasses import replace

from mlflow.entities import Metric, Run

from creditglm.data.tables.writing import write_frame
from creditglm.monitoring.batches import Batch, MonitoringResult, observe
from creditglm.notices import notify
from creditglm.registry.champion import Champion
from creditglm.registry.registry import Registry
from creditglm.store.client import KIND_TAG, LONGEST_TAG, Store, store_errors
from creditglm.tracking.metric_names import metric_key

_LOGGED_TAG, _SENT_TAG = "creditglm.latest_batch", "creditglm.latest_batch_sent"


def monitor(registry: Registry, batch: Batch) -> MonitoringResult:
    with store_errors():
        store, model = registry.store, registry.load()
        champion = Champion(model.version, model, registry.footprint(model.version))
    observation = observe(champion, store.study, batch)
    with store_errors(), store.workspace.lock("monitoring"):
        run = _run_of(store, observation.version)
        identity, tags = _identity(observation), run.data.tags
        if tags.get(_LOGGED_TAG) == identity:
            stale = "These are the rows of the last batch, and are not recorded again. Has the feed stopped?"
            observation = replace(observation, notes=[*observation.notes, stale])
        else:
            _log(store, run, observation)
            store.client.set_tag(run.info.run_id, _LOGGED_TAG, identity, synchronous=True)
        is_news = observation.alerts and not tags.get(_LOGGED_TAG) == tags.get(_SENT_TAG) == identity
        if is_news and notify(store.study, "monitoring_alert", "; ".join(map(str, observation.alerts))):
            store.client.set_tag(run.info.run_id, _SENT_TAG, identity, synchronous=True)
    return observation


def _identity(observation: MonitoringResult) -> str:
    """The same rows are news again once their loans have matured, or a threshold has changed."""
    return f"{observation.fingerprint}-{hashlib.sha256(repr(observation.readings).encode()).hexdigest()[:8]}"


def _run_of(store: Store, version: int) -> Run:
    experiment, name = store.experiment(f"{store.study.name}.monitoring"), f"version {version}"
    runs = store.client.search_runs([experiment], f"attributes.run_name = '{name}'", max_results=1)
    note = "A step of a metric is a batch. Its file among the artifacts has its name, thresholds and alerts."
    tags = {KIND_TAG: "monitoring", "mlflow.note.content": note}
    return runs[0] if runs else store.client.create_run(experiment, run_name=name, tags=tags)


def _log(store: Store, run: Run, observation: MonitoringResult) -> None:
    client, run_id, step = store.client, run.info.run_id, int(run.data.metrics.get("batch", 0)) + 1
    values = {"batch": step, "rows": observation.rows, "alerts": len(observation.alerts)}
    readings = {metric_key(one.measure, one.subject.strip("()")): one.value for one in observation.readings}
    now = int(time.time() * 1000)
    client.log_batch(
        run_id, [Metric(key, value, now, step) for key, value in (values | readings).items()], synchronous=True
    )
    with store.artifacts(run_id) as folder:
        write_frame(observation.table().assign(batch=observation.batch), folder / f"batch-{step:04d}.csv")
        if observation.grades is not None:
            write_frame(observation.grades, folder / f"batch-{step:04d}-grades.csv")
    client.set_tag(
        run_id, "latest_alerts", "; ".join(map(str, observation.alerts))[:LONGEST_TAG] or "none", synchronous=True
    )
    client.set_terminated(run_id)
