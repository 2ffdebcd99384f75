"""MLflow's scoring server, on a copy of a model whose hash has been checked."""

import tempfile
from pathlib import Path

from creditglm.models.model import Model
from creditglm.servers import Server, run_servers
from creditglm.tracking.pyfunc import save_pyfunc


def serve(model: Model, host: str, port: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "model"
        save_pyfunc(model, folder)
        command = ["mlflow", "models", "serve", "--model-uri", str(folder), "--env-manager", "local"]
        run_servers([Server("Scoring", command, port, "/ping", Path(scratch) / "server.log", "/invocations", host)])
