"""Runs CaseOps for the official Python clients to talk to.

pip install -r tests/interop/requirements.txt
CASEOPS_BIN=target/debug/caseops pytest tests/interop
"""

import json
import os
import select
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

PATIENCE = 60


@dataclass(frozen=True)
class Caseops:
    """The program, bound to one data folder."""

    data_dir: Path

    def run(self, *arguments):
        """Runs a command to its end, and gives what it printed."""
        done = self.attempt(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def attempt(self, *arguments):
        return subprocess.run(
            self._command(arguments),
            env=environment(),
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
        )

    @contextmanager
    def serve(self, log, *options):
        """Serves on free ports, and gives the addresses."""
        command = self._command(["serve", "--port", "0", "--format", "json", *options])
        with (
            log.open("w") as stderr,
            subprocess.Popen(
                command, env=environment(), stdout=subprocess.PIPE, stderr=stderr
            ) as server,
        ):
            try:
                ready, _, _ = select.select([server.stdout], [], [], PATIENCE)
                line = server.stdout.readline() if ready else b""
                assert line, f"the server did not start:\n{log.read_text()}"
                yield json.loads(line)
            finally:
                server.terminate()
                try:
                    server.wait(PATIENCE)
                except subprocess.TimeoutExpired:
                    server.kill()
                    raise

    def _command(self, arguments):
        return [os.environ["CASEOPS_BIN"], "--data-dir", self.data_dir, *arguments]


def environment():
    """Without the developer's own settings, which could name a real deployment."""
    settings = ("CASEOPS_", "OTEL_")
    return {k: v for k, v in os.environ.items() if not k.startswith(settings)}


def pytest_configure():
    if "CASEOPS_BIN" not in os.environ:
        raise pytest.UsageError("set CASEOPS_BIN to the caseops program")


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture
def caseops(tmp_path):
    return Caseops(tmp_path / "data")


@pytest.fixture(scope="session")
def demo_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("demo") / "data"


@pytest.fixture(scope="session")
def demo(demo_dir):
    """The addresses of `caseops serve --demo`."""
    with Caseops(demo_dir).serve(demo_dir.with_name("serve.log"), "--demo") as urls:
        yield urls


@pytest.fixture
def serve_beside_demo(demo, demo_dir, tmp_path):
    """Starts a further process that has the demo's keys."""
    with ExitStack() as running:
        yield lambda *options: running.enter_context(
            Caseops(demo_dir).serve(tmp_path / "serve.log", "--demo", *options)
        )
