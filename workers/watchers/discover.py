"""Finds what to follow: a site's feed from its address, and the feeds in an OPML file."""

import re
from contextlib import suppress

from bs4.dammit import UnicodeDammit
from yarl import URL

from schemas.errors import BadRequest
from schemas.watchers import Watcher
from workers.watchers.addresses import same_site
from workers.watchers.fetch import Fetcher, Reply, SourceError
from workers.watchers.markup import html_tree, name_of, one_line, xml_tree
from workers.watchers.sources import SOURCES
from workers.watchers.syndication import read_feed
from workers.watchers.visit import Visit

MAX_ANNOUNCED = 5
_FEED_TYPES = re.compile(r"application/(rss\+xml|atom\+xml|feed\+json|rdf\+xml)", re.IGNORECASE)
_USUAL_PLACES = ("feed", "/feed", "/feed.xml", "/rss.xml", "/atom.xml", "/index.xml")


async def find_feed(watcher: Watcher, fetcher: Fetcher) -> dict[str, object]:
    """The keys to change, so that the watcher has the feed of the site that it names."""
    visit = Visit(SOURCES["feed"], watcher, watcher.url[0], True, {}, fetcher)
    page = await visit.get(visit.base)
    if not page.is_web_page:
        # A feed that is broken today must not be exchanged for another of its site.
        read_feed(page)
        return {}
    if _is_feed(page):
        return {}
    announced, refusal = _announced(page), None
    for url in announced or dict.fromkeys(page.url.join(URL(place)) for place in _USUAL_PLACES):
        try:
            if _is_feed(await visit.get(url)):
                origin = {} if same_site(url, visit.base) else {"found_on": watcher.url[0]}
                return {"url": [str(url)], **origin}
        except SourceError as error:
            refusal = refusal or error
    if announced and refusal:
        raise refusal
    raise BadRequest(
        f"{visit.base.host} sent no feed and announces none. To follow changes to the page itself, "
        "use the source `page`.",
        code="no_feed",
    )


def _is_feed(reply: Reply) -> bool:
    with suppress(SourceError):
        read_feed(reply)
        return True
    return False


def _announced(page: Reply) -> list[URL]:
    urls = []
    for link in html_tree(page.text).iterfind(".//link[@href]"):
        if "alternate" in link.get("rel", "").lower() and _FEED_TYPES.match(link.get("type", "")):
            with suppress(ValueError):
                urls.append(page.url.join(URL(link.get("href").strip())))
    return urls[:MAX_ANNOUNCED]


def feeds_in(opml: bytes) -> list[tuple[str, str, list[str]]]:
    """Each feed's title and address, and the folders that it lies in."""
    root = xml_tree(UnicodeDammit(opml, user_encodings=["utf-8"]).unicode_markup or "")
    if root is None or name_of(root) != "opml":
        raise BadRequest("This is no complete OPML file. Export one from your feed reader.")
    feeds = []
    for outline in root.iter("{*}outline"):
        keys = {key.lower(): one_line(value) for key, value in outline.items()}
        if url := keys.get("xmlurl"):
            # Readers write `feed://host/path` and `feed:https://host/path`.
            url = re.sub("^feed://", "http://", url).removeprefix("feed:")
            folders = [
                one_line(one.get("text") or one.get("title")) for one in outline.iterancestors("{*}outline")
            ]
            feeds.append((keys.get("title") or keys.get("text", ""), url, list(filter(None, folders))))
    return feeds
