"""Envelopes made from docs/envelopes.md alone, with no code of CaseOps."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from uuid import uuid4

import jwt
from cryptography.hazmat.primitives.serialization import load_der_private_key


@dataclass(frozen=True)
class Delegation:
    """A task's message, and the bearer token that was signed for it."""

    text: str
    token: str


def key_id(public_key: bytes):
    return sha256(public_key).hexdigest()[:16]


def sign(keys, issuer, **claims):
    key = load_der_private_key((keys / "api" / f"{issuer}.key").read_bytes(), None)
    kid = key_id(key.public_key().public_bytes_raw())
    link = {"iss": issuer, "jti": str(uuid4()), "iat": datetime.now(UTC), **claims}
    return jwt.encode(link, key, "EdDSA", {"typ": "caseops-link+jwt", "kid": kid})


def delegate(keys, agent, scopes, *, run=None, **changes):
    """Acts as authority and Supervisor. `changes` go into the second link's grant."""
    run, task = run or str(uuid4()), str(uuid4())
    deadline = datetime.now(UTC) + timedelta(seconds=60)
    text = json.dumps(
        {
            "schema_version": "caseops.delegation-task.v1",
            "task_id": task,
            "parent_run_id": run,
            "case_id": "C-102",
            "specialist_id": agent,
            "goal": "Investigate this claim.",
            "acceptance_criteria": [],
            "allowed_evidence_kinds": [],
            "required_scopes": scopes,
            "deadline_at": deadline.isoformat(),
        }
    )
    grant = {
        "tenant": "tenant-demo",
        "user": "interop",
        "credential": "interop",
        "purpose": "case_investigation",
        "rights": [[scope, "case:C-102"] for scope in scopes],
        "risk": "R0",
        "clearance": "restricted",
        "deadline": int(deadline.timestamp() * 1000),
        "calls": 10,
        "depth": 2,
    }
    root = sign(keys, "authority", aud="supervisor", run=run, grant=grant)
    share = sign(
        keys,
        "supervisor",
        aud=agent,
        run=run,
        task=task,
        parent=sha256(root.encode()).hexdigest(),
        payload=sha256(text.encode()).hexdigest(),
        grant=grant | {"depth": 1} | changes,
    )
    return Delegation(text, f"{root}~{share}")
