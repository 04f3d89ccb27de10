"""The official MCP client against the tool server."""

from contextlib import asynccontextmanager
from uuid import uuid4

import httpx2
import pytest
from conftest import denial
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

pytestmark = pytest.mark.anyio

SNAPSHOT = "caseops_get_case_snapshot"
POLICY = "caseops_get_policy_requirements"
RISK = "caseops_list_risk_signals"
BUDGET = "TOOL_BUDGET_EXHAUSTED"
CASE = {"case_id": "C-102"}


@pytest.fixture(params=[("auto", "2026-07-28"), ("legacy", "2025-11-25")], ids=str)
def connect(request, demo):
    """Connects in one protocol revision, with a new token for two tools on C-102."""
    mode, revision = request.param

    @asynccontextmanager
    async def connected(**limits):
        reply = httpx2.post(
            f"{demo['api']}/v1/tokens",
            headers={
                "X-API-Key": "caseops-local-dev-key",
                "Idempotency-Key": str(uuid4()),
            },
            json={**CASE, "tools": [SNAPSHOT, POLICY], **limits},
        )
        assert reply.status_code == 201, reply.text
        issued = reply.json()
        bearer = {"Authorization": f"Bearer {issued['token']}"}
        async with httpx2.AsyncClient(headers=bearer) as http:
            transport = streamable_http_client(issued["mcp_url"], http_client=http)
            async with Client(transport, mode=mode) as client:
                assert client.protocol_version == revision
                yield client

    return connected


async def test_the_list_holds_only_the_tools_of_the_token(connect):
    async with connect() as client:
        tools = (await client.list_tools()).tools
    assert {tool.name for tool in tools} == {SNAPSHOT, POLICY}
    assert all(tool.output_schema for tool in tools)
    assert all(tool.annotations.read_only_hint for tool in tools)


async def test_results_fit_the_listed_schemas(connect):
    # The client itself validates each result against the tool's output schema.
    async with connect() as client:
        case = await client.call_tool(SNAPSHOT, CASE)
        policy = await client.call_tool(POLICY, CASE)
    assert case.structured_content["evidence_ref"] == "case://C-102@7"
    assert policy.structured_content["policy_version"] == "2026.1"


@pytest.mark.parametrize(
    ("tool", "arguments", "reason"),
    [
        (SNAPSHOT, {"case_id": "C-999"}, "TOOL_RESOURCE_MISMATCH"),
        (RISK, CASE, "TOOL_SCOPE_INTERSECTION_MISSING"),
        ("read_secret", {}, "TOOL_MANIFEST_MISSING"),
    ],
)
async def test_a_denial_is_a_result_with_reasons(connect, tool, arguments, reason):
    async with connect() as client:
        assert reason in denial(await client.call_tool(tool, arguments))
        assert not (await client.call_tool(SNAPSHOT, CASE)).is_error


async def test_a_token_ends_with_its_budget(connect):
    async with connect(max_calls=1) as client:
        assert not (await client.call_tool(SNAPSHOT, CASE)).is_error
        assert denial(await client.call_tool(SNAPSHOT, CASE)) == [BUDGET]


def test_a_client_without_a_token_is_told_where_to_get_one(demo):
    refused = httpx2.post(f"{demo['tools']}/mcp", json={})
    assert refused.status_code == 401
    metadata = httpx2.get(refused.headers["WWW-Authenticate"].split('"')[1]).json()
    assert metadata["resource"] == f"{demo['tools']}/mcp"
    assert metadata["authorization_servers"] == [demo["api"]]
