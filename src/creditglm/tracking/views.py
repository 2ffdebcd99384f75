"""The table of runs that a link opens in MLflow's UI."""

import json
from contextlib import suppress

from mlflow.exceptions import MlflowException

from creditglm.store.client import TRAINING_LAYOUT, Store
from creditglm.tracking.training import HEADLINES

_VIEW = "creditglm"


def runs_page(store: Store) -> str:
    """From the UI's root. Its columns are a tag of the experiment, as those of the UI's own Share button are."""
    metrics = dict.fromkeys([f"oof_{store.study.choose_by}", *HEADLINES])
    columns = ["attributes.`Models`", *(f"metrics.`{key}`" for key in metrics), "tags.`standing`"]
    page = f"/#/experiments/{store.experiment_id}/runs{TRAINING_LAYOUT}"
    with suppress(MlflowException):  # whoever may only read gets the plain page
        view = json.dumps({"selectedColumns": columns})
        store.client.set_experiment_tag(store.experiment_id, f"mlflow.sharedViewState.{_VIEW}", view)
        return f"{page}&viewStateShareKey={_VIEW}"
    return page
