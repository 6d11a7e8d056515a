"""Tells when items from different places are the same thing."""

import hashlib
import re
import unicodedata
from datetime import UTC, datetime
from urllib.parse import quote, unquote

from schemas.watchers import Item
from workers.urls import arxiv_id, canonical
from workers.watchers.markup import one_line, shorten

MAX_TEXT_CHARS = 50_000
# Shorter titles, such as `Preface`, belong to many papers.
DISTINCT_TITLE_CHARS = 20

_DOI = re.compile(r"(?:^|doi\.org/)(10\.\d{4,9}/[^\s?#]+)", re.IGNORECASE)


def normalized(item: Item) -> Item:
    """Bounds what a source sent, and fills in the identifiers that its link gives away."""
    item.text = item.text.replace("\0", "")[:MAX_TEXT_CHARS]
    item.url = web_link(item.url)
    item.title = shorten(one_line(item.title or item.text[:200] or item.url), 300) or "Untitled"
    item.authors = [shorten(name, 200) for name in map(one_line, item.authors[:50]) if name]
    item.detail = shorten(one_line(item.detail), 200)
    if item.published and not datetime(1971, 1, 1, tzinfo=UTC) < item.published:
        item.published = None
    link = unquote(item.url or "")
    doi = _DOI.search(item.doi or link)
    item.doi = doi[1].lower() if doi else None
    if arxiv := arxiv_id(f"arxiv.org/abs/{item.arxiv_id} {item.doi} {link}"):
        item.arxiv_id, item.paper = arxiv, True
    return item


def web_link(url: str | None) -> str | None:
    if not url or len(url) > 2000 or not re.match(r"https?://[^/\s]", url := url.strip(), re.IGNORECASE):
        return None
    # What would end the link early in a chat.
    return re.sub(r"[\s\x00-\x1f<>\"`\[\]]", lambda match: quote(match[0]), url)


def fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def marks(item: Item) -> dict[str, bool]:
    """The item's identities, each with whether it also counts within one watcher.

    A link does not: some feeds give every entry the same one. Nor do the words alone: a reminder recurs.
    """
    link = canonical(item.url or "", loose=True)
    title = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", item.title).casefold()))
    known = {
        f"arxiv {item.arxiv_id}": item.arxiv_id,
        f"doi {item.doi}": item.doi,
        f"title {title}": item.paper and len(title.encode()) >= DISTINCT_TITLE_CHARS,
        f"entry {link} {item.title} {item.text} {item.published and item.published.timestamp()}": True,
    }
    found = {fingerprint(mark): True for mark, applies in known.items() if applies}
    return found | ({fingerprint(f"link {link}"): False} if item.url and not item.shared_url else {})
