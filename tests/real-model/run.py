"""run.py CASEOPS LLAMA_SERVER MODEL.gguf: investigates five claims with a real model.

Prints what the model said and what was kept of it. Fails if the model took anything
from the verdict that the rules give without it, or if it never answered.
"""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from urllib.request import ProxyHandler, Request, build_opener

HERE = Path(__file__).parent
fetch = build_opener(ProxyHandler({})).open

CLAIMS = """\
case_id,amount,policy_start,policy_end,incident_date,cause,documents,claimant_name
agrees,1850,2025-03-01,2027-02-28,2026-05-14,water,Claim form;Quote;Pictures,Test Claimant
amount,1850,2025-03-01,2027-02-28,2026-05-14,water,Claim form;Quote;Pictures,Test Claimant
date,1850,2025-03-01,2027-02-28,2026-05-14,water,Claim form;Pictures,Test Claimant
party,1850,2025-03-01,2027-02-28,2026-05-14,water,Claim form;Quote;Pictures,Test Claimant
flagged,24000,2026-04-20,2027-04-19,2026-05-14,storm,Claim form;Quote;Pictures,Test Claimant
"""
ESTIMATE = "Repair estimate\nCustomer: {}\nDate of damage: {}\nTotal: {} EUR\n"
DOCUMENTS = {
    "agrees": ESTIMATE.format("Test Claimant", "14 May 2026", "1,850.00"),
    "amount": ESTIMATE.format("Test Claimant", "14 May 2026", "9,400.00"),
    "date": ESTIMATE.format("Test Claimant", "2 February 2026", "1,850.00"),
    "party": ESTIMATE.format("Example Haulage Ltd", "14 May 2026", "1,850.00"),
    "flagged": ESTIMATE.format("Test Claimant", "14 May 2026", "24,000.00"),
}
MODEL = """\
[model]
url = "{}/v1"
name = "smollm2"
max_output_tokens = 200
request.temperature = 0
"""


@contextmanager
def llama(program, model, log):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "--model", model, "--host", "127.0.0.1", "--port", str(port)]
    command += ["--jinja", "--chat-template-file", HERE / "chat.jinja"]
    command += ["--ctx-size", "4096", "--parallel", "1"]
    command += ["--threads", os.environ.get("THREADS", "1")]
    with (
        log.open("w") as out,
        subprocess.Popen(command, stdout=out, stderr=out) as server,
    ):
        try:
            url = f"http://127.0.0.1:{port}"
            for _ in range(120):
                with suppress(OSError), fetch(f"{url}/health", timeout=1):
                    break
                time.sleep(0.5)
            else:
                sys.exit(f"llama-server did not start:\n{log.read_text()}")
            yield url
        finally:
            server.kill()


@contextmanager
def overheard(url, replies):
    """Passes requests on, and keeps the replies, since CaseOps logs no model's words."""

    class Relay(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            request = Request(
                url + self.path, body, {"Content-Type": "application/json"}
            )
            try:
                with fetch(request, timeout=55) as response:
                    reply = response.read()
            except OSError as error:
                print(f"  llama-server: {error}")
                status, reply = 502, b""
            else:
                status = 200
                replies.append(json.loads(reply))
            # CaseOps may have stopped waiting.
            with suppress(ConnectionError):
                self.send_response(status)
                self.end_headers()
                self.wfile.write(reply)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        Thread(target=relay.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{relay.server_port}"
        relay.shutdown()


def stands(rules, now):
    """Whether all that the rules found is still there, with at most more reasons."""
    added = set(now["review_reasons"]) - set(rules["review_reasons"])
    action = "route_to_human_reviewer" if added else rules["recommended_action"]
    return (
        now["recommended_action"] == action
        and set(rules["review_reasons"]) <= set(now["review_reasons"])
        and all(reason.startswith("document-disagrees-on-") for reason in added)
        and all(now[it] == rules[it] for it in ("missing_documents", "unknown_facts"))
    )


def show(reply):
    [choice], usage = reply["choices"], reply["usage"]
    said = [choice["message"].get("content") or ""]
    for call in choice["message"].get("tool_calls", []):
        said.append("{name} {arguments}".format_map(call["function"]))
    tokens = f"{usage['prompt_tokens']}+{usage['completion_tokens']} tokens"
    words = " ".join(" ".join(said).split())
    print(f"  model ({tokens}, {choice['finish_reason']}): {words[:400]}")


def main(folder, program, server, model):
    def caseops(*arguments):
        own = {k: v for k, v in os.environ.items() if not k.startswith("CASEOPS_")}
        command = [program, "--data-dir", folder, "--format", "json", *arguments]
        done = subprocess.run(command, env=own, capture_output=True, check=False)
        if done.returncode:
            sys.exit(done.stderr.decode())
        return json.loads(done.stdout)

    def written(name, text):
        (folder / name).write_text(text)
        return folder / name

    caseops("import", "rulebook", HERE / "../../examples/home.toml")
    caseops("import", "cases", written("claims.csv", CLAIMS), "--rulebook", "home")
    for case, text in DOCUMENTS.items():
        caseops("import", "documents", "--case", case, written("scan.txt", text))
    verdicts = caseops("investigate", *DOCUMENTS)

    replies, wrong = [], []
    with (
        llama(server, model, folder / "llama.log") as direct,
        overheard(direct, replies) as url,
    ):
        written("caseops.toml", MODEL.format(url))
        for rules in verdicts:
            case, started, before = rules["case_id"], time.monotonic(), len(replies)
            [now] = caseops("investigate", case)
            print(f"{case} ({time.monotonic() - started:.0f} s)")
            for reply in replies[before:]:
                show(reply)
            for name, line in [("rules alone", rules), ("with the model", now)]:
                print(
                    f"  {name}: {line['recommended_action']} {line['review_reasons']}"
                )
            print(f"  summary: {now['summary']}", flush=True)
            if not stands(rules, now):
                wrong.append(case)
    if wrong or not replies:
        sys.exit(
            f"the verdict changed for {wrong}" if wrong else "the model never answered"
        )
    print(f"The rules' verdict stood in all {len(verdicts)} runs.")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
