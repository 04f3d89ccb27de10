"""A letter's whole way, from a claims table to a real SMTP server."""

import asyncio
import json
from email import message_from_bytes, policy

import pytest
from aiosmtpd.smtp import SMTP

pytestmark = pytest.mark.anyio

RULEBOOK = """
id = "home"
version = "1"
effective_from = 2020-01-01
currency = "EUR"

[[required_documents]]
code = "INVOICE"
name = "Repair invoice"
"""
TABLE = "case_id,amount,claimant_email\nH-1,900,claimant@example.test\n"


class Inbox(list):
    async def handle_DATA(self, _server, _session, envelope):
        self.append(envelope)
        return "250 OK"


async def test_an_approved_letter_arrives_once(caseops, tmp_path):
    inbox = Inbox()
    listening = asyncio.get_running_loop().create_server(
        lambda: SMTP(inbox, hostname="localhost"), "127.0.0.1", 0
    )
    async with await listening as server:
        smtp = f"--smtp-url=smtp://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        action = await asyncio.to_thread(send_letter, caseops, tmp_path, smtp, inbox)

    [delivery] = inbox
    assert delivery.rcpt_tos == ["claimant@example.test"]
    letter = message_from_bytes(delivery.content, policy=policy.default)
    assert action in letter["Message-ID"]
    assert "Repair invoice" in letter.get_content()
    assert not list(caseops.data_dir.glob("outbox/*"))


def send_letter(caseops, folder, smtp, inbox):
    (folder / "home.toml").write_text(RULEBOOK)
    (folder / "claims.csv").write_text(TABLE)
    caseops.run("import", "rulebook", folder / "home.toml")
    caseops.run("import", "cases", folder / "claims.csv", "--rulebook=home")
    key = caseops.run("key", "create", "--user=approver", "--role=approver").strip()

    triage = caseops.run("investigate", "H-1", "--propose", "--format=jsonl", smtp)
    action = json.loads(triage)["action_id"]
    approve = ["actions", "approve", action, "--format=json", smtp]
    assert caseops.attempt(*approve).returncode == 2, "the proposer cannot approve"
    handler = caseops.run("key", "create", "--user=handler", "--role=handler").strip()
    assert caseops.attempt(*approve, "--api-key", handler).returncode == 1
    assert not inbox

    approve.append(f"--api-key={key}")
    assert json.loads(caseops.run(*approve))["status"] == "executed"
    assert caseops.attempt(*approve).returncode == 1, "an approval counts once"
    return action
