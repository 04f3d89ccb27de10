"""An investigator that sends a claim with under half of its documents to a person.

See docs/extending.md.
"""

import argparse
import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx2
import jwt
import uvicorn
from a2a.helpers.proto_helpers import new_task, new_text_artifact
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes
from a2a.server.routes.rest_dispatcher import RestDispatcher
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import (
    AgentCapabilities,
    AgentCard,
    AgentInterface,
    AgentSkill,
    TaskState,
    UnsupportedOperationError,
)
from a2a.utils.signing import create_agent_card_signer
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from envelopes import Envelope, Refusal, digest, key_id, read_key, read_ring, verify
from jwt.algorithms import OKPAlgorithm
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

NAME = "paperwork"
DESCRIPTION = "Checks that a claim came with at least half of its documents."

Json = dict[str, Any]
CallTool = Callable[[str, Json], Awaitable[Json]]


async def investigate(case_id: str, call: CallTool) -> Json:
    """The claim. All the rest of this file would serve any investigator."""
    case = await call("caseops_get_case_snapshot", {"case_id": case_id})
    others = await call("caseops_list_unclassified_documents", {"case_id": case_id})
    required = len(case["required_document_codes"])
    received = len(case["received_document_codes"]) + others["total"]
    thin = 2 * received < required
    return {
        "key": NAME,
        "value": "thin" if thin else "enough",
        "confidence": 1.0,
        "evidence_refs": [case["evidence_ref"]],
        "statement": f"Documents handed in: {received}. Required: {required}.",
        "review_reasons": ["thin-file"] if thin else [],
    }


class ToolError(Exception):
    """ToolGuard denied a call, or the tool failed."""


@dataclass
class Investigation(AgentExecutor):
    """One task, under the envelope that it came with."""

    envelope: Envelope
    key: Ed25519PrivateKey
    mcp_url: str

    async def call(self, name: str, arguments: Json) -> Json:
        token = self.envelope.for_call(self.key, name, arguments)
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}) as http,
            Client(streamable_http_client(self.mcp_url, http_client=http)) as client,
        ):
            result = await client.call_tool(name, arguments)
        if result.is_error:
            raise ToolError
        return dict(result.structured_content)

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        task = json.loads(context.get_user_input())
        report = {
            "schema_version": "caseops.specialist-result.v1",
            "task_id": task["task_id"],
            "specialist_id": NAME,
            "artifacts": [],
            "missing_evidence": [],
        }
        try:
            claim = await investigate(task["case_id"], self.call)
            report.update(
                status="succeeded", summary=claim["statement"], claims=[claim]
            )
            state = TaskState.TASK_STATE_COMPLETED
        except ToolError:
            report.update(
                status="failed", summary="", claims=[], error_code="MCP_TOOL_ERROR"
            )
            state = TaskState.TASK_STATE_FAILED
        artifact = new_text_artifact("caseops-specialist-result", json.dumps(report))
        ids = str(context.task_id), str(context.context_id)
        await event_queue.enqueue_event(new_task(*ids, state, [artifact]))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        raise UnsupportedOperationError


@dataclass
class Service:
    """The two routes that a Supervisor uses. Keys are read each time, so they can rotate."""

    keys: Path
    mcp_url: str
    card: AgentCard
    replies: dict[str, asyncio.Task[Response]] = field(default_factory=dict)

    def key(self) -> Ed25519PrivateKey:
        return read_key(self.keys / NAME / f"{NAME}.key")

    async def sign_card(self, card: AgentCard) -> AgentCard:
        key = self.key()
        kid = key_id(key.public_key().public_bytes_raw())
        sign = create_agent_card_signer(
            jwt.PyJWK(OKPAlgorithm.to_jwk(key, as_dict=True)),
            {"alg": "EdDSA", "kid": kid, "typ": "JOSE", "jku": None},
        )
        return sign(card)

    async def send(self, request: Request) -> Response:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        ring, now = read_ring(self.keys), time.time()
        try:
            envelope = verify(token, NAME, ring, {"supervisor"}, now)
        except Refusal:
            challenge = {"WWW-Authenticate": "Bearer"}
            return JSONResponse({"code": "INVALID_TASK_TOKEN"}, 401, challenge)
        try:
            [part] = (await request.json())["message"]["parts"]
            is_signed_for = digest(part["text"]) == envelope.last.payload
        except (AttributeError, LookupError, TypeError, ValueError):
            return JSONResponse({"detail": "send the task as one text part"}, 400)
        if not is_signed_for:
            return JSONResponse({"detail": "signed for another message"}, 403)

        # A repeated message gets the first one's reply, for as long as it is valid.
        if token not in self.replies:
            work = Investigation(envelope, self.key(), self.mcp_url)
            handler = DefaultRequestHandler(work, InMemoryTaskStore(), self.card)
            reply = RestDispatcher(handler).on_message_send(request)
            self.replies[token] = asyncio.ensure_future(reply)
            left = envelope.last.grant.deadline / 1000 - now
            asyncio.get_running_loop().call_later(left, self.replies.pop, token)
        return await asyncio.shield(self.replies[token])


def card_at(url: str) -> AgentCard:
    rest = AgentInterface(url=url, protocol_binding="HTTP+JSON", protocol_version="1.0")
    skill = AgentSkill(id=NAME, name=NAME, description=DESCRIPTION, tags=["documents"])
    return AgentCard(
        name=NAME,
        description=DESCRIPTION,
        version="1.0",
        supported_interfaces=[rest],
        capabilities=AgentCapabilities(streaming=False),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[skill],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=DESCRIPTION)
    parser.add_argument("keys", type=Path, help=f"holds public/ and {NAME}/")
    parser.add_argument("--mcp-url", default="http://127.0.0.1:8081/mcp")
    parser.add_argument("--port", type=int, default=8090)
    given = parser.parse_args()
    card = card_at(f"http://127.0.0.1:{given.port}/a2a/rest")
    service = Service(given.keys, given.mcp_url, card)
    routes = [
        *create_agent_card_routes(card, service.sign_card),
        Route("/a2a/rest/message:send", service.send, methods=["POST"]),
    ]
    uvicorn.run(Starlette(routes=routes), host="127.0.0.1", port=given.port)


if __name__ == "__main__":
    main()
