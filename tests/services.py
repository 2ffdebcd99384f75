"""Real servers on loopback, which tests start and stop."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil
import pytest

CREDITGLM = [sys.executable, "-m", "creditglm"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, seconds=120, pause=0.2):
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end, "it did not happen in time"
        time.sleep(pause)
    return found


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command, port=None, **options):
    """A process, which is gone afterwards with all that it started."""
    hears_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits deafness
    process = psutil.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, preexec_fn=hears_ctrl_c, **options)
    try:
        if port:
            wait_for(lambda: listens(port) or process.poll() is not None)
            assert process.poll() is None, f"{command[0]} stopped"
        yield process
    finally:
        stop(process)


def stop(process):
    if process.poll() is None:
        family = [process, *process.children(recursive=True)]
        process.send_signal(signal.SIGINT)
        for survivor in psutil.wait_procs(family, timeout=15)[1]:
            with suppress(psutil.NoSuchProcess):
                survivor.kill()


@contextmanager
def postgres_server(password="a-secret-password"):
    """Yields a URL without a database name."""
    places = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *filter(None, [shutil.which("initdb")])]
    if not places:
        pytest.skip("PostgreSQL is not installed")
    programs, port = Path(places[0]).resolve().parent, free_port()
    with tempfile.TemporaryDirectory() as name:
        options = {"cwd": name, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        Path(name, "password").write_text(password)
        if os.geteuid() == 0:  # it refuses to run as root
            shutil.chown(name, "nobody")
            options["user"] = "nobody"
        settings = ["--username=risk", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-sync"]
        subprocess.run([programs / "initdb", *settings, "data"], check=True, **options)
        server = [programs / "postgres", "-D", "data", "-p", port, "-h", "127.0.0.1", "-k", "", "-F"]
        with running(server, port, **options):
            ready = [programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]
            wait_for(lambda: subprocess.run(ready).returncode == 0)
            yield f"postgresql+psycopg://risk:{password}@127.0.0.1:{port}"


@contextmanager
def mariadb_server():
    """Yields the URL of a database with the usual collation, which ignores case and accents."""
    program = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip(
        "MariaDB is not installed"
    )
    with tempfile.TemporaryDirectory() as name:
        options, port = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}, free_port()
        settings = [
            "--no-defaults",
            f"--datadir={name}/data",
            f"--tmpdir={name}",
            *["--user=root"][: os.geteuid() == 0],
        ]
        subprocess.run(
            ["mariadb-install-db", *settings, "--auth-root-authentication-method=normal"], check=True, **options
        )
        Path(name, "first.sql").write_text("CREATE DATABASE risk CHARACTER SET utf8mb4;")
        settings += [
            f"--port={port}",
            "--bind-address=127.0.0.1",
            f"--socket={name}/s",
            f"--init-file={name}/first.sql",
        ]
        with running([program, *settings], port, **options) as server:
            yield f"mysql+pymysql://root@127.0.0.1:{port}/risk"
            server.terminate()  # it ignores Ctrl-C
            server.wait()


@contextmanager
def browser_page():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(viewport={"width": 1500, "height": 950})
        page.set_default_timeout(90_000)
        page.route(lambda url: not url.startswith(("http://127.0.0.1", "file:")), lambda route: route.abort())
        yield page
