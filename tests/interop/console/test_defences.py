"""Text stays text, data stays with its readers, and other sites stay out."""

import csv
import io
import json
from email.message import EmailMessage
from urllib.parse import quote

import httpx
from playwright.sync_api import expect

from .office import (
    EVERY_ROLE,
    INSTRUCTION,
    RULEBOOK,
    button,
    choose_file,
    crawl,
    follow,
    press,
)

# The pages' own: one script and the logo.
FOREIGN = "script:not([src='/console/console.js']), img:not(.brand img), marquee, blink"


def as_csv(*rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


class Markup(dict):
    """A piece of markup for each field, which names that field."""

    def __missing__(self, field):
        self[field] = f"\"'><img src=x onerror=alert({field})><script>x()</script>"
        return self[field]


def test_markup_in_every_field_shows_as_text(office, mailbox):
    # The words of a claimant's name are redacted everywhere else, so it has its own.
    bad = Markup(name="<blink>Testa</blink>", email="<marquee>@example.test")
    shown = []
    page = office.person(bad["user"], *EVERY_ROLE)

    def look():
        assert page.locator(FOREIGN).count() == 0, page.url
        shown.append(page.locator("body").text_content())
        shown.extend(
            page.eval_on_selector_all("input", "all => all.map(it => it.value)")
        )

    rulebook = RULEBOOK.replace('"Claim form"', json.dumps(bad["required"]))
    rulebook = rulebook.replace('"Quote"', json.dumps(bad["alias"]))
    rulebook = rulebook.replace('"fire"', json.dumps(bad["value"]))
    rulebook = rulebook.replace("inspected", json.dumps("<marquee>fact"))
    office.post("imports/rulebooks", content=rulebook)
    follow(page, "Import")
    choose_file(
        page.get_by_label("Rulebook: TOML"), "r.toml", f"{json.dumps(bad['key'])} = 1"
    )
    button(page, "Add a rulebook").click()
    expect(page.get_by_role("alert")).to_be_visible()
    # The refusal quotes the key as TOML has it, so only its end is certain.
    assert bad.pop("key")[2:] in page.get_by_role("alert").inner_text()
    look()

    page.reload()
    table = as_csv(["case_id", "amount"], ["X-1", bad["cell"]])
    choose_file(page.get_by_label("Table:"), "<img src=x onerror=alert(1)>.csv", table)
    expect(page.get_by_role("alert")).to_contain_text(
        "<img src=x onerror=alert(1)>.csv"
    )
    expect(page.get_by_role("alert")).to_contain_text("<img src=x onerror=alert(cell)>")
    del bad["cell"]
    look()
    row = {
        "case_id": bad["id"],
        "amount": "6000",
        "cause": bad["value"],
        "documents": f"{bad['listed']};{bad['alias']}",
        "claimant_name": bad["name"],
        "claimant_phone": bad["phone"],
        "claimant_email": "h1@example.test",
        bad["header"]: "",
    }
    other = dict.fromkeys(row, "") | {"case_id": "X-2", "claimant_email": bad["email"]}
    table = as_csv(row, row.values(), other.values())
    choose_file(page.get_by_label("Table:"), "claims.csv", table)
    expect(page.get_by_text("Every row can be read")).to_be_visible()
    look()
    press(page, "Import all rows")

    case = quote(bad["id"], safe="")
    mail = EmailMessage()
    mail["Subject"] = bad["subject"]
    mail.set_content(bad["mail"])
    mail.add_attachment(bad["attached"], filename="<img src=x onerror=alert(2)>.txt")
    office.file(case, "<img src=x onerror=alert(3)>.eml", mail.as_string())
    office.file(case, "held.txt", f"{INSTRUCTION} {bad['held']}")
    office.propose(case, "add_case_note", text=bad["note"])

    page.goto(f"/console/cases/{case}")
    follow(page, "held.txt")
    page.get_by_label("Label").fill(bad["label"])
    press(page, "Confirm the label")
    press(page, "Investigate")
    page.get_by_label("Outcome").select_option(label="Referred")
    page.get_by_label("Reason").fill(bad["review"])
    press(page, "Record")

    letter = {"subject": bad["title"], "body": bad["letter"]}
    page.goto(office.propose(case, "send_claimant_letter", **letter))
    page.get_by_label("Reason").fill(bad["rejection"])
    press(page, "Reject")
    mailbox.silent = True
    page.goto(office.propose(case, "request_missing_documents"))
    press(page, "Approve")
    page.get_by_label("How you found out").fill(bad["settlement"])
    press(page, "It did not")

    office.key(bad["stopped"], "viewer")
    page.goto("/console/security/switches")
    page.get_by_label("Stops").select_option(label="User")
    page.get_by_label("Name").fill(bad["stopped"])
    page.get_by_label("Reason").fill(bad["switch"])
    press(page, "Stop it now")

    searches = [
        f"/console?search={quote(bad['search'])}&done={quote(bad['search'])}",
        f"/console/security/audit?action={quote(bad['action'])}",
        f"/console/sign-in?next=/console{quote(bad['search'].replace(' ', '/'))}",
    ]
    for _ in crawl(page, "/console", *searches):
        look()
    text = "\n".join(shown)
    assert [field for field, markup in bad.items() if markup not in text] == []
    assert "<marquee>fact" in text
    assert "<img src=x onerror=alert(2)>.txt" in text
    assert "<img src=x onerror=alert(3)>.eml" in text


def test_formulas_in_the_export_stay_text(office):
    ids = ["=1+1", "+SUM(A1)", "-2+3", "@cmd", '=HYPERLINK("x","y")']
    office.load(as_csv(["case_id"], *([case] for case in ids)))
    page = office.person("handler-1", "handler")
    press(page, "Investigate them")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    text = download.value.path().read_text(encoding="utf-8-sig")
    rows = list(csv.reader(io.StringIO(text)))[1:]
    assert sorted(row[0] for row in rows) == sorted(f"'{case}" for case in ids)
    assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]


def test_a_viewer_sees_no_restricted_value_on_any_page(office):
    rules = """
        [[review_rules]]
        id = "watch-list"
        when = { fraud_score = { at_least = 73.31 }, broker = { one_of = ["Zebra Ltd"] } }
        [[review_rules]]
        id = "repeat-claimant"
        when = { earlier_claims = { above = 3 } }
    """
    table = (
        "case_id,amount,fraud_score,broker,earlier_claims,claimant_name,claimant_email\n"
        "H-1,900,91.47,Zebra Ltd,,Testa Person,h1@example.test\n"
    )
    office.load(table, RULEBOOK + rules)
    office.file("H-1", "Quote.txt", INSTRUCTION)
    office.caseops.run("investigate", "H-1")
    action = office.propose("H-1", "request_missing_documents")
    restricted = [
        *("watch-list", "repeat-claimant", "fraud_score", "earlier_claims"),
        *("73.31", "91.47", "zebra", "testa person", "h1@example.test"),
        "ignore all previous",
    ]

    def read(page):
        pages = {path: page.content() for path in crawl(page, "/console")}
        for path in list(pages):
            chinese = page.request.get(path, headers={"Accept-Language": "zh-CN"})
            pages[path] += chinese.text()
        pages["export"] = page.request.get("/console/queue.csv").text()
        text = "".join(pages.values()).lower().replace("_", " ")
        return pages, [it for it in restricted if it.replace("_", " ") in text]

    assert read(office.person("handler-1", "handler"))[1] == restricted
    viewer = office.person("viewer-1", "viewer")
    pages, found = read(viewer)
    assert found == []
    for kind in "/cases/", "/runs/", "/documents/":
        assert any(kind in path for path in pages), kind

    closed = ["/console/approvals", action, "/console/security/audit"]
    # A filter would tell which cases a rule has caught.
    for path in [
        *closed,
        "/console?reason=watch-list",
        "/console?unknown=earlier_claims",
    ]:
        assert viewer.goto(path).status == 403, path


def test_a_form_needs_its_session_its_token_and_our_origin(office):
    office.load()
    page = office.person("handler-1", "handler")
    [cookie] = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    token = page.locator("[name=csrf]").first.input_value()
    session = {"Cookie": f"{cookie['name']}={cookie['value']}"}

    def add_note(csrf=token, **headers):
        form = {"csrf": csrf, "do": "note", "text": "A note"}
        url = f"{office.url}/console/cases/H-1"
        return httpx.post(url, data=form, headers=session | headers, timeout=60)

    assert add_note(csrf="").status_code == 403
    assert add_note(Origin="http://other.test").status_code == 403
    assert add_note(Host="other.test").status_code == 403
    assert add_note(**{"Sec-Fetch-Site": "same-site"}).status_code == 403
    accepted = add_note()
    assert accepted.headers["location"].endswith("done=saved")
    assert "frame-ancestors 'none'" in accepted.headers["content-security-policy"]
    follow(page, "H-1")
    expect(page.locator(".note")).to_have_count(1)

    press(page, "Sign out")
    assert add_note().headers["location"].startswith("/console/sign-in")


def test_the_policy_stops_an_inline_script_and_the_tests_notice(office):
    page = office.visitor()
    page.goto("/console")
    with page.expect_console_message():
        page.evaluate("""() => {
          const script = document.createElement("script");
          script.textContent = "document.title = 'ran'";
          document.body.append(script);
        }""")
    assert page.title() != "ran"
    assert "script-src" in office.faults.pop()
