"""Keep a running Dagster in step with the study files. By itself it would hold their old graph and schedules."""

import logging
from contextlib import suppress
from pathlib import Path

import requests

from creditglm.errors import CreditGLMError
from creditglm.pipelines.definitions import build_definitions

log = logging.getLogger(__name__)
_RELOAD = "mutation($name: String!) { reloadRepositoryLocation(repositoryLocationName: $name) { __typename } }"
_PATIENCE_SECONDS = 120


class Reloader:
    def __init__(self, locations: dict[str, Path], port: int) -> None:
        self._locations, self._url = locations, f"http://127.0.0.1:{port}/graphql"
        self._seen = {name: _content(path) for name, path in locations.items()}

    def __call__(self) -> None:
        for name, path in self._locations.items():
            if (content := _content(path)) != self._seen[name]:
                self._seen[name] = content
                self._reload(name, path)

    def _reload(self, name: str, path: Path) -> None:
        """A broken study is not loaded, so that its schedule still fires, fails and is reported."""
        try:
            build_definitions([path])
            with requests.Session() as session:
                session.trust_env = False  # no proxy stands between us and our own server
                answer = session.post(
                    self._url, json={"query": _RELOAD, "variables": {"name": name}}, timeout=_PATIENCE_SECONDS
                )
                answer.raise_for_status()
        except CreditGLMError as error:
            log.warning("%s\nIts runs will fail until the study is corrected.", error)
        except requests.RequestException:
            log.warning("%s has changed, and Dagster did not reload it. Reload it under Deployment.", path.name)
        else:
            log.info("Reloaded %s", path.name)


def _content(path: Path) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes()
    return None
