"""Tell a webhook that something needs a person. Its URL is a secret, so no message repeats it."""

import logging
import os
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import requests

from creditglm.errors import CreditGLMError
from creditglm.study.schema import Study

log = logging.getLogger(__name__)
_TIMEOUT_SECONDS = 10
_LONGEST_CAUSE = 400


def notify(study: Study, event: Literal["run_failed", "challenger_waiting", "monitoring_alert"], text: str) -> None:
    """A webhook that is down does not fail the run."""
    if study.webhook_env is None:
        return
    if not (url := os.environ.get(study.webhook_env)):
        log.warning("No notice was sent, because the environment variable %s is not set.", study.webhook_env)
        return
    try:
        payload = {"event": event, "study": study.name, "text": f"{study.name}: {text}"}
        requests.post(url, json=payload, timeout=_TIMEOUT_SECONDS, allow_redirects=False).raise_for_status()
    except requests.RequestException as error:
        log.warning("The webhook in %s did not take the notice (%s).", study.webhook_env, type(error).__name__)


def notify_of_failure(study: Study, what: str, error: BaseException) -> None:
    """Only our own messages are passed on: another's might quote a borrower's value."""
    if isinstance(error, CreditGLMError):
        cause = textwrap.shorten(str(error), _LONGEST_CAUSE, placeholder=" ...")
    else:
        cause = "It was stopped." if isinstance(error, KeyboardInterrupt) else "Its log says why."
    notify(study, "run_failed", f"{what} failed. {cause}")


@contextmanager
def notifying_of_failure(study: Study, what: str) -> Iterator[None]:
    """For work outside Dagster's daemon, whose sensor does not see it."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        notify_of_failure(study, what, error)
        raise
