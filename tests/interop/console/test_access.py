"""The console by keyboard, in Chinese and on a phone."""

from playwright.sync_api import expect

from .office import EVERY_ROLE, INSTRUCTION, crawl, follow, press, status


def tab_to(page, target):
    for _ in range(60):
        page.keyboard.press("Tab")
        if target.evaluate("it => it === document.activeElement"):
            expect(target).to_have_css("outline-style", "solid")
            return
    raise AssertionError(f"Tab does not reach {target}")


def enter(page, role, name):
    tab_to(page, page.get_by_role(role, name=name).first)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_the_keyboard_alone_triages_reviews_and_approves(office, mailbox):
    office.load()
    page = office.person("handler-1", "handler")
    page.keyboard.press("Tab")
    expect(page.get_by_text("Skip to the content")).to_be_in_viewport()
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_be_focused()
    enter(page, "button", "Investigate them")
    enter(page, "link", "H-3")

    tab_to(page, page.get_by_label("Outcome"))
    page.keyboard.type("Wait")
    page.keyboard.press("Tab")
    page.keyboard.type("We asked for the estimate")
    enter(page, "button", "Record")
    expect(page.locator(".history")).to_contain_text("Waiting for the claimant")

    tab_to(page, page.get_by_text("A letter in your own words"))
    page.keyboard.press("Enter")
    for text in "Your claim", "Please send the estimate.":
        page.keyboard.press("Tab")
        page.keyboard.type(text)
    page.keyboard.press("Tab")
    with page.expect_navigation():
        page.keyboard.press("Space")

    approver = office.person("approver-1", "approver")
    enter(approver, "link", "Approvals")
    enter(approver, "link", "Send a letter")
    expect(approver.get_by_text("The proposer's own words")).to_be_visible()
    enter(approver, "button", "Approve")
    assert [letter["Subject"] for letter in mailbox] == ["Your claim"]
    enter(approver, "button", "Sign out")
    expect(approver.get_by_label("API key")).to_be_focused()


def test_chinese_reaches_the_verdict_and_the_letter(office, mailbox):
    office.load()
    page = office.person("handler-1", "handler", locale="zh-CN")
    follow(page, "H-3")
    press(page, "开始调查")
    expect(page.locator(".verdict")).to_contain_text("缺少材料")
    expect(page.locator("#risk")).to_contain_text("不低于 10,000")
    press(page, "申请发送补充材料通知")
    subject = page.locator(".words h3").inner_text()
    assert "材料" in subject

    approver = office.person("approver-1", "approver")
    approver.goto(page.url)
    follow(approver, "简体中文")
    press(approver, "批准")
    expect(status(approver)).to_have_text("已执行")
    assert [letter["Subject"] for letter in mailbox] == [subject]


FAULTS = """() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const cut = all("html, .card, .hop").filter(it => it.scrollWidth > it.clientWidth + 1);
  const nameless = all("input:not([type=hidden]), select, textarea").filter(it => !it.labels.length);
  return [...cut, ...nameless].map(it => it.outerHTML.slice(0, 120));
}"""


def test_every_page_fits_its_screen_and_labels_its_fields(office):
    office.load("case_id,amount,claimant_email\nH-1,900,h1@example.test\n")
    office.file("H-1", "Quote.txt", INSTRUCTION)
    office.caseops.run("investigate", "H-1")
    office.propose("H-1", "request_missing_documents")
    page = office.person("all-1", *EVERY_ROLE)
    seen = []
    for path in crawl(page, "/console"):
        seen.append(path)
        for width in 390, 1280:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(FAULTS) == [], (path, width)
    for kind in "/runs/", "/documents/", "/approvals/", "/tools":
        assert any(kind in path for path in seen), kind
