"""Signing in with a key, and at a real OpenID Connect provider that insists on PKCE."""

import json
import sys
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from conftest import free_port, running
from playwright.sync_api import expect

from .office import follow, press


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def issuer(port):
    """Another site than the console's, as a real provider is."""
    return f"http://localhost:{port}"


@pytest.fixture
def settings(issuer):
    return f"""
        [oidc]
        issuer = "{issuer}"
        audience = "caseops"
        client_id = "console"
        roles_claim = "roles"
        roles.claims = ["handler"]
    """


@pytest.fixture
def provider(office, issuer, port, tmp_path):
    client = {
        "client_id": "console",
        "token_endpoint_auth_method": "none",
        "redirect_uris": [f"{office.url}/console/oidc/callback"],
    }
    oauth = {"issuer": issuer, "audience": "caseops", "require_pkce": True}
    own = {
        "server": {"host": "127.0.0.1", "port": port},
        "jwt": {"keys_dir": str(tmp_path / "keys")},
        "oauth": oauth | {"clients": [client]},
    }
    users = {
        "alice": {"password": "alice-pw", "roles": ["claims"]},
        "bob": {"password": "bob-pw", "roles": ["canteen"]},
    }
    (tmp_path / "settings.yaml").write_text(json.dumps(own))
    (tmp_path / "users.yaml").write_text(
        json.dumps({"users": users, "default_user": "bob"})
    )
    command = [Path(sys.executable).with_name("nanoidp"), "--config", tmp_path]
    with running(command, port, tmp_path / "provider.log"):
        yield


@pytest.mark.usefixtures("provider")
def test_oidc_signs_in_with_a_code_and_pkce(office, issuer):
    office.load()

    def sign_in(user):
        page = office.visitor()
        # The provider's own page asks a CDN for its styles.
        page.route("https://**", lambda route: route.abort())
        page.goto("/console/cases/H-1")
        office.hosts += [issuer, "https:/"]
        follow(page, "Sign in with your organisation")
        asked = parse_qs(urlsplit(page.url).query)
        page.locator("[name=username]").fill(user)
        page.locator("[name=password]").fill(f"{user}-pw")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        del office.hosts[1:]
        return page, asked

    page, asked = sign_in("alice")
    assert (asked["response_type"], asked["code_challenge_method"]) == (
        ["code"],
        ["S256"],
    )
    expect(page.locator("h1")).to_have_text("H-1")
    expect(page.locator(".who")).to_contain_text("alice")
    press(page, "Investigate")
    expect(page.locator("h1 + .badge")).to_have_text("Can continue")

    stranger, _ = sign_in("bob")
    expect(stranger.get_by_role("alert")).to_be_visible()
    assert stranger.context.cookies(f"{office.url}/console") == []

    stranger.goto(f"/console/oidc/callback?code=x&state={asked['state'][0]}")
    expect(stranger.get_by_role("alert")).to_contain_text("interrupted")


def test_a_wrong_key_is_refused_and_a_right_one_stays_in_the_console(office):
    page = office.visitor()
    page.goto("/console/sign-in?next=//other.test/console")
    page.get_by_label("API key").fill("wrong")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("not valid")

    page.get_by_label("API key").fill(office.clerk)
    press(page, "Sign in")
    assert page.url == f"{office.url}/console"
    assert office.clerk not in str(page.context.cookies())
