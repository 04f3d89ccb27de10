"""The two examples of docs/extending.md, in real runs."""

import json
import sys
from dataclasses import replace
from datetime import datetime
from uuid import uuid4

import httpx2
import pytest
from conftest import EXAMPLES, PATIENCE, free_port, running
from delegation import delegate
from envelopes import Refusal, call_digest, digest, verify

PYTHON = EXAMPLES / "python-investigator"
VECTORS = json.loads((EXAMPLES.parent / "docs/envelope-vectors.json").read_bytes())
NOW = datetime.fromisoformat(VECTORS["now"]).timestamp()


def reasons(lines):
    return {line["case_id"]: line["review_reasons"] for line in lines}


@pytest.mark.parametrize(("file", "most"), [("tool.rs", 60), ("investigator.rs", 80)])
def test_the_rust_example_is_short(file, most):
    source = EXAMPLES / "duplicate-invoice" / "src" / file
    assert len(source.read_text().splitlines()) <= most


def test_an_invoice_in_two_cases_sends_both_to_a_person(caseops, tmp_path):
    extended = replace(caseops, program="duplicate-invoice")
    extended.import_examples()
    for case, number in [("H-1", 7), ("H-2", 8), ("H-3", 7)]:
        invoice = tmp_path / "invoice.txt"
        invoice.write_text(f"Invoice {number}: drying the kitchen floor.")
        extended.run("import", "documents", "--case", case, "--label=Invoice", invoice)
    lines = extended.json("investigate", "H-1", "H-2", "H-3")
    assert reasons(lines) == {
        "H-1": ["duplicate-invoice"],
        "H-2": ["large-and-early"],
        "H-3": ["duplicate-invoice"],
    }
    assert "H-3" not in lines[0]["summary"]


@pytest.mark.parametrize("vector", VECTORS["envelopes"], ids=lambda it: it["name"])
def test_python_judges_each_published_envelope_alike(vector):
    ring, refusal = VECTORS["keyring"], None
    try:
        verify(vector["token"], vector["receiver"], ring, ring.keys(), NOW)
    except Refusal as why:
        refusal = str(why)
    assert refusal == vector["refusal"]


def test_python_refuses_a_signer_that_it_has_not_registered():
    task = VECTORS["envelopes"][0]
    with pytest.raises(Refusal, match="UNREGISTERED"):
        verify(task["token"], task["receiver"], VECTORS["keyring"], [], NOW)


def test_python_hashes_the_published_payloads_alike():
    message, call = VECTORS["message"], VECTORS["call"]
    assert digest(message["text"]) == message["payload"]
    assert call_digest(call["name"], call["arguments"]) == call["payload"]


@pytest.fixture
def paperwork(caseops, tmp_path):
    """The URLs of CaseOps and of the investigator that only its configuration adds."""
    port = free_port()
    caseops.configure((PYTHON / "caseops.toml").read_text().replace("8090", str(port)))
    with caseops.serve(tmp_path / "serve.log") as urls:
        command = [
            sys.executable,
            PYTHON / "investigator.py",
            caseops.data_dir / "keys",
        ]
        command += [f"--port={port}", f"--mcp-url={urls['tools']}/mcp"]
        with running(command, port, tmp_path / "investigator.log"):
            yield urls["api"], f"http://127.0.0.1:{port}"


def test_the_python_investigator_joins_a_run(caseops, paperwork):
    api, _ = paperwork
    caseops.import_examples()
    key = caseops.run("key", "create", "--user=hal", "--role=handler").strip()
    assert httpx2.get(f"{api}/health/ready").json()["status"] == "ok"

    def investigate(*cases):
        return caseops.json("investigate", *cases, "--url", api, "--api-key", key)

    lines = investigate("H-1", "H-3")
    assert reasons(lines) == {"H-1": [], "H-3": ["thin-file"]}
    decisions = caseops.json("runs", "decisions", lines[1]["run_id"])
    own = [it for it in decisions if "paperwork" in it["signers"]]
    assert [(it["tool_name"], it["effect"]) for it in own] == [
        ("caseops_get_case_snapshot", "allow"),
        ("caseops_list_unclassified_documents", "allow"),
    ]

    caseops.run("key", "rotate", "paperwork")
    assert reasons(investigate("H-3")) == {"H-3": ["thin-file"]}


def test_the_python_investigator_does_only_what_was_signed_and_once(caseops, paperwork):
    def send(token, text):
        message = {
            "messageId": str(uuid4()),
            "role": "ROLE_USER",
            "parts": [{"text": text}],
        }
        return httpx2.post(
            f"{paperwork[1]}/a2a/rest/message:send",
            headers={"Authorization": f"Bearer {token}", "A2A-Version": "1.0"},
            json={"message": message},
            timeout=PATIENCE,
        )

    keys = caseops.data_dir / "keys"
    own, other = (delegate(keys, it, ["case:read"]) for it in ("paperwork", "risk"))
    assert send(other.token, other.text).status_code == 401
    assert send(own.token, other.text).status_code == 403
    task = send(own.token, own.text).json()["task"]
    # This data folder has no case C-102.
    assert task["status"]["state"] == "TASK_STATE_FAILED"
    assert "MCP_TOOL_ERROR" in task["artifacts"][0]["parts"][0]["text"]
    assert send(own.token, own.text).json()["task"] == task
