"""Each view and action of the console in Chromium, on a small home and on one ten times as large."""

import random
import statistics
import tempfile
from base64 import b64encode
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from itertools import count
from types import SimpleNamespace

import numpy as np

from bench.harness import print_table
from runtime.tables.ops import incidents
from runtime.tables.vision import references, vectors
from schemas.vision import Enrolment
from tests.care.home import Home
from tests.ops.browser import chromium, sign_in, visit
from tests.ops.support import Feed, turn
from tests.support.provider import Provider
from tests.support.stack import eventually
from tests.vision.support import enrol, face_pack, sample, saved
from workers.ops import records
from workers.ops.incidents import recent_jobs
from workers.vectors import unit
from workers.vision import store
from workers.vision.galleries import pack

SMALL = {"turns": 5000, "watchers": 30, "incidents": 10, "notes": 200, "subjects": 20}
RUNS = 5
VIEWS = ("Overview", "Workers", "Watchers", "Incidents", "Knowledge", "Register", "Chat")
# The time since `began` at which two frames in a row find nothing loading, working or without its pictures.
SETTLED = """async (began) => {
    const unfinished = "[aria-busy=true], button:disabled, main:empty, li:first-child .crops:empty";
    const busy = () => document.querySelector(unfinished);
    for (let calm = 0; calm < 2; calm = busy() ? 0 : calm + 1) await new Promise(requestAnimationFrame);
    return performance.now() - began;
}"""
CLICK = f"(element) => {{ const began = performance.now(); element.click(); return ({SETTLED})(began); }}"
CHOOSE = f"""(input, encoded) => {{
    const chosen = new DataTransfer();
    chosen.items.add(new File([Uint8Array.from(atob(encoded), (letter) => letter.charCodeAt(0))], "a.jpg"));
    const began = performance.now();
    input.files = chosen.files;
    input.dispatchEvent(new Event("change"));
    return ({SETTLED})(began);
}}"""


@contextmanager
def household():
    with ExitStack() as parts:
        provider, feed = parts.enter_context(Provider()), parts.enter_context(Feed())
        config = {"providers": {"main": provider.settings()}, "vision": {"face_model": str(face_pack())}}
        folder = parts.enter_context(tempfile.TemporaryDirectory())
        home = Home(folder, config, only="ingress,llm,ops,watchers,kb,vision", quiet=True)
        parts.enter_context(home)
        enrol(home, "Pilot", sample("astronaut"))
        yield SimpleNamespace(home=home, feed=feed, chance=random.Random(0), numbers=count())


def grow(yard, times):
    home, chance = yard.home, yard.chance
    more = {name: [next(yard.numbers) for _ in range(size * times)] for name, size in SMALL.items()}
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(3, 9))) for _ in range(2000)]
    notes = [{"title": f"Note {n}", "text": " ".join(chance.choices(words, k=12))} for n in more["notes"]]
    for start in range(0, len(notes), 200):
        assert home.post("/v1/kb/notes", notes[start : start + 200]).status < 300
    outlines = "".join(f'<outline text="feed-{n}" xmlUrl="{yard.feed.url}/{n}"/>' for n in more["watchers"])
    assert home.post("/v1/watchers/import", f"<opml><body>{outlines}</body></opml>".encode()).status < 300
    with home.database() as db:
        turns = [
            turn(chance.lognormvariate(8, 0.6), ago=chance.uniform(0, 30 * 86400)) for _ in more["turns"]
        ]
        records.store(db, home.settings(), turns)
        now, snapshot = datetime.now(UTC), recent_jobs(db)
        ended = {
            "subject": "a job",
            "critical": False,
            "snapshot": snapshot,
            "opened_at": now,
            "closed_at": now,
        }
        rows = [ended | {"key": f"job:{n}", "summary": f"The job {n} failed."} for n in more["incidents"]]
        db.execute(incidents.insert(), rows)
        real = db.execute(references.join(vectors).select()).first()
        for n in more["subjects"]:
            made = unit(np.random.default_rng(n).normal(size=(5, len(real.vector) // 4)))
            # Bytes after a JPEG's end make it another reference.
            new = [store.NewReference(real.crop + bytes(copy), pack(one)) for copy, one in enumerate(made)]
            store.add(db, Enrolment(name=f"Subject {n}", kind="person", images=[b""]), real.model, new)
    eventually(lambda: not home.get("/v1/kb/stats").json["pending"], 600, 0.5)


def timings(page):
    """Milliseconds by name, for one pass through every view and action."""

    def click(target):
        return target.first.evaluate(CLICK)

    def button(name):
        return page.locator("main").locator(f"button:text-is('{name}')")

    def choose(label):
        return page.get_by_label(label).evaluate(CHOOSE, b64encode(saved(sample("astronaut"))).decode())

    page.reload(wait_until="commit")
    page.wait_for_selector("h1")
    taken = {"Load the page": page.evaluate(SETTLED, 0)}
    for view in (*VIEWS[1:], VIEWS[0]):
        taken[view] = click(page.locator(f"nav a[href='#{view.lower()}']"))
    taken["Overview: 30 days"] = click(page.get_by_label("30 days"))
    visit(page, "Watchers")
    taken["Watchers: run now"] = click(button("Run now"))
    taken["Watchers: pause"] = click(button("Pause"))
    click(button("Turn on"))
    visit(page, "Incidents")
    taken["Incidents: snapshot"] = click(button("Snapshot"))
    page.keyboard.press("Escape")
    visit(page, "Knowledge")
    page.get_by_role("searchbox").fill("note about the island")
    taken["Knowledge: search"] = click(button("Search"))
    visit(page, "Register")
    taken["Register: check"] = choose("Drop a photo to check")
    assert page.locator(".box.certain").inner_text() == "Pilot"
    taken["Register: forget"] = click(page.locator("li", has_text="Pilot").get_by_role("button"))
    choose("Drop photos to enrol")
    page.get_by_label("Name").fill("Pilot")
    page.evaluate("scrollTo(0, 0)")
    taken["Register: enrol"] = click(button("Enrol"))
    assert page.locator(".success").count() == 1
    visit(page, "Chat")
    page.get_by_label("Message").fill("Hello")
    taken["Chat: send"] = click(button("Send"))
    assert page.locator(".bubble.assistant").inner_text() and not page.locator(".problem").count()
    visit(page, "Overview")
    return taken


def main():
    columns = []
    with household() as yard, chromium() as browser:
        page = browser.new_page()
        page.on("dialog", lambda question: question.accept())
        sign_in(page, yard.home)
        for times in (1, 9):
            grow(yard, times)
            _, *passes = [timings(page) for _ in range(1 + RUNS)]
            columns.append({name: statistics.median(one[name] for one in passes) for name in passes[0]})
    print_table(
        ["View or action", "ms", "ms, home ×10"],
        [[name, *(one[name] for one in columns)] for name in columns[0]],
    )
