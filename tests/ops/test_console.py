"""The console in real Chromium, on real workers."""

import base64
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from aiohttp import web
from playwright.sync_api import expect

from runtime.database import Database
from runtime.settings import Settings
from schemas.vision import Enrolment
from tests.ops.browser import chromium, sign_in, visit
from tests.ops.support import HURRIED, Feed, hand_in, open_incidents, turn
from tests.support.provider import CUT, LoopbackServer, Provider, chunk, says
from tests.support.stack import Stack, eventually
from tests.vision.support import face_pack, sample, saved, scene
from workers.vision import store

PAGES = ["Overview", "Workers", "Watchers", "Incidents", "Knowledge", "Register", "Chat"]
MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


class OtherSite(LoopbackServer):
    """A page on another port, whose form posts well-formed JSON to the same path of the target."""

    target = ""

    async def handle(self, request):
        field = """<input name='{"section": "notes", "text": "a' value='b"}'>"""
        form = f"<form method=post enctype=text/plain action={self.target}{request.path}>{field}<button>Go"
        return web.Response(text=form, content_type="text/html")


@pytest.fixture(scope="module")
def yard(tmp_path_factory):
    with ExitStack() as parts:
        provider, feed, site = map(parts.enter_context, (Provider(), Feed(), OtherSite()))
        config = {
            "providers": {"main": provider.settings()},
            "vision": {"face_model": str(face_pack())},
            "kb": {"english_model": None},
            "ops": {"watchdog": HURRIED | {"part_down_s": 120}},
            "scheduler": {"jobs": {"backpu": True}},
        }
        home = tmp_path_factory.mktemp("home")
        stack = parts.enter_context(Stack(home, "ingress,llm,ops,watchers,kb,vision", config))
        site.target = stack.url
        yield SimpleNamespace(stack=stack, provider=provider, feed=feed, site=site)


# Playwright keeps an event loop running while it is open, so it must not outlive this module.
@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def stranger(browser, yard):
    """A page that is not signed in. It must throw nothing, and ask nobody but the stack."""
    with browser.new_context() as context:
        page, troubles = context.new_page(), []
        own = (yard.stack.url, f"blob:{yard.stack.url}", yard.site.url)
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("request", lambda request: request.url.startswith(own) or troubles.append(request.url))
        page.on("console", lambda line: "Content Security Policy" in line.text and troubles.append(line.text))
        yield page
    assert troubles == []


@pytest.fixture
def page(stranger, yard):
    sign_in(stranger, yard.stack)
    return stranger


def drop(page, label, image):
    files = page.evaluate_handle(
        """(encoded) => {
            const transfer = new DataTransfer();
            const bytes = Uint8Array.from(atob(encoded), (letter) => letter.charCodeAt(0));
            transfer.items.add(new File([bytes], "photo.jpg", { type: "image/jpeg" }));
            return transfer;
        }""",
        base64.b64encode(saved(image)).decode(),
    )
    page.locator("label.drop", has_text=label).dispatch_event("drop", {"dataTransfer": files})


def test_a_new_installation_says_what_to_do_on_every_page(page):
    expect(page.locator(".level .pill")).to_have_text(["no data"] * 5)
    for name, advice in {
        "Overview": "clawyard connect openclaw",
        "Watchers": "clawyard watch add",
        "Incidents": "notify.alerts",
        "Knowledge": "clawyard kb add",
        "Register": "Nobody is enrolled",
    }.items():
        visit(page, name)
        expect(page.locator("main")).to_contain_text(advice)


def test_the_console_and_its_files_are_the_owners(yard):
    for path in ("/console", "/console/files/app.js"):
        assert [yard.stack.get(path, role=role).status for role in (None, "chat", "owner")] == [401, 401, 200]
    assert yard.stack.get("/console/files/..%2Fauth.py").status == 404


def test_a_link_signs_in_once(yard, stranger):
    link = yard.stack.cli("console", "--print").stdout.split()[-1]
    assert yard.stack.token() not in link
    stranger.goto(link)
    stranger.get_by_role("button", name="Sign out").click()
    expect(stranger.get_by_label("Token")).to_be_visible()
    stranger.goto(link)
    expect(stranger.get_by_role("alert")).to_contain_text("used or is too old")


def test_only_the_owners_token_signs_in(yard, stranger):
    def offer(role):
        stranger.get_by_label("Token").fill(yard.stack.token(role))
        stranger.keyboard.press("Enter")

    stranger.goto(f"{yard.stack.url}/console")
    offer("chat")
    expect(stranger.get_by_role("alert")).to_contain_text("not the owner's token")
    offer("owner")
    expect(stranger.get_by_role("heading", name="Overview")).to_be_visible()


@pytest.mark.parametrize(("path", "refusal"), [("/v1/status", 401), ("/console/session", 403)])
def test_another_site_cannot_post_through_a_signed_in_browser(page, yard, path, refusal):
    page.goto(yard.site.url + path)
    with page.expect_response(yard.stack.url + path) as answer:
        page.get_by_role("button").click()
    assert answer.value.status == refusal
    assert yard.stack.get("/v1/status").json["notes"] == []


def test_the_overview_charts_the_chosen_window(page, yard):
    hand_in(yard.stack, [turn(ms=45_000, ago=3 * 3600), turn(ms=2000, ago=600)])
    eventually(lambda: yard.stack.get("/v1/slo").json["turns"] == 2)
    page.reload()
    latency = page.locator(".level", has_text="Latency").locator(".figure")
    expect(latency).to_have_text("45 smissed")
    expect(page.locator(".column i")).to_have_count(2)
    page.get_by_label("1 h").check()
    expect(latency).to_have_text("2 smet")
    expect(page.locator(".column i")).to_have_count(1)


def test_run_now_runs_a_watcher_and_its_failure_becomes_an_incident(page, yard):
    yard.stack.post("/v1/watchers", {"name": "blog", "url": yard.feed.url, "summarize": False})
    yard.stack.post("/v1/watchers", {"name": "another", "url": f"{yard.feed.url}/another"})
    visit(page, "Watchers")
    expect(page.locator(".caution").first).to_contain_text("backpu: there is no such job")
    row = page.locator("li", has_text="blog")
    row.get_by_role("button", name="Run now").click()
    expect(page.locator("#toasts")).to_contain_text("blog: 1 new of 1")
    eventually(lambda: b'kind="watchers.run"' in yard.stack.get("/metrics").body)
    yard.feed.status = 404
    row.get_by_role("button", name="Run now").click()
    expect(page.locator("main li").first.locator(".failure")).to_contain_text("404")
    eventually(lambda: open_incidents(yard.stack))
    visit(page, "Incidents")
    page.locator("li", has_text="watcher blog failed").get_by_role("button", name="Snapshot").click()
    expect(page.get_by_role("dialog")).to_contain_text("watchers-runs")
    page.set_viewport_size({"width": 360, "height": 740})
    job = page.locator("dialog td").get_by_text("watchers.run", exact=True).first
    assert job.bounding_box()["height"] < 30, "on a phone, a job's name stays on one line"


def test_a_view_that_answers_more_slowly_than_it_refreshes_is_shown(page):
    held = []
    page.clock.install()
    page.route("**/v1/jobs", lambda route: held.append(route))
    with page.expect_request("**/v1/jobs"):
        page.locator("nav").get_by_role("link", name="Watchers").click()
    page.clock.run_for(11_000)
    eventually(lambda: page.title() and held)[0].continue_()
    expect(page.get_by_role("heading", name="Sources")).to_be_visible()


def test_stored_text_stays_text(page, yard):
    yard.stack.post("/v1/status", {"section": "focus", "text": MARKUP})
    yard.stack.post(
        "/v1/kb/notes", {"title": MARKUP, "text": "The ferry leaves at dawn.", "url": "javascript:alert(1)"}
    )
    page.reload()
    expect(page.locator(".focus")).to_have_text(MARKUP)
    visit(page, "Knowledge")
    page.get_by_role("searchbox").fill("ferry")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Results")).to_be_visible()
    expect(page.locator(".hits strong").first).to_have_text(MARKUP)
    expect(page.locator(".hits li").first.locator("a, img, b")).to_have_count(0)


def test_a_dropped_photo_enrols_and_a_check_draws_the_box_on_the_face(page):
    visit(page, "Register")
    drop(page, "enrol", sample("astronaut"))
    page.get_by_label("Name").fill("Pilot")
    page.get_by_role("button", name="Enrol", exact=True).click()
    expect(page.locator("li", has_text="Pilot").locator("img")).to_be_visible()
    drop(page, "check", scene((sample("astronaut"), 900, 300, 512)))
    expect(page.locator(".box.certain")).to_have_text("Pilot")
    page.locator("figure img").evaluate("(photo) => photo.decode()")
    photo, box = (page.locator(selector).bounding_box() for selector in ("figure img", ".box.certain"))
    scale = 1500 / photo["width"]
    centre = [(box[at] + box[size] / 2 - photo[at]) * scale for at, size in (("x", "width"), ("y", "height"))]
    assert centre == pytest.approx([900 + 225, 300 + 120], abs=30)
    page.on("dialog", lambda question: question.accept())
    page.get_by_role("button", name="Forget").click()
    expect(page.locator("main")).to_contain_text("Nobody is enrolled")


def test_a_long_register_fetches_only_the_pictures_in_view(page, yard):
    database = Database(Settings(database_url=f"sqlite:///{yard.stack.home}/clawyard.db"))
    crop = store.NewReference(saved(sample("cup").resize((8, 8))), bytes(4))
    with database.transaction() as db:
        for number in range(10, 70):
            store.add(db, Enrolment(name=f"Cup {number}", kind="object", images=[b""]), "none", [crop])
    database.engine.dispose()
    visit(page, "Register")
    expect(page.locator("li", has_text="Cup 10").locator("img")).to_be_visible()
    assert page.locator("li img").count() < 20
    page.get_by_text("Cup 69").scroll_into_view_if_needed()
    expect(page.locator("li", has_text="Cup 69").locator("img")).to_be_visible()


def test_the_chat_keeps_its_history_and_shows_a_broken_answer_as_broken(page, yard):
    yard.provider.script(says("Grüße, ", MARKUP), [chunk(content="Half of"), 0.2, CUT])
    visit(page, "Chat")
    for text, answer in (("One", f"Grüße, {MARKUP}"), ("Two", "Half of")):
        page.get_by_label("Message").fill(text)
        page.get_by_role("button", name="Send").click()
        expect(page.locator(".bubble.assistant").last).to_have_text(answer)
    expect(page.get_by_role("alert")).to_be_visible()
    assert [message["role"] for message in yard.provider.requests[1]["messages"]] == [
        "user",
        "assistant",
        "user",
    ]


def test_every_page_fits_a_phone_in_the_dark(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    for name in PAGES:
        visit(page, name)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, name
    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 20, 18)")
