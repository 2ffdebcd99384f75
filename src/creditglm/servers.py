"""Run servers until Ctrl-C, and leave none of their processes behind."""

import http.client
import logging
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from creditglm.errors import ServerError

log = logging.getLogger(__name__)
_PATIENCE_SECONDS = 20
_STOPPING_SIGNALS = {"SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"}  # no system has them all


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
    for number in (one for one in signal.Signals if one.name in _STOPPING_SIGNALS):
        signal.signal(number, signal.default_int_handler)
    log.info("Starting %s", " and ".join(server.name for server in servers))
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        started: set[psutil.Process] = set()
        stack.callback(lambda: _stop(started))
        processes = [_start(server) for server in servers]
        waiting = list(servers)
        while True:
            started = _family(started)  # once a server has ended, nothing leads to its helpers
            for server, process in zip(servers, processes, strict=True):
                if process.poll() is not None:
                    last_lines = server.log_file.read_text("utf-8", errors="replace").strip().splitlines()[-5:]
                    raise ServerError("\n".join([f"{server.name} stopped. Its log ends:", *last_lines]))
            if waiting and _answers(waiting[0]):
                server = waiting.pop(0)
                print(f"{server.name}: http://{server.host}:{server.port}{server.page}", flush=True)
                if not waiting:
                    log.info("Press Ctrl-C to stop.")
            if not waiting:
                look_around()
            time.sleep(0.3)


def _start(server: Server) -> subprocess.Popen[bytes]:
    # These servers start helpers by name, and the environment may not be activated.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    if server.log_file.exists():  # a restart after a fault must not wipe out its traces
        server.log_file.replace(server.log_file.with_suffix(".previous.log"))
    with server.log_file.open("wb") as output:
        return subprocess.Popen(
            [sys.executable, "-m", *server.command, "--host", server.host, "--port", str(server.port)],
            cwd=server.log_file.parent,
            env={**os.environ, "PATH": path, **server.environment},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )


def _family(processes: set[psutil.Process]) -> set[psutil.Process]:
    """Those that still run, and all that this process has started, however indirectly."""
    return {process for process in processes if process.is_running()} | {*psutil.Process().children(recursive=True)}


def _stop(processes: set[psutil.Process]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # a second Ctrl-C must not cut this short
    for end in (psutil.Process.terminate, psutil.Process.kill):
        processes = _family(processes)
        for process in processes:
            with suppress(psutil.Error):
                end(process)
        psutil.wait_procs(processes, _PATIENCE_SECONDS)


def free_port(usual: int) -> int:
    """The usual one, unless it is taken, as 5000 is on macOS; and otherwise any."""
    with suppress(OSError), socket.create_server(("127.0.0.1", usual)):
        return usual
    with socket.create_server(("127.0.0.1", 0)) as any_free:
        return any_free.getsockname()[1]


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
