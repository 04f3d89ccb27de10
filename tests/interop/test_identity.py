"""Sign-in at nanoidp, an OpenID Connect provider."""

import json
import re
import secrets
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from subprocess import Popen

import httpx2
import jwt
import pytest
from conftest import PATIENCE, Caseops, denial, free_port, mcp_client, running
from jwt.utils import base64url_encode

pytestmark = pytest.mark.anyio

CLIENT = {"client_id": "tests", "redirect_uri": "http://127.0.0.1/callback"}
USERS = {
    "hal": {"tenant": "default", "roles": ["claims"]},
    "other": {"tenant": "elsewhere", "roles": ["claims"]},
    "guest": {"tenant": "default", "roles": ["canteen"]},
}
OIDC = """
[oidc]
issuer = "{}"
audience = "caseops"
tenant_claim = "tenant"
roles_claim = "roles"
roles.claims = ["handler"]
"""
SNAPSHOT = "caseops_get_case_snapshot"
# CaseOps asks for the provider's keys no more often than this.
KEY_PAUSE = 2.1


@dataclass
class Provider:
    issuer: str
    process: Popen

    def sign_in(self, user):
        """The authorisation code flow, with PKCE."""
        verifier = secrets.token_urlsafe(48)
        challenge = base64url_encode(sha256(verifier.encode()).digest()).decode()
        pkce = {"code_challenge": challenge, "code_challenge_method": "S256"}
        with httpx2.Client(base_url=self.issuer, timeout=PATIENCE) as browser:
            asked = {"response_type": "code", "scope": "openid", **CLIENT, **pkce}
            page = browser.get("/authorize", params=asked)
            form = dict(re.findall(r'name="(transaction_id)" value="(.+?)"', page.text))
            form |= {"username": user, "password": "test"}
            back = httpx2.URL(browser.post(page.url, data=form).headers["Location"])
            grant = {"grant_type": "authorization_code", "code_verifier": verifier}
            grant |= {"code": back.params["code"], **CLIENT}
            return browser.post("/token", data=grant).json()


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("provider"), free_port()
    issuer = f"http://127.0.0.1:{port}"
    client = {
        "client_id": CLIENT["client_id"],
        "redirect_uris": [CLIENT["redirect_uri"]],
        "token_endpoint_auth_method": "none",
    }
    settings = {
        "server": {"host": "127.0.0.1", "port": port},
        "jwt": {"keys_dir": str(folder / "keys")},
        "oauth": {"issuer": issuer, "audience": "caseops", "clients": [client]},
    }
    users = {name: claims | {"password": "test"} for name, claims in USERS.items()}
    (folder / "settings.yaml").write_text(json.dumps(settings))
    (folder / "users.yaml").write_text(
        json.dumps({"users": users, "default_user": "hal"})
    )
    command = [Path(sys.executable).with_name("nanoidp"), "--config", folder]
    with running(command, port, folder / "log") as process:
        yield Provider(issuer, process)


@pytest.fixture(scope="module")
def urls(provider, tmp_path_factory):
    caseops = Caseops(tmp_path_factory.mktemp("identity") / "data")
    caseops.configure(OIDC.format(provider.issuer))
    caseops.import_examples()
    with caseops.serve(caseops.data_dir.with_name("serve.log")) as urls:
        yield urls


@pytest.fixture
def get(urls):
    return lambda token, path="/v1/me": httpx2.get(
        urls["api"] + path,
        headers={"Authorization": f"Bearer {token}"},
        timeout=PATIENCE,
    )


def test_a_token_gives_its_user_tenant_and_roles(provider, get):
    hal, other, guest = (provider.sign_in(user) for user in USERS)
    me = get(hal["access_token"]).json()
    assert (me["user"], me["tenant"], me["roles"]) == ("hal", "default", ["handler"])
    assert get(hal["access_token"], "/v1/cases/H-1").status_code == 200
    assert get(other["access_token"], "/v1/cases/H-1").status_code == 404
    assert get(guest["access_token"], "/v1/cases/H-1").status_code == 403
    assert get(hal["id_token"]).status_code == 401


def test_a_new_key_is_accepted_without_a_restart(provider, get):
    old = provider.sign_in("hal")["access_token"]
    assert get(old).status_code == 200
    rotated = httpx2.post(f"{provider.issuer}/api/keys/rotate", timeout=PATIENCE).json()
    new = provider.sign_in("hal")["access_token"]
    assert jwt.get_unverified_header(new)["kid"] == rotated["new_kid"]
    time.sleep(KEY_PAUSE)
    # The provider still publishes the old key.
    assert [get(token).status_code for token in (new, old)] == [200, 200]


async def test_a_token_is_exchanged_for_one_that_calls_tools_on_one_case(
    provider, urls
):
    own, mcp = provider.sign_in("hal")["access_token"], f"{urls['tools']}/mcp"
    async with httpx2.AsyncClient(timeout=PATIENCE) as http:
        refused = await http.post(
            mcp, json={}, headers={"Authorization": f"Bearer {own}"}
        )
        assert refused.status_code == 401
        hint = re.search(
            'resource_metadata="(.+?)"', refused.headers["WWW-Authenticate"]
        )
        resource = (await http.get(hint[1])).json()
        [issuer] = resource["authorization_servers"]
        server = await http.get(f"{issuer}/.well-known/oauth-authorization-server")
        form = {
            "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
            "subject_token": own,
            "subject_token_type": "urn:ietf:params:oauth:token-type:access_token",
            "resource": resource["resource"],
            "scope": f"case:H-1 {SNAPSHOT}",
        }
        issued = (await http.post(server.json()["token_endpoint"], data=form)).json()
    async with mcp_client(mcp, issued["access_token"]) as client:
        case = await client.call_tool(SNAPSHOT, {"case_id": "H-1"})
        assert case.structured_content["policy_id"] == "home"
        other = await client.call_tool(SNAPSHOT, {"case_id": "H-2"})
        assert denial(other) == ["TOOL_RESOURCE_MISMATCH"]


def test_a_provider_that_hangs_holds_up_nobody_whose_key_is_known(provider, get):
    tokens = provider.sign_in("hal")
    time.sleep(KEY_PAUSE)
    assert get(tokens["access_token"]).status_code == 200
    time.sleep(KEY_PAUSE)
    provider.process.send_signal(signal.SIGSTOP)
    try:
        with ThreadPoolExecutor() as pool:
            # It is for another audience, so CaseOps asks whether there is a new key.
            unfit = pool.submit(get, tokens["id_token"])
            time.sleep(0.5)
            good = get(tokens["access_token"])
            assert good.status_code == 200
            assert good.elapsed.total_seconds() < 3
            assert unfit.result().status_code == 503
    finally:
        provider.process.send_signal(signal.SIGCONT)
        time.sleep(KEY_PAUSE)
