"""MLflow's scoring server in this process, on models whose hashes have been checked."""

import logging
import threading
from contextlib import suppress

import uvicorn
from mlflow.models import Model as MlflowModel
from mlflow.pyfunc import PyFuncModel, scoring_server

from creditglm.errors import CreditGLMError
from creditglm.registry.registry import Registry
from creditglm.servers import listening_socket
from creditglm.store.client import store_errors
from creditglm.tracking.pyfunc import Scorer

log = logging.getLogger(__name__)
_SECONDS_BETWEEN_LOOKS = 2


def serve(registry: Registry, version: int | None, host: str, port: int) -> None:
    """Until Ctrl-C. Without a version, it follows promotions and rollbacks."""
    model = registry.load(version)
    scorer, stopped = Scorer(model, is_served=True), threading.Event()
    logging.getLogger(scoring_server.__name__).disabled = True  # its errors quote the request
    app = scoring_server.init(PyFuncModel(MlflowModel(), scorer))
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False))
    with listening_socket("Scoring", host, port) as socket, suppress(KeyboardInterrupt):
        if version is None:
            threading.Thread(target=_follow, args=(registry, scorer, model.version, stopped), daemon=True).start()
        log.info("Serving version %d of %s. Press Ctrl-C to stop.", model.version, registry.study.name)
        print(f"Scoring: http://{host}:{port}/invocations", flush=True)
        server.run([socket])
    stopped.set()


def _follow(registry: Registry, scorer: Scorer, serving: int, stopped: threading.Event) -> None:
    """A store that is away, or a champion that cannot be opened, leaves the last one serving."""
    warning = None
    while not stopped.wait(_SECONDS_BETWEEN_LOOKS):
        try:
            with store_errors():
                if (champion := registry.history().champion) not in (None, serving):
                    scorer.model = model = registry.load(champion)
                    serving = model.version
                    log.info("Serving version %d of %s", serving, registry.study.name)
            warning = None
        except CreditGLMError as error:
            if warning != (warning := str(error)):
                log.warning("Version %d goes on serving. %s", serving, warning)
