"""Verifies and signs envelopes, as docs/envelopes.md specifies them."""

import json
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, Self, get_args
from uuid import UUID, uuid4

import jwt
import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import (
    Ed25519PrivateKey,
    Ed25519PublicKey,
)
from cryptography.hazmat.primitives.serialization import load_der_private_key
from jwt.utils import base64url_decode
from pydantic import BaseModel, NonNegativeInt, ValidationError

LINK_TYPE = "caseops-link+jwt"
MAX_LINKS = 8
MAX_BYTES = 32 * 1024
CLOCK_SKEW = 3

Risk = Literal["R0", "R1", "R2", "R3"]
Class = Literal["public", "internal", "confidential", "restricted"]
KeyRing = Mapping[str, list[str]]


class Refusal(Exception):
    """An envelope that must not be accepted. It prints as the reason's code."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"ENVELOPE_{reason}")


class Grant(BaseModel, extra="forbid", strict=True):
    tenant: str
    user: str
    credential: str
    purpose: str
    rights: frozenset[tuple[str, str]]
    tools: frozenset[str] | None = None
    risk: Risk
    clearance: Class
    deadline: int
    calls: NonNegativeInt
    depth: NonNegativeInt

    def is_within(self, parent: Self) -> bool:
        same = {"tenant", "user", "credential", "purpose"}
        risk, clearance = get_args(Risk).index, get_args(Class).index
        return (
            self.model_dump(include=same) == parent.model_dump(include=same)
            and self.rights <= parent.rights
            and (
                parent.tools is None
                or (self.tools is not None and self.tools <= parent.tools)
            )
            and risk(self.risk) <= risk(parent.risk)
            and clearance(self.clearance) <= clearance(parent.clearance)
            and self.deadline <= parent.deadline
            and self.calls <= parent.calls
            and self.depth < parent.depth
        )


class Link(BaseModel, extra="forbid", strict=True):
    iss: str
    aud: str
    jti: UUID
    iat: int
    run: UUID
    task: UUID | None = None
    parent: str | None = None
    payload: str | None = None
    grant: Grant


@dataclass(frozen=True, repr=False)
class Envelope:
    """A chain that has been verified."""

    token: str
    last: Link

    def for_call(self, key: Ed25519PrivateKey, name: str, arguments: Any) -> str:
        """The bearer token for this one call of a tool."""
        held = self.last.model_dump(mode="json", exclude_none=True)
        link = sign(
            key,
            iss=self.last.aud,
            aud="tools",
            run=held["run"],
            task=held["task"],
            parent=digest(self.token.rpartition("~")[2]),
            payload=call_digest(name, arguments),
            grant=held["grant"] | {"calls": 1, "depth": 0},
        )
        return f"{self.token}~{link}"


def digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()


def call_digest(name: str, arguments: Any) -> str:
    return sha256(rfc8785.dumps({"arguments": arguments, "name": name})).hexdigest()


def key_id(public_key: bytes) -> str:
    return sha256(public_key).hexdigest()[:16]


def read_key(file: Path) -> Ed25519PrivateKey:
    key = load_der_private_key(file.read_bytes(), None)
    if not isinstance(key, Ed25519PrivateKey):
        raise TypeError(f"{file} is not an Ed25519 key")
    return key


def read_ring(keys: Path) -> KeyRing:
    ring: KeyRing = json.loads((keys / "public" / "keyring.json").read_bytes())
    return ring


def sign(key: Ed25519PrivateKey, **claims: object) -> str:
    """One link, with a new `jti` and `iat`."""
    link = {"jti": str(uuid4()), "iat": int(time.time()), **claims}
    kid = key_id(key.public_key().public_bytes_raw())
    return jwt.encode(link, key, "EdDSA", {"typ": LINK_TYPE, "kid": kid})


def verify(
    token: str, receiver: str, ring: KeyRing, registered: Collection[str], now: float
) -> Envelope:
    """Checks every link. Only `registered` workloads may have delegated."""
    texts = token.split("~")
    if not token.isascii() or len(token) > MAX_BYTES or len(texts) > MAX_LINKS:
        raise Refusal("MALFORMED")
    links: list[Link] = []
    for at, text in enumerate(texts):
        link = _signed_link(text, ring)
        if links:
            _check_descent(link, links[-1], digest(texts[at - 1]))
        elif link.iss != "authority" or link.parent is not None:
            raise Refusal("BROKEN_CHAIN")
        if link.grant.deadline <= now * 1000:
            raise Refusal("EXPIRED")
        if link.iat > now + CLOCK_SKEW:
            raise Refusal("NOT_YET_VALID")
        links.append(link)
    last = links[-1]
    if last.aud != receiver:
        raise Refusal("WRONG_AUDIENCE")
    if last.payload is None and last.parent is not None:
        raise Refusal("UNBOUND")
    if any(link.iss not in registered for link in links[1:]):
        raise Refusal("UNREGISTERED")
    return Envelope(token, last)


def _signed_link(text: str, ring: KeyRing) -> Link:
    try:
        header = jwt.get_unverified_header(text)
    except jwt.PyJWTError:
        raise Refusal("MALFORMED") from None
    if header.get("typ") != LINK_TYPE or "kid" not in header:
        raise Refusal("MALFORMED")
    keys = [(owner, base64url_decode(x)) for owner in ring for x in ring[owner]]
    pinned = {key_id(raw): (owner, raw) for owner, raw in keys}
    if header["kid"] not in pinned:
        raise Refusal("UNKNOWN_SIGNER")
    owner, raw = pinned[header["kid"]]
    try:
        key = Ed25519PublicKey.from_public_bytes(raw)
        link = Link.model_validate_json(jwt.api_jws.decode(text, key, ["EdDSA"]))
    except (jwt.PyJWTError, ValidationError):
        raise Refusal("BAD_SIGNATURE") from None
    if link.iss != owner:
        raise Refusal("BAD_SIGNATURE")
    return link


def _check_descent(link: Link, parent: Link, parent_digest: str) -> None:
    follows = (link.parent, link.iss, link.run) == (
        parent_digest,
        parent.aud,
        parent.run,
    )
    if not follows or parent.task not in (None, link.task):
        raise Refusal("BROKEN_CHAIN")
    if not link.grant.is_within(parent.grant):
        raise Refusal("WIDER")
