"""From a feed to a chat, on real processes. No kb worker runs here."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from email.utils import format_datetime

import pytest
import yaml

from schemas.watchers import Item, Watcher
from tests.support.provider import fails, says
from tests.support.stack import Stack, eventually
from tests.watchers.conftest import add, job, run
from tests.watchers.site import BLOCK_PAGE, Site, hang, post, rss, status, tagged
from workers.watchers.choose import wanted


@pytest.fixture(scope="module")
def stack(tmp_path_factory, provider, hook):
    config = {
        "providers": {"main": provider.settings()},
        "notify": {"default": [hook.address()], "mute": []},
        "watch": {"language": "German"},
    }
    with Stack(tmp_path_factory.mktemp("watchers"), "ingress,watchers,llm", config) as stack:
        yield stack


@pytest.fixture(autouse=True)
def summarising(provider):
    provider.script()
    provider.default = "Eine Zusammenfassung."


def follow(stack, site, name, *posts, **keys):
    """A watcher that is past its first run, and whose feed now holds the posts."""
    add(stack, name, url=site.serve(f"/{name}", rss()), **keys)
    run(stack, name)
    site.serve(f"/{name}", rss(*posts))


def waiting_notes(stack, name):
    with closing(sqlite3.connect(stack.home / "clawyard.db")) as database:
        notes = [json.loads(note) for (note,) in database.execute("SELECT note FROM watch_notes")]
    return [note for note in notes if note["source"] == name]


def test_nothing_is_watched_or_reported_until_the_user_asks(stack):
    built_in = [one for one in stack.get("/v1/jobs").json["jobs"] if one["kind"] == "watchers.report"]
    assert len(built_in) == 5 and not any(one["enabled"] for one in built_in)
    assert job(stack, "folder-index") is None


def test_the_first_run_sends_the_newest_five_and_later_runs_send_each_new_item_once(
    stack, site, hook, provider
):
    old = [post(f"old {n}", hours_ago=100 - n) for n in range(12)]
    add(stack, "blog", url=site.serve("/blog", tagged(rss(*old))))
    assert run(stack, "blog") == {"fetched": 12, "new": 5, "sent": 5, "warnings": []}
    first = hook.digest("blog")
    assert [n for n in range(12) if f"/old-{n}\n" in first + "\n"] == [7, 8, 9, 10, 11]
    assert first.count("Eine Zusammenfassung.") == len(provider.requests) == 5
    assert "German" in provider.requests[0]["messages"][0]["content"]

    assert run(stack, "blog")["new"] == 0
    assert len(provider.requests) == 5

    site.serve("/blog", tagged(rss(*[post(f"new {n}") for n in range(30)], *old)))
    assert run(stack, "blog")["sent"] == 30
    second = hook.digest("blog", 2) + "\n"
    assert [second.count(f"/new-{n}\n") for n in range(30)] == [1] * 30 and "old" not in second
    assert len(provider.requests) == 15
    assert len(waiting_notes(stack, "blog")) == 35


def test_a_bad_answer_spoils_only_its_own_item_and_the_model_supplies_no_link(stack, site, hook, provider):
    answers = {
        "cut": says("Es beginnt und", finish="length"),
        "json": '{"summary": "x"}',
        "linked": "Siehe [hier](https://evil.example/a), www.evil.example/b, evil.example und llama.cpp.",
    }
    provider.default = lambda body: answers[json.loads(body["messages"][-1]["content"])["title"]]
    follow(stack, site, "mixed", *[post(name, f"The {name} abstract on llama.cpp") for name in answers])
    run(stack, "mixed")
    digest = hook.digest("mixed")
    for name in ("cut", "json"):
        assert f"(No summary; from its abstract) The {name} abstract" in digest
    assert "Siehe hier" in digest and "und llama.cpp." in digest and "evil.example" not in digest


def test_feed_text_cannot_ping_a_group_or_inject_markup(stack, site, hook):
    title = "@everyone <!channel> [click](https://example.org/x) **now** MEDIA:/tmp/a"
    follow(stack, site, "loud", post("a", title=title, link="https://example.org/@here"), summarize=False)
    run(stack, "loud")
    digest = hook.digest("loud")
    assert "everyone" in digest
    assert [bad for bad in ("@everyone", "@here", "<!", "](", "**", "MEDIA:") if bad in digest] == []


def test_a_prompt_gives_one_analysis_whose_citations_all_resolve(stack, site, hook, provider):
    provider.script("Indicators\nRates rose [1].\nInvented [7].\nLeads\n★★★★ Acme expands [2]")
    url = site.serve("/trade", rss(post("rates"), post("acme", hours_ago=2)))
    add(stack, "freight", preset="freight", url=url, topic="default")
    run(stack, "freight")
    digest = hook.digest("freight")
    assert "★★★★ Acme expands [2]" in digest and "[2] acme https://example.org/acme" in digest
    assert "Invented" not in digest
    (request,) = provider.requests
    assert "three tiers" in request["messages"][0]["content"]
    assert sorted(note["generated"] for note in waiting_notes(stack, "freight")) == [False, False, True]


def test_an_analysis_without_sources_gives_way_to_the_abstracts(stack, site, hook, provider):
    provider.default = "## Highlights"
    follow(stack, site, "bees", post("hives"), prompt="Advise a beekeeper.")
    assert "cites none" in run(stack, "bees")["warnings"][0]
    assert "(No summary; from its abstract) All about hives." in hook.digest("bees")


def test_one_article_found_by_eight_watchers_at_once_is_sent_once(stack, site):
    links = ["https://arxiv.org/abs/2601.11111v2", "https://huggingface.co/papers/2601.11111"]
    pages = ["https://www.example.org/story/?utm_source=x", "http://example.org/story"]
    names = [f"twin{n}" for n in range(8)]
    for n, name in enumerate(names):
        posts = post(f"paper {n}", link=links[n % 2]), post(f"story {n}", link=pages[n % 2])
        follow(stack, site, name, *posts, summarize=False)
    with ThreadPoolExecutor(8) as pool:
        assert sum(result["sent"] for result in pool.map(lambda name: run(stack, name), names)) == 2


def test_entries_that_share_a_link_are_all_news_and_a_changed_guid_is_not(stack, site):
    log = "https://example.org/changelog"
    follow(stack, site, "log", first := post("v1", link=log), summarize=False)
    assert run(stack, "log")["sent"] == 1
    site.serve("/log", rss(post("v3", link=log, guid=None), post("v2", link=log), first | {"guid": "z"}))
    assert run(stack, "log")["sent"] == 2


def test_a_recurring_entry_is_news_each_time(stack, site):
    follow(stack, site, "bins", post("Bins tomorrow", guid="1", hours_ago=168), summarize=False)
    assert run(stack, "bins")["sent"] == 1
    site.serve("/bins", rss(post("Bins tomorrow", guid="2")))
    assert run(stack, "bins")["sent"] == 1


@pytest.mark.parametrize(("name", "date"), [("dated", {}), ("undated", {"pubDate": None})])
def test_a_feed_of_one_entry_with_no_guid_and_a_constant_link_yields_each(stack, site, name, date):
    same = {"guid": None, "link": f"https://example.org/forecast/{name}", **date}
    follow(stack, site, name, post("Forecast", "Sun", hours_ago=25, **same), summarize=False)
    assert run(stack, name)["sent"] == 1
    site.serve(f"/{name}", rss(post("Forecast", "Storm", **same)))
    assert [run(stack, name)["sent"] for _ in range(2)] == [1, 0]


def test_only_entry_that_is_dated_anew_at_each_request_is_sent_once(stack, site):
    dates = [format_datetime(datetime.now(UTC).replace(minute=minute)) for minute in (0, 1)]
    first, second = (post("Open", guid=None, pubDate=date) for date in dates)
    follow(stack, site, "door", first, summarize=False)
    assert run(stack, "door")["sent"] == 1
    site.serve("/door", rss(second))
    assert run(stack, "door")["sent"] == 0


def test_items_past_the_limit_are_filed_and_another_watcher_may_still_send_them(stack, site, hook):
    posts = [post(f"capped {n}", hours_ago=n + 1) for n in range(3)]
    follow(stack, site, "capped", *posts, limit=1, summarize=False)
    assert run(stack, "capped")["sent"] == 1
    assert hook.digest("capped").startswith("capped: 1 new, and 2 more in the knowledge base")
    follow(stack, site, "curated", *posts[:2], summarize=False)
    assert run(stack, "curated")["sent"] == 1
    assert (len(waiting_notes(stack, "capped")), waiting_notes(stack, "curated")) == (3, [])


def test_a_story_is_sent_when_it_reaches_its_points(stack, site):
    pages = [{"hits": [{"objectID": "1", "title": "Rising", "points": points}]} for points in (20, 200)]
    site.serve("/api/v1/search_by_date", *pages)
    add(stack, "news", preset="hn", base_url=site.url)
    assert [run(stack, "news")["sent"] for _ in range(3)] == [0, 1, 0]
    for points, shown in [(100, True), (300, False)]:
        tried = stack.cli("watch", "add", "hn", "--base-url", site.url, "--min-points", points, "--dry-run")
        assert ("Rising" in tried.stdout) == shown


def test_a_page_that_flips_back_and_forth_reports_every_change(stack, site, hook):
    add(stack, "stock", source="page", url=site.serve("/stock", "<p>Sold out"))
    counts = []
    for text in ["Sold out", "In stock", "Sold out", "In stock"]:
        site.serve("/stock", f"<p>{text}")
        counts.append(run(stack, "stock")["sent"])
    assert counts == [0, 1, 1, 1]
    assert "Removed: Sold out\nAdded: In stock" in hook.digest("stock", 3)


@pytest.mark.parametrize(
    ("phrase", "title", "kept"),
    [
        ("ai", "AI-powered search", True),
        ("ai", "He said it again", False),
        ("ai", "新的AI模型", True),
        ("运价", "本周海运运价上涨", True),
        ("C++", "Modern C++ in 2026", True),
        ("C++", "Modern C in 2026", False),
        ("open source", "An open-source tool", True),
        ("über", "Darüber hinaus", False),
    ],
)
def test_filters_match_whole_words(phrase, title, kept):
    item, url = Item(id="1", title=title), "https://example.org"
    assert wanted(item, Watcher(url=url, include=phrase)) is kept
    assert wanted(item, Watcher(url=url, exclude=phrase)) is not kept


def test_without_the_kb_worker_items_go_out_unranked(stack, site):
    follow(
        stack, site, "ranked", post("r1"), post("r2"), interests="boats", min_relevance=0.5, summarize=False
    )
    result = run(stack, "ranked")
    assert result["sent"] == 2 and "not ranked" in result["warnings"][0]


def test_a_topic_without_a_channel_says_so(stack, site):
    follow(stack, site, "quiet", post("unheard"), topic="mute", summarize=False)
    result = run(stack, "quiet")
    assert (result["new"], result["sent"]) == (1, 0) and "no channel" in result["warnings"][0]


def test_a_failure_shows_in_the_job_list_until_the_next_good_run(stack, site):
    follow(stack, site, "flaky")
    site.serve("/flaky", BLOCK_PAGE)
    assert stack.post("/v1/jobs/flaky/run").error["code"] == "source_blocked"
    failed = stack.cli("jobs", "run", "flaky", check=False)
    assert failed.returncode == 1 and "block page" in failed.stderr
    assert "failed (2 in a row): 127.0.0.1 sent a web page" in stack.cli("jobs", "list").stdout
    site.serve("/flaky", rss())
    run(stack, "flaky")
    assert (job(stack, "flaky")["outcome"], job(stack, "flaky")["failures"]) == ("ok", 0)


def test_a_hanging_feed_holds_up_no_other_and_never_overlaps_itself(stack, site):
    follow(stack, site, "dead")
    follow(stack, site, "alive", post("pulse"), summarize=False)
    site.serve("/dead", hang)
    before = len(site.requests("/dead"))
    assert [stack.post("/v1/jobs/dead/run?wait=false").status for _ in range(3)] == [202] * 3
    eventually(lambda: len(site.requests("/dead")) > before)
    assert run(stack, "alive")["sent"] == 1
    assert job(stack, "dead")["activity"] == "running" and len(site.requests("/dead")) == before + 1


def test_the_command_line_finds_a_sites_feed_and_a_dry_run_stores_nothing(stack, site, provider):
    site.serve("/posts.xml", rss(post("found")))
    url = site.serve("/", '<html><link rel="alternate" type="application/rss+xml" href="posts.xml">')
    tried = stack.cli("watch", "add", url, "--name", "site", "--dry-run").stdout
    assert "found  https://example.org/found" in tried
    assert job(stack, "site") is None and provider.requests == []
    stack.cli("watch", "add", url, "--name", "site", "--schedule", "0 8 * * 0")
    assert f"{site.url}/posts.xml" in stack.cli("watch", "list").stdout
    assert stack.cli("jobs", "run", "site").stdout == "site: fetched 1, new 1, sent 1\n"
    assert stack.cli("jobs", "disable", "site").stdout == "site is off.\n"
    assert "runs next at Sun" in stack.cli("jobs", "enable", "site").stdout
    stack.cli("watch", "remove", "site")
    assert job(stack, "site") is None


@pytest.mark.parametrize(
    "broken", ["", rss(post("cut"))[:-20], '{"items": [],}'], ids=["empty", "cut", "json"]
)
def test_a_broken_feed_is_refused_and_not_exchanged_for_another_of_its_site(stack, site, broken):
    site.serve("/feed.xml", rss(post("everything else")))
    refused = stack.post("/v1/watchers", {"url": site.serve("/topics/ships.xml", broken)})
    assert refused.status == 502 and "cut off" in refused.error["message"]


def test_a_site_cannot_announce_a_feed_on_another_private_server(stack, site):
    with Site() as inner:
        link = f'<link rel=alternate type="application/atom+xml" href="{inner.serve("/feed", rss())}">'
        refused = stack.post("/v1/watchers", {"url": site.serve("/", f"<html>{link}")})
        assert refused.error["code"] == "private_address" and inner.asked == []


def test_a_repository_may_be_named_by_its_address():
    assert (
        Watcher(source="github_releases", repo="https://github.com/python/cpython/").repo == "python/cpython"
    )


def test_a_preset_is_added_and_removed_as_one_and_keeps_its_own_schedules(stack, site):
    added = stack.post("/v1/watchers", {"preset": "papers", "base_url": site.url, "enabled": False}).json
    assert len({one["watcher"]["schedule"] for one in added["watchers"]}) == 5
    assert stack.post("/v1/watchers", {"preset": "papers", "base_url": site.url}).status == 409
    assert len(stack.request("DELETE", "/v1/watchers/papers").json["removed"]) == 5


def test_opml_import_names_each_feed_and_says_what_it_skipped(stack, site, tmp_path):
    feeds = f'<outline text="Café & Co" xmlUrl="feed:{site.url}/a?x=1&y=2"/>'
    feeds += '<outline text="Bad" xmlUrl="ftp://x"/>'
    opml = f'<opml><body><outline text="Food">{feeds}</outline></body></opml>'
    (tmp_path / "feeds.opml").write_text(opml, encoding="utf-16")
    imported = json.loads(stack.cli("watch", "import", tmp_path / "feeds.opml", "--json").stdout)
    (one,) = imported["watchers"]
    assert (one["name"], one["watcher"]["url"]) == ("café-co", [f"{site.url}/a?x=1&y=2"])
    assert one["watcher"]["tags"] == ["Food"] and "Skipped `Bad`" in imported["warnings"][0]
    assert stack.post("/v1/watchers/import", opml.encode()).json["watchers"] == []
    assert stack.post("/v1/watchers/import", opml.encode()[:-9]).status == 400
    stack.cli("watch", "remove", "café-co")


def test_bad_requests_are_refused_with_their_cause(stack, site):
    page = site.serve("/plain", "<html><p>No feed")
    for body, words in [
        ({"url": "ftp://example.org"}, "http://"),
        ({"url": page}, "announces none"),
        ({"url": page, "schedule": "0 25 * * *"}, "`25` is no hour"),
        ({"url": page, "name": "a/b"}, "a name has"),
        ({"url": page, "source": "page", "selector": "p["}, "no CSS selector"),
        ({"url": site.serve("/gone", status(410))}, "HTTP 410"),
        ({"url": site.serve("/ok", rss()), "name": "daily-digest"}, "is taken"),
        ({"source": "arxiv"}, "needs `query`"),
        ({"source": "github_issues", "repo": "owner/.."}, "owner/name"),
    ]:
        refused = stack.post("/v1/watchers", body)
        assert refused.status in (400, 409, 502) and words in refused.error["message"]
    assert "Did you mean daily-digest" in stack.post("/v1/jobs/daily/run").error["message"]
    assert stack.get("/v1/jobs", role="openclaw").status == 403


def test_config_yaml_applies_without_a_restart_and_a_mistake_keeps_the_last_good_one(stack, site):
    file = stack.home / "config.yaml"
    file.write_text(
        yaml.safe_dump(stack.config | {"watchers": {"mine": {"url": site.serve("/mine", rss())}}})
    )
    assert job(stack, "mine")["origin"] == "config"
    assert stack.request("DELETE", "/v1/watchers/mine").status == 409
    file.write_text("watchers: {mine: {ulr: x}}")
    assert "did you mean `url`" in stack.get("/v1/jobs").json["warnings"][0]
    assert run(stack, "mine")["new"] == 0
    file.write_text(yaml.safe_dump(stack.config))
    assert job(stack, "mine") is None


def test_when_the_model_is_down_items_go_out_with_their_own_abstracts(stack, site, hook, provider):
    provider.default = lambda _: fails(500)
    follow(stack, site, "outage", *[post(f"storm {n}") for n in range(8)])
    result = run(stack, "outage")
    assert result["sent"] == 8 and "without the model" in result["warnings"][0]
    assert hook.digest("outage").count("(No summary; from its abstract) All about storm") == 8
