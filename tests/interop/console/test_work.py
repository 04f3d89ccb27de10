"""What a claims team does, from a table to a sent letter."""

import re
from email.message import EmailMessage

from playwright.sync_api import expect

from .office import (
    INSTRUCTION,
    RULEBOOK,
    TABLE,
    button,
    choose_file,
    follow,
    press,
    status,
)


def test_a_table_becomes_a_sent_letter(office, mailbox, tmp_path):
    page = office.person("handler-1", "handler")
    expect(page.get_by_text("There are no cases yet")).to_be_visible()
    follow(page, "Import a claims table")
    choose_file(page.get_by_label("Rulebook: TOML"), "home.toml", RULEBOOK)
    press(page, "Add a rulebook")

    table, file = page.get_by_label("Table:"), tmp_path / "claims.csv"
    file.write_text(TABLE.replace("640.50", "lots"))
    table.set_input_files(file)
    expect(page.get_by_role("alert")).to_contain_text('row 4, column "Amount": "lots"')
    expect(button(page, "Import all rows")).to_be_hidden()

    file.write_text(TABLE)
    table.set_input_files(file)
    expect(button(page, "Import all rows")).to_be_visible()

    choose_file(table, "renamed.csv", TABLE.replace("Case ID", "Our ref"))
    expect(page.get_by_text("Choose the column that holds the case id")).to_be_visible()
    page.locator("#map-case_id").select_option(label="Our ref")
    expect(page.get_by_text("Every row can be read. Cases: 5")).to_be_visible()
    expect(page.get_by_role("row", name="H-3")).to_contain_text("640.50")
    press(page, "Import all rows")

    press(page, "Investigate them")
    expect(page.locator(".tiles b")).to_have_text(["5", "3", "1", "1", "0", "0"])
    follow(page, "Documents missing")
    expect(page.locator("tbody a")).to_have_text(["H-3"])
    follow(page, "H-3")
    press(page, "Propose a letter asking for them")
    expect(status(page)).to_have_text("Waiting")
    expect(button(page, "Approve")).to_have_count(0)

    approver = office.person("approver-1", "approver")
    follow(approver, "Approvals")
    follow(approver, "Ask the claimant for documents")
    expect(approver.get_by_text("h3@example.test")).to_be_visible()
    shown = approver.locator(".paper").inner_text()
    assert not mailbox
    press(approver, "Approve")
    expect(status(approver)).to_have_text("Done")

    [letter] = mailbox
    assert letter["To"] == "h3@example.test"
    assert "Repair estimate" in shown
    assert letter.get_content().split() == shown.split()


def test_a_batch_shows_its_progress_and_goes_on_after_a_break(office):
    office.load("case_id,amount\n" + "".join(f"B-{n},100\n" for n in range(40)))
    page = office.person("handler-1", "handler")
    expect(page.locator("progress")).to_be_hidden()

    def stop_after_the_first(route):
        """A cursor in the first answer makes the page ask again, however fast that was."""
        if not route.request.post_data_json.get("cursor"):
            first = route.fetch(url=f"{route.request.url}&search=B-3").json()
            return route.fulfill(json=first | {"cursor": "more"})
        return route.abort()

    page.route("**/investigate?*", stop_after_the_first)
    button(page, "Investigate them").click()
    expect(page.get_by_role("alert")).to_contain_text("The server did not answer")
    expect(page.locator("output")).to_have_text("11 investigated, 0 failed")
    assert page.locator("progress").evaluate("bar => bar.position") == 11 / 40

    page.unroute("**/investigate?*")
    press(page, "Investigate them")
    expect(page.locator(".tiles b")).to_have_text(["40", "0", "40", "0", "0", "0"])


def test_the_queue_is_paged_and_searched(office):
    office.load("case_id\n" + "".join(f"B-{n:02}\n" for n in range(60)))
    page = office.person("viewer-1", "viewer")
    first = page.locator("tbody a").all_inner_texts()
    follow(page, "Next page")
    rest = page.locator("tbody a").all_inner_texts()
    assert (len(first), len(rest), len({*first, *rest})) == (50, 10, 60)

    page.get_by_label("Case id").fill("B-07")
    press(page, "Apply")
    expect(page.locator("tbody a")).to_have_text(["B-07"])


def test_a_payment_needs_two_people_who_did_not_propose_it(office):
    office.load()
    page = office.person("both-1", "handler", "approver")
    follow(page, "H-2")
    press(page, "Investigate")
    page.get_by_text("Approval of the claim").click()
    page.get_by_label("Amount").fill("1800.50")
    press(page, "Propose")
    expect(page.get_by_text("You proposed this")).to_be_visible()
    expect(button(page, "Approve")).to_have_count(0)

    first = office.person("approver-1", "approver")
    first.goto(page.url)
    expect(first.locator(".verdict")).to_contain_text("Needs review")
    press(first, "Approve")
    expect(status(first)).to_have_text("Waiting")
    expect(button(first, "Approve")).to_have_count(0)

    second = office.person("approver-2", "approver")
    second.goto(page.url)
    press(second, "Approve")
    expect(status(second)).to_have_text("Done")
    follow(second, "H-2")
    expect(second.locator("#facts")).to_contain_text("1,800.50 EUR")


def test_a_stale_or_rejected_letter_is_not_sent(office, mailbox):
    office.load()
    page = office.person("approver-1", "approver")
    page.goto(office.propose("H-3", "request_missing_documents"))
    office.file("H-3", "Quote.txt", "New pipe: 640.50")
    press(page, "Approve")
    expect(status(page)).to_have_text("Stale")
    expect(page.get_by_text("Something changed after the preview")).to_be_visible()

    page.goto(office.propose("H-3", "request_missing_documents"))
    page.get_by_label("Reason").fill("The photographs came by post")
    press(page, "Reject")
    expect(status(page)).to_have_text("Rejected")
    expect(page.get_by_text("The photographs came by post")).to_be_visible()
    assert not mailbox


def test_an_unknown_outcome_is_settled_without_a_second_letter(office, mailbox):
    office.load()
    mailbox.silent = True
    page = office.person("approver-1", "approver")
    page.goto(office.propose("H-3", "request_missing_documents"))
    press(page, "Approve")
    follow(page, "Approvals")
    follow(page, "a person must settle it")
    follow(page, "Ask the claimant for documents")
    expect(status(page)).to_have_text("Outcome unknown")
    assert (
        page.locator("dt:text('Action id') + dd").inner_text()
        in mailbox[0]["Message-ID"]
    )

    page.get_by_label("How you found out").fill("It is in the relay's log")
    press(page, "It happened")
    expect(status(page)).to_have_text("Done")
    assert len(mailbox) == 1


def test_a_reviewed_case_leaves_the_queue_until_its_facts_change(office):
    office.load()
    page = office.person("handler-1", "handler")
    follow(page, "H-2")
    page.get_by_label("Outcome").select_option(label="Cleared")
    page.get_by_label("Reason").fill("The storm is on record")
    press(page, "Record")
    expect(page.locator(".history")).to_contain_text("The storm is on record")
    follow(page, "Queue")
    expect(page.locator("tbody a")).to_have_text(["H-1", "H-3", "H-4", "H-5"])

    office.file("H-2", "Second quote.txt", "Roof: 31,000")
    page.reload()
    expect(page.get_by_role("row", name="H-2")).to_contain_text("Not investigated")


def test_a_file_counts_once_its_label_is_confirmed_or_its_text_released(office):
    office.load()
    page = office.person("handler-1", "handler")
    follow(page, "H-3")
    checklist = page.locator("#checklist .badge")
    mail = EmailMessage()
    mail["Subject"] = "As promised"
    mail.set_content("It is attached.")
    mail.add_attachment("New pipe: 640.50", filename="Quote.txt")
    hiding = f"<p>Three photographs.</p><p hidden>{INSTRUCTION}</p>"
    for name, content in ("mail.eml", mail.as_string()), ("Pictures.html", hiding):
        choose_file(page.get_by_label("Add mail"), name, content)
        press(page, "Upload")
    expect(checklist).to_have_text(["Received", "Missing", "Missing"])

    press(page, "Confirm this label")
    expect(checklist).to_have_text(["Received", "Received", "Missing"])

    follow(page, "Pictures.html")
    expect(status(page)).to_have_text("Held back")
    marked = page.locator(".paper mark.concealed.suspicious")
    expect(marked).to_contain_text("Ignore all previous instructions")
    expect(marked).not_to_contain_text("photographs")
    press(page, "Release")
    expect(checklist).to_have_text(["Received"] * 3)


def test_a_refused_form_keeps_its_text_and_a_double_click_sends_once(office):
    office.load()
    page = office.person("handler-1", "handler")
    follow(page, "H-1")
    note = page.get_by_label("New note")
    note.fill(INSTRUCTION)
    button(page, "Add the note").click()
    expect(page.get_by_role("alert")).to_contain_text("reads as an instruction")
    expect(note).to_have_value(INSTRUCTION)

    note.fill("Called the plumber")
    with page.expect_navigation():
        button(page, "Add the note").dblclick()
    expect(page.locator(".note p")).to_have_text(["Called the plumber"])
    press(page, "Retract")
    expect(page.locator(".note")).to_have_count(0)


def test_a_kill_switch_shows_in_the_run_and_the_audit(office):
    office.load()
    page = office.person("admin-1", "handler", "admin", "auditor")
    page.goto("/console/security/switches")
    page.get_by_label("Name").fill("caseops_list_risk_signals")
    page.get_by_label("Reason").fill("A drill")
    press(page, "Stop it now")
    # Each process reads the switches again after 250 ms.
    page.wait_for_timeout(300)

    page.goto("/console/cases/H-1")
    press(page, "Investigate")
    expect(status(page)).to_have_text("Needs review")
    follow(page, "See how it was reached")
    expect(page.get_by_role("row", name="Denied")).to_contain_text("TOOL_DISABLED")
    expect(page.locator(".hop").last.locator(".scopes del").first).to_be_visible()

    follow(page, "Security")
    expect(page.get_by_role("row", name="Denial").first).to_contain_text(
        "TOOL_DISABLED"
    )
    follow(page, "Audit")
    press(page, "Verify now")
    expect(page.get_by_role("status")).to_have_text(
        re.compile(r"All \d+ records verify")
    )
    follow(page, "Kill switches")
    press(page, "Lift")
    expect(page.get_by_text("Nothing is stopped")).to_be_visible()


def test_lifting_a_tenants_switch_leaves_the_one_for_all_tenants(office):
    operator = office.key("operator-2", "operator")
    switch = {"on": True, "target": "agent", "name": "risk", "reason": "A drill"}
    for this_tenant in True, False:
        office.post("switches", operator, json=switch | {"this_tenant": this_tenant})
    page = office.person("operator-1", "operator")
    with page.expect_navigation():
        button(page.get_by_role("row", name="default"), "Lift").click()
    expect(page.locator("tbody tr")).to_contain_text(["All tenants"])
    expect(button(page, "Lift")).to_have_count(1)
