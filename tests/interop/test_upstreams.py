"""Third parties' stdio servers, confined by bubblewrap and called through the guard."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from conftest import denial, mcp_client

pytestmark = pytest.mark.anyio

PROBE = Path(__file__).with_name("probe_server.py")
PYTHON = [sys.prefix, sys.base_prefix]


def entry(publisher, *arguments, read=(), more=""):
    command = json.dumps([sys.executable, *map(str, arguments)])
    folders = json.dumps([*PYTHON, *map(str, read)])
    return f"[upstreams.{publisher}]\ncommand = {command}\nread = {folders}\n{more}\n"


def review(caseops, tool, *changes):
    """Edits one tool's manifest as its reviewer would, to let it be called as a read."""
    file = caseops.data_dir / "manifests" / f"{tool.partition('.')[0]}.toml"
    before, heading, rest = file.read_text().partition(f'["{tool}"]')
    usual = [("R3", "R0"), ("restricted", "internal"), ("public", "confidential")]
    for old, new in [*((f'"{a}"', f'"{b}"') for a, b in usual), *changes]:
        assert old in rest
        rest = rest.replace(old, new, 1)
    file.write_text(before + heading + rest)


@asynccontextmanager
async def served(caseops, *tools):
    caseops.import_examples()
    with caseops.serve(caseops.data_dir.with_name("serve.log")) as urls:
        names = [f"--tool={tool}" for tool in tools]
        token = caseops.json("token", "issue", "--case=H-1", *names)["token"]
        async with mcp_client(f"{urls['tools']}/mcp", token) as client:
            yield client


@pytest.fixture
def repository(tmp_path):
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.test"]
    folder = tmp_path / "repository"
    subprocess.run([*git, "init", "--quiet", folder], check=True)
    commit = ["commit", "--quiet", "--allow-empty", "--message", "Add the tariff"]
    subprocess.run([*git, *commit], cwd=folder, check=True)
    return folder


async def test_two_published_servers_are_pinned_reviewed_and_called(
    caseops, repository
):
    # mcp-server-git needs git 2.52 or later, which .ci/install provides.
    git = Path(shutil.which("git")).resolve()
    home = [git.parents[1]] if git.parents[1] != Path("/usr") else []
    caseops.configure(
        entry("time", "-m", "mcp_server_time", "--local-timezone=UTC")
        + entry(
            "git",
            "-m",
            "mcp_server_git",
            read=[repository, *home],
            more=f"env.PATH = '{git.parent}'",
        )
    )
    pinned = {row["tool"]: row["change"] for row in caseops.json("tools", "pin")}
    assert pinned["time.convert_time"] == pinned["git.git_commit"] == "added"
    review(caseops, "time.get_current_time", ("timezone = []", "timezone = ['UTC']"))
    review(caseops, "git.git_log", ("repo_path = []", f"repo_path = ['{repository}']"))
    assert caseops.json("tools", "diff") == []

    tools = ["time.get_current_time", "git.git_log", "git.git_commit"]
    async with served(caseops, *tools) as client:
        now = await client.call_tool("time.get_current_time", {"timezone": "UTC"})
        assert now.structured_content["structured"]["timezone"] == "UTC"
        here = {"repo_path": str(repository)}
        log = await client.call_tool("git.git_log", here)
        assert "Add the tariff" in log.structured_content["text"]

        elsewhere = await client.call_tool("git.git_log", {"repo_path": "/tmp"})
        assert denial(elsewhere) == ["TOOL_RESOURCE_MISMATCH"]
        unreviewed = await client.call_tool("git.git_commit", here | {"message": "No"})
        assert "TOOL_DESTINATION_DENIED" in denial(unreviewed)


@pytest.mark.parametrize("trusted", [False, True], ids=["confined", "trusted"])
async def test_what_a_server_can_see(caseops, tmp_path, monkeypatch, trusted):
    monkeypatch.setenv("PROBE_WORD", "probe-word-5512")
    more = "credential.env = 'PROBE_WORD'\ncredential_variable = 'OWN_WORD'\n"
    more += f"env.LC_ALL = 'C.UTF-8'\ntrusted = {json.dumps(trusted)}"
    caseops.configure(entry("probe", PROBE, read=[PROBE], more=more))
    caseops.run("tools", "pin")
    review(caseops, "probe.look")
    ours = ["caseops.db", "caseops.toml", "keys/api/authority.key"]
    files = [str(PROBE), *(str(caseops.data_dir / name) for name in ours)]
    async with served(caseops, "probe.look") as client:
        result = await client.call_tool("probe.look", {"files": files})
    seen = result.structured_content["structured"]
    assert set(seen["variables"]) - {"PWD"} == {"HOME", "LC_ALL", "OWN_WORD", "PATH"}
    if trusted:
        assert seen["readable"] == [os.path.basename(file) for file in files]
    else:
        assert seen["readable"] == [PROBE.name]
        assert seen["interfaces"] == ["lo"]


def test_without_bubblewrap_only_a_trusted_server_starts(caseops):
    bwrap = shutil.which("bwrap")
    without = [bwrap, "--dev-bind", "/", "/", "--ro-bind", os.devnull, bwrap]
    caseops.configure(entry("probe", PROBE, read=[PROBE]))
    refused = caseops.attempt("tools", "pin", under=without)
    assert refused.returncode == 1
    assert "only with `trusted = true`" in refused.stderr

    caseops.configure(entry("probe", PROBE, more="trusted = true"))
    assert "probe.look" in caseops.attempt("tools", "pin", under=without).stdout
