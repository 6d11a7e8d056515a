"""Watchers and reports with the real kb worker."""

import json
import random
import re
from datetime import UTC, datetime, timedelta

import pytest

from schemas.kb import Note
from tests.support.stack import Stack, eventually
from tests.watchers.conftest import add, job, run
from tests.watchers.site import post, rss, tagged
from workers.watchers.reports import overview
from workers.watchers.trends import find_trends

WORDS = [
    f"{start}{end}" for start in ("bar", "kel", "mon", "tir", "zu") for end in ("a", "en", "ic", "om", "us")
]


def chatter(count, seed, **planted):
    """Notes of random words. `planted` gives the number of notes that mention each term."""
    chance = random.Random(seed)
    notes = [", ".join(chance.sample(WORDS, 8)) for _ in range(count)]
    for term, times in planted.items():
        for index in chance.sample(range(count), times):
            notes[index] += f". {term.replace('_', ' ')}."
    return notes


@pytest.fixture(scope="module")
def stack(tmp_path_factory, provider, hook):
    config = {"providers": {"main": provider.settings()}, "notify": {"default": [hook.address()]}}
    with Stack(
        tmp_path_factory.mktemp("know"), "ingress,watchers,llm", config, {"OMP_NUM_THREADS": "1"}
    ) as stack:
        yield stack


@pytest.fixture(scope="module")
def kb(stack):
    worker = stack.spawn("worker", "kb")
    eventually(lambda: stack.get("/v1/kb/stats").status == 200, timeout=180, every=0.2)
    return worker


def notes(stack, source):
    return stack.get(f"/v1/kb/notes?source={source}").json["notes"]


def test_items_that_came_while_the_kb_worker_was_away_reach_it_later(stack, site, provider, request):
    provider.default = "A summary."
    add(stack, "early", url=site.serve("/early", rss(post("lighthouse", hours_ago=5))), tags="sea")
    assert run(stack, "early")["sent"] == 1
    assert stack.post("/v1/jobs/daily-digest/run").error["code"] == "no_worker"
    request.getfixturevalue("kb")
    (note,) = eventually(lambda: notes(stack, "early"))
    assert (note["url"], note["text"]) == (
        "https://example.org/lighthouse",
        "A summary.\n\nAll about lighthouse.",
    )
    assert "sea" in note["tags"]
    assert datetime.now(UTC) - datetime.fromisoformat(note["date"]) > timedelta(hours=4)


def test_interests_rank_a_digest_and_an_unchanged_feed_costs_no_model_call(stack, kb, site, hook, provider):
    posts = [
        post("Sourdough", "How to keep a starter alive and bake crusty bread."),
        post("Chess openings", "A repertoire against the Sicilian defence."),
        post("Box rates soar", "Ocean carriers raise container prices as ports clog.", hours_ago=9),
    ]
    add(stack, "ranked", url=site.serve("/ranked", tagged(rss(*posts))), interests="sea freight", limit=1)
    assert run(stack, "ranked")["warnings"] == []
    assert "Box rates soar" in hook.digest("ranked")
    eventually(lambda: "kind=kb.embed" in stack.log)
    provider.script()
    run(stack, "ranked")
    site.serve("/ranked", rss(*reversed(posts)))  # Another body, without an ETag, and the same items.
    assert run(stack, "ranked")["fetched"] == 3
    assert provider.requests == [] and stack.log.count("kind=kb.embed") == 1


def test_a_report_is_kept_as_a_note_that_later_reports_do_not_feed_on(stack, kb, hook, provider):
    stack.post("/v1/kb/notes", {"title": "Boiler service", "text": "Book it before winter."})
    first = run(stack, "daily-digest")
    assert "Boiler service" in first["text"] and first["text"] in hook.digest("Daily digest")
    assert eventually(lambda: notes(stack, "reports"))[0]["generated"]
    assert "Daily digest" not in run(stack, "daily-digest")["text"]
    provider.script("Fine [1].")
    run(stack, "evening-digest")
    material = provider.requests[0]["messages"][-1]["content"]
    assert "Boiler service" in material and "Daily digest" not in material


def test_every_citation_of_a_review_resolves_to_its_note(stack, kb, provider):
    stack.post("/v1/kb/notes", {"title": "Roof repair", "text": "The quote came in."})

    def review(body):
        sources = json.loads(body["messages"][-1]["content"])
        number = next(one["number"] for one in sources if one["title"] == "Roof repair")
        return f"- Decide on the roof [{number}]\n- A crisis [999]"

    provider.script(review)
    text = run(stack, "weekly-review")["text"]
    cited, listed, note = re.fullmatch(
        r"- Decide on the roof (\S+)\n\n(\S+) Roof repair \(note (\S+)\)", text
    ).groups()
    assert cited == listed and stack.get(f"/v1/kb/notes/{note}").json["title"] == "Roof repair"

    provider.script("## Highlights")
    assert run(stack, "weekly-review")["text"].startswith("(No review;")


def test_the_duplicate_report_names_near_copies_and_folder_indexing_is_scheduled(stack, kb):
    text = " ".join(f"step{n}" for n in range(80))
    stack.post("/v1/kb/notes", [{"title": "Plan", "text": text}, {"title": "Plan", "text": f"{text} end"}])
    assert eventually(lambda: run(stack, "duplicate-report")["text"], 120, 1).count("- Plan (note") == 2
    assert job(stack, "folder-index")["enabled"] and job(stack, "media-index")["enabled"]
    assert run(stack, "folder-index")["problems"] == []


def test_the_trend_report_finds_planted_trends(stack, kb):
    weeks = {10: chatter(30, 1, airships=10, tariffs=2), 3: chatter(30, 2, solid_batteries=6, tariffs=12)}
    dated = [
        {"title": str(n), "text": text, "date": (datetime.now(UTC) - timedelta(days=days)).isoformat()}
        for days, texts in weeks.items()
        for n, text in enumerate(texts)
    ]
    assert stack.post("/v1/kb/notes", dated).status < 300
    text = run(stack, "trend-report")["text"]
    for heading, line in [
        ("New", "solid batteries: 0 → 6"),
        ("Rising", "tariffs: 2 → 12"),
        ("Fading", "airships: 10 → 0"),
    ]:
        number = re.search(rf"{heading}\n- {line} notes \[(\d+)\]", text)[1]
        note = re.search(rf"^\[{number}\] .*\(note (\S+)\)", text, re.MULTILINE)[1]
        assert line.partition(":")[0] in stack.get(f"/v1/kb/notes/{note}").json["text"]


def test_a_digest_shows_no_local_path_and_lists_no_bare_photo():
    def note(title, kind, text):
        about = {"tags": [], "source": "files", "url": f"file:///home/me/{title}", "generated": False}
        return Note(id="7", title=title, text=text, kind=kind, date=0, added_at=0, **about)

    listed = overview([note("IMG_1", "photo", ""), note("Lease", "text", "Three months.")], 2)
    assert listed == "New notes: 2 (files 2)\n\n[1] Lease (note 7)"


def test_a_busier_week_or_one_wordy_note_is_no_trend_and_chinese_terms_are_found():
    week = chatter(40, 3)
    assert find_trends(week, [*week * 3, "zeppelin " * 99]) == {"New": [], "Rising": [], "Fading": []}
    news = [f"{start}固态电池{end}" for start, end in zip("甲乙丙丁戊", "子丑寅卯辰", strict=True)]
    assert [trend.term for trend in find_trends(week, [*week, *news])["New"]] == ["固态电池"]
