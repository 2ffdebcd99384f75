"""Where the cluster and its storage are. Two environment variables say so, and without them there is none."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from creditglm.errors import ServerError

if TYPE_CHECKING:
    from distributed import Client

PATIENCE_SECONDS = 30


def scheduler_address() -> str | None:
    return os.environ.get("CREDITGLM_DASK_SCHEDULER") or None


def storage_url() -> str:
    if not (url := os.environ.get("CREDITGLM_STORAGE")):
        raise ServerError(
            "A cluster needs storage for its workers. Set CREDITGLM_STORAGE to a URL such as s3://bucket/folder."
        )
    return url.rstrip("/")


@contextmanager
def dask_client() -> Iterator[Client]:
    try:
        from distributed import Client

        client = Client(scheduler_address(), timeout=PATIENCE_SECONDS)
    except ImportError:
        raise ServerError(
            'CREDITGLM_DASK_SCHEDULER is set, but Dask is missing. Install creditglm with its "cluster" extra.'
        ) from None
    except OSError, ValueError:
        raise ServerError(
            "No Dask scheduler answers at CREDITGLM_DASK_SCHEDULER. Start it, or unset the variable."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, PATIENCE_SECONDS)
        except TimeoutError:
            raise ServerError("The Dask cluster has no workers. Start some with dask worker.") from None
        yield client
