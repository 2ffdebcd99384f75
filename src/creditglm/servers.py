"""Run servers until Ctrl-C, and leave none of their processes behind."""

import http.client
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from creditglm.errors import ServerError

log = logging.getLogger(__name__)
_PATIENCE_SECONDS = 20


@dataclass(frozen=True)
class Server:
    name: str
    command: list[str]  # a module of this Python, and its arguments but for --host and --port
    port: int
    health_path: str
    log_file: Path
    page: str = ""
    host: str = "127.0.0.1"
    environment: Mapping[str, str] = field(default_factory=dict)


def run_servers(servers: list[Server], look_around: Callable[[], None] = lambda: None) -> None:
    """`look_around` is called a few times a second, once all of them answer."""
    for server in servers:
        listening_socket(server.name, server.host, server.port).close()
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(signal_number, signal.default_int_handler)
    log.info("Starting %s", " and ".join(server.name for server in servers))
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        processes = [stack.enter_context(_running(server)) for server in servers]
        waiting = list(servers)
        while True:
            for server, process in zip(servers, processes, strict=True):
                if process.poll() is not None:
                    last_lines = server.log_file.read_text(errors="replace").strip().splitlines()[-5:]
                    raise ServerError("\n".join([f"{server.name} stopped. Its log ends:", *last_lines]))
            if waiting and _answers(waiting[0]):
                server = waiting.pop(0)
                print(f"{server.name}: http://{server.host}:{server.port}{server.page}", flush=True)
                if not waiting:
                    log.info("Press Ctrl-C to stop.")
            if not waiting:
                look_around()
            time.sleep(0.3)


@contextmanager
def _running(server: Server) -> Iterator[subprocess.Popen[bytes]]:
    # These servers start helpers by name, and the environment may not be activated.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    if server.log_file.exists():  # a restart after a fault must not wipe out its traces
        server.log_file.replace(server.log_file.with_suffix(".previous.log"))
    with server.log_file.open("wb") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", *server.command, "--host", server.host, "--port", str(server.port)],
            cwd=server.log_file.parent,
            env={**os.environ, "PATH": path, **server.environment},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # a second Ctrl-C must not cut this short
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(_PATIENCE_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def listening_socket(name: str, host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise ServerError(f"{name} cannot listen on port {port}: {cause}. Choose another port.") from None


def _answers(server: Server) -> bool:
    connection = http.client.HTTPConnection(server.host, server.port, timeout=2)
    with suppress(OSError, http.client.HTTPException), closing(connection):
        connection.request("GET", server.health_path)
        return connection.getresponse().status == 200
    return False
