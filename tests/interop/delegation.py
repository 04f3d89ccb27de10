"""Tasks signed in Python, with the keys of a data folder."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from envelopes import digest, read_key, sign


@dataclass(frozen=True)
class Delegation:
    """A task's message, and the bearer token that was signed for it."""

    text: str
    token: str


def signed_by(keys, issuer, **claims):
    return sign(read_key(keys / "api" / f"{issuer}.key"), iss=issuer, **claims)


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
    root = signed_by(keys, "authority", aud="supervisor", run=run, grant=grant)
    share = signed_by(
        keys,
        "supervisor",
        aud=agent,
        run=run,
        task=task,
        parent=digest(root),
        payload=digest(text),
        grant=grant | {"depth": 1} | changes,
    )
    return Delegation(text, f"{root}~{share}")
