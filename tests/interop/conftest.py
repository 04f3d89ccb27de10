"""Runs CaseOps for the official Python clients to talk to.

pip install -r tests/interop/requirements.txt
CASEOPS_BIN=target/debug/caseops pytest tests/interop
"""

import json
import os
import select
import socket
import subprocess
import time
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

PATIENCE = 60
EXAMPLES = Path(__file__).parents[2] / "examples"


@dataclass(frozen=True)
class Caseops:
    """The program, bound to one data folder."""

    data_dir: Path
    program: str = "caseops"

    def run(self, *arguments):
        """Runs a command to its end, and gives what it printed."""
        done = self.attempt(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--format", "json"))

    def configure(self, text):
        self.data_dir.mkdir(exist_ok=True)
        (self.data_dir / "caseops.toml").write_text(text)

    def import_examples(self):
        self.run("import", "rulebook", EXAMPLES / "home.toml")
        self.run("import", "cases", EXAMPLES / "claims.csv", "--rulebook", "home")

    def attempt(self, *arguments, under=()):
        return subprocess.run(
            [*under, *self._command(arguments)],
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
        program = Path(os.environ["CASEOPS_BIN"]).with_name(self.program)
        return [program, "--data-dir", self.data_dir, *arguments]


def environment():
    """Without the developer's own settings, which could name a real deployment."""
    settings = ("CASEOPS_", "OTEL_")
    return {k: v for k, v in os.environ.items() if not k.startswith(settings)}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def running(command, port, log):
    """Runs a peer from when it listens on `port`."""
    with (
        log.open("w") as out,
        subprocess.Popen(command, stdout=out, stderr=out, cwd=log.parent) as peer,
    ):
        try:
            until = time.monotonic() + PATIENCE
            while peer.poll() is None and time.monotonic() < until:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            else:
                pytest.fail(f"{command[0]} did not start:\n{log.read_text()}")
            yield peer
        finally:
            peer.kill()


@asynccontextmanager
async def mcp_client(url, token):
    bearer = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=bearer, timeout=PATIENCE) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        yield client


def denial(result):
    assert result.is_error
    return result.structured_content["reason_codes"]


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
    with ExitStack() as started:
        yield lambda *options: started.enter_context(
            Caseops(demo_dir).serve(tmp_path / "serve.log", "--demo", *options)
        )
