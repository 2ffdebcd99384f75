"""Tell a webhook that something needs a person. Its URL is a secret, so no message repeats it."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Literal

import requests

from creditglm.errors import DataError, FitError, StoreError, StudyError
from creditglm.study.schema import Study

log = logging.getLogger(__name__)
_TIMEOUT_SECONDS = 10
_CAUSES = {
    DataError.__name__: "failed on its data",
    StudyError.__name__: "failed on its study file",
    FitError.__name__: "failed to fit a model that could win",
    StoreError.__name__: "failed on MLflow or its workspace",
    KeyboardInterrupt.__name__: "was stopped",
}


def notify(study: Study, event: Literal["run_failed", "challenger_waiting", "monitoring_alert"], text: str) -> bool:
    """False if the study wants a notice that did not arrive. A webhook that is down does not fail the run."""
    if study.webhook_env is None:
        return True
    if not (url := os.environ.get(study.webhook_env)):
        log.warning("No notice was sent, because the environment variable %s is not set.", study.webhook_env)
        return False
    try:
        payload = {"event": event, "study": study.name, "text": f"{study.name}: {text}"}
        status = requests.post(url, json=payload, timeout=_TIMEOUT_SECONDS, allow_redirects=False).status_code
        if 200 <= status < 300:
            return True
        cause = f"it answered {status}" + (", and a redirect is never followed" if 300 <= status < 400 else "")
    except requests.RequestException as error:
        cause = type(error).__name__
    log.warning("The webhook in %s did not take the notice (%s).", study.webhook_env, cause)
    return False


def notify_of_failure(study: Study, what: str, kinds_of_error: Iterable[str]) -> None:
    """Only the kind of error is told. Its message can quote the data, and stays with those who may read that."""
    cause = next(filter(None, map(_CAUSES.get, kinds_of_error)), "failed")
    notify(study, "run_failed", f"{what} {cause}. Its log has the details.")


@contextmanager
def notifying_of_failure(study: Study, what: str) -> Iterator[None]:
    """For work outside Dagster's daemon, whose sensor does not see it."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        notify_of_failure(study, what, [type(error).__name__])
        raise
