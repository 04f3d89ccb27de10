"""The official A2A client against the investigators."""

import json
import socket
from contextlib import asynccontextmanager
from uuid import uuid4

import httpx
import jwt
import pytest
from a2a.client import A2ACardResolver, A2AClientError, ClientConfig, create_client
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    ListTasksRequest,
    Message,
    Part,
    Role,
    SendMessageConfiguration,
    SendMessageRequest,
    SubscribeToTaskRequest,
    TaskNotCancelableError,
    TaskNotFoundError,
    TaskState,
    UnsupportedOperationError,
)
from a2a.utils.signing import InvalidSignaturesError, create_signature_verifier
from delegation import delegate
from envelopes import key_id
from jwt.utils import base64url_decode

pytestmark = pytest.mark.anyio

SCOPES = {
    "coverage": ["case:read", "policy:read"],
    "document": ["case:read", "document:read", "document:resolve"],
    "risk": ["risk:read"],
}
FINDINGS = {
    "coverage": "ACCIDENT_CERTIFICATE,IDENTITY_DOCUMENT,LOSS_STATEMENT",
    "document": "complete",
    "risk": "manual_review_required",
}


@pytest.fixture
def keys(demo, demo_dir):
    return demo_dir / "keys"


@pytest.fixture(params=["HTTP+JSON", "JSONRPC"])
def connect(request):
    @asynccontextmanager
    async def connected(url, delegation, *, streaming=False):
        bearer = {"Authorization": f"Bearer {delegation.token}"}
        async with httpx.AsyncClient(headers=bearer, timeout=30) as http:
            config = ClientConfig(
                httpx_client=http,
                supported_protocol_bindings=[request.param],
                streaming=streaming,
            )
            yield await create_client(url, config)

    return connected


def message(text, *, wait=True):
    return SendMessageRequest(
        message=Message(
            message_id=str(uuid4()), role=Role.ROLE_USER, parts=[Part(text=text)]
        ),
        configuration=SendMessageConfiguration(return_immediately=not wait),
    )


async def send(client, text, *, wait=True):
    [reply] = [reply async for reply in client.send_message(message(text, wait=wait))]
    return reply.task


def verifier(keys, owner):
    """Accepts a card only if a key that is pinned for `owner` signed it."""
    ring = json.loads((keys / "public" / "keyring.json").read_text())
    pinned = {key_id(base64url_decode(x)): x for x in ring[owner]}

    def key(kid, _url):
        if kid not in pinned:
            raise jwt.InvalidKeyError(kid)
        return jwt.PyJWK({"kty": "OKP", "crv": "Ed25519", "x": pinned[kid]})

    return create_signature_verifier(key, ["EdDSA"])


@pytest.mark.parametrize("agent", SCOPES)
async def test_a_card_verifies_only_unchanged_and_as_its_own(demo, keys, agent):
    async with httpx.AsyncClient() as http:
        card = await A2ACardResolver(http, demo["agents"][agent]).get_agent_card()
    assert [skill.id for skill in card.skills] == [f"caseops_{agent}"]
    verifier(keys, agent)(card)

    with pytest.raises(InvalidSignaturesError):
        verifier(keys, "supervisor")(card)
    card.supported_interfaces[0].url += "/elsewhere"
    with pytest.raises(InvalidSignaturesError):
        verifier(keys, agent)(card)


@pytest.mark.parametrize("agent", SCOPES)
async def test_a_task_is_done_once_and_can_be_read_back(demo, keys, connect, agent):
    delegation = delegate(keys, agent, SCOPES[agent])
    async with connect(demo["agents"][agent], delegation) as client:
        task = await send(client, delegation.text)
        assert task.status.state == TaskState.TASK_STATE_COMPLETED
        report = json.loads(task.artifacts[0].parts[0].text)
        assert report["claims"][0]["value"] == FINDINGS[agent]

        assert await send(client, delegation.text) == task
        assert await client.get_task(GetTaskRequest(id=task.id)) == task
        listed = await client.list_tasks(ListTasksRequest())
        assert [one.id for one in listed.tasks] == [task.id]
        with pytest.raises(TaskNotCancelableError):
            await client.cancel_task(CancelTaskRequest(id=task.id))


async def test_a_task_can_be_streamed(demo, keys, connect):
    delegation = delegate(keys, "risk", SCOPES["risk"])
    async with connect(demo["agents"]["risk"], delegation, streaming=True) as client:
        events = client.send_message(message(delegation.text))
        begun, reported, ended = [event async for event in events]
        assert begun.task.status.state == TaskState.TASK_STATE_WORKING
        report = json.loads(reported.artifact_update.artifact.parts[0].text)
        assert report["claims"][0]["value"] == FINDINGS["risk"]
        assert ended.status_update.status.state == TaskState.TASK_STATE_COMPLETED
        with pytest.raises(UnsupportedOperationError):
            await anext(client.subscribe(SubscribeToTaskRequest(id=begun.task.id)))


async def test_a_running_task_can_be_followed_and_cancelled(
    keys, connect, serve_beside_demo
):
    # A tool server that never answers keeps the task running.
    with socket.create_server(("127.0.0.1", 0)) as silent:
        tools = f"tools=http://127.0.0.1:{silent.getsockname()[1]}"
        urls = serve_beside_demo("--role=agent", "--agent=risk", "--peer-url", tools)
        delegation = delegate(keys, "risk", SCOPES["risk"])
        url = urls["agents"]["risk"]
        async with (
            connect(url, delegation) as client,
            connect(url, delegation, streaming=True) as follower,
        ):
            task = await send(client, delegation.text, wait=False)
            assert task.status.state == TaskState.TASK_STATE_WORKING
            events = follower.subscribe(SubscribeToTaskRequest(id=task.id))
            assert (await anext(events)).task == task
            ended = await client.cancel_task(CancelTaskRequest(id=task.id))
            assert ended.status.state == TaskState.TASK_STATE_CANCELED
            assert await client.get_task(GetTaskRequest(id=task.id)) == ended
            assert [one.status_update.status async for one in events] == [ended.status]


async def test_the_envelope_of_another_task_finds_nothing(demo, keys, connect):
    url, run = demo["agents"]["risk"], str(uuid4())
    own, sibling = (delegate(keys, "risk", SCOPES["risk"], run=run) for _ in range(2))
    async with connect(url, own) as client:
        task = await send(client, own.text)
    async with connect(url, sibling) as client:
        listed = await client.list_tasks(ListTasksRequest(context_id=task.context_id))
        assert not listed.tasks
        with pytest.raises(TaskNotFoundError):
            await client.get_task(GetTaskRequest(id=task.id))
        with pytest.raises(TaskNotFoundError):
            await client.cancel_task(CancelTaskRequest(id=task.id))
        with pytest.raises(A2AClientError, match="403"):
            await send(client, own.text)


@pytest.mark.parametrize(
    ("addressee", "changes"),
    [("coverage", {}), ("risk", {"calls": 11}), ("risk", {"deadline": 0})],
    ids=["misaddressed", "wider", "expired"],
)
async def test_a_bad_envelope_is_refused(demo, keys, connect, addressee, changes):
    delegation = delegate(keys, addressee, SCOPES["risk"], **changes)
    async with connect(demo["agents"]["risk"], delegation) as client:
        with pytest.raises(A2AClientError, match="401"):
            await send(client, delegation.text)
