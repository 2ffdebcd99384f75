"""Monitor the champion, and keep the results in MLflow: a run for each version, and a step for each batch."""

import time
from pathlib import Path

from mlflow.entities import Metric

from creditglm.registry.versions import champion_of, load_model
from creditglm.registry.webhook import notify
from creditglm.study.data import Source
from creditglm.tables.writing import write_frame
from creditglm.tracking.metric_names import metric_key
from creditglm.tracking.store import KIND_TAG, Store, store_errors
from creditglm.training.monitoring import Observation, observe


def monitor(store: Store, source: Source, folder: Path) -> Observation:
    """`folder` is where a relative path starts."""
    with store_errors():
        champion = champion_of(store, load_model(store).version)
    observation = observe(champion, store.study, source, folder)
    with store_errors(), store.workspace.lock("monitoring"):
        _log(store, observation)
    if observation.alerts:
        notify(store.study, "monitoring_alert", "; ".join(map(str, observation.alerts)))
    return observation


def _log(store: Store, observation: Observation) -> None:
    client, name = store.client, f"version {observation.version}"
    experiment = store.experiment(f"{store.study.name}.monitoring")
    runs = client.search_runs([experiment], f"attributes.run_name = '{name}'", max_results=1)
    run = runs[0] if runs else client.create_run(experiment, run_name=name, tags={KIND_TAG: "monitoring"})
    run_id, step = run.info.run_id, int(run.data.metrics.get("batch", 0)) + 1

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
    client.set_tag(run_id, "latest_alerts", "; ".join(map(str, observation.alerts))[:5000] or "none", synchronous=True)
    client.set_terminated(run_id)
