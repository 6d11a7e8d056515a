"""Watchers, scheduled jobs and the reports made from the knowledge base."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveInt,
    SerializerFunctionWrapHandler,
    StringConstraints,
    model_serializer,
    model_validator,
)

from schemas.base import Empty, JobKind, Message
from schemas.crontab import Schedule
from schemas.kb import KB_INDEX_MEDIA, KB_RESCAN
from schemas.schedules import JobList, JobState, Routine


def _web_address(url: str) -> str:
    parts = urlsplit(url := url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or "\0" in url:
        raise ValueError("give an address that starts with http:// or https://")
    return url


def _name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,79}", name):
        raise ValueError("a name has up to 80 letters, digits, dots, hyphens and underscores")
    return name


def _repository(repo: str) -> str:
    if not (named := re.fullmatch(r"(?:https://github\.com/)?([\w-]+/[.-]*\w[\w.-]*)/?", repo)):
        raise ValueError("name the repository as owner/name")
    return named[1]


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Name = Annotated[str, AfterValidator(_name)]
WebAddress = Annotated[str, Field(max_length=4000), AfterValidator(_web_address)]
Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
Phrases = Annotated[list[Phrase], BeforeValidator(_listed), Field(max_length=200)]
Preset = Literal["papers", "hn", "openclaw", "freight"]
SourceName = Literal[
    "feed", "page", "arxiv", "hf", "semantic_scholar", "dblp", "acl", "hn", "github_releases", "github_issues"
]

VOTED = ("hn", "hf")
_NEEDS = {
    "feed": "url",
    "page": "url",
    "arxiv": "query",
    "semantic_scholar": "query",
    "dblp": "query",
    "acl": "collections",
    "github_releases": "repo",
    "github_issues": "repo",
}


class Watcher(Message):
    """One thing to follow."""

    preset: Preset | None = None
    """A ready-made set of watchers. The other keys override its values."""
    source: SourceName = "feed"
    """What kind of thing is followed."""
    url: Annotated[list[WebAddress], BeforeValidator(_listed), Field(max_length=100)] = []
    """The address of a feed or a page, or a list of them."""
    found_on: WebAddress | None = None
    """The site that announced the feed. Only that site's own address may then be a private one."""
    base_url: WebAddress | None = None
    """Another server to ask, in place of the service's or the feeds' own."""
    token_env: str | None = None
    """The variable that holds the service's key. By default GITHUB_TOKEN, HF_TOKEN or S2_API_KEY."""
    query: Phrases = []
    """What to search a service for. Any one of several may match."""
    repo: Annotated[str, AfterValidator(_repository)] | None = None
    """A GitHub repository, as `owner/name` or by its address."""
    collections: Phrases = []
    """ACL Anthology collections, such as `2025.acl`. A bare `acl` means this year's and last year's."""
    selector: Phrase | None = None
    """The CSS selector of the part of a page to follow."""
    min_points: int = Field(0, ge=0)
    """The votes that a Hacker News story or a Hugging Face paper needs."""
    schedule: Schedule = "0 * * * *"
    """A crontab line, or an interval such as `every 15m`."""
    enabled: bool = True
    """Whether it runs on its schedule."""
    include: Phrases = []
    """An item needs one of these whole words or phrases in its title or text."""
    exclude: Phrases = []
    """An item with one of these whole words or phrases is dropped."""
    interests: Phrases = []
    """What to rank items against, in place of `watch.interests`."""
    min_relevance: float | None = Field(None, ge=-1, le=1)
    """Items less similar than this to every interest are filed but not sent."""
    limit: PositiveInt | None = None
    """The most items in one digest. The rest are filed but not sent."""
    summarize: bool = True
    """Whether a model writes the summaries."""
    prompt: str | None = Field(None, max_length=8000)
    """Instructions for one analysis of all new items, in place of a summary of each."""
    topic: Name = "default"
    """The `notify` topic that gets the digests."""
    tags: Phrases = []
    """Tags for its notes, beside its name."""
    stale_after_days: int | None = Field(None, ge=0)
    """A source whose newest entry is older than this counts as failing; 0 turns the check off."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.preset and (needed := _NEEDS.get(self.source)) and not getattr(self, needed):
            raise ValueError(f"the source `{self.source}` needs `{needed}`")
        if self.min_points and not self.preset and self.source not in VOTED:
            raise ValueError("only the sources `hn` and `hf` have points")
        return self


class Item(Message):
    """What every source yields. All of it is plain text."""

    id: str
    """Unique within its watcher."""
    title: str
    url: str | None = None
    shared_url: bool = False
    """Whether other items have the same link."""
    text: str = ""
    authors: list[str] = []
    published: datetime | None = None
    detail: str = ""
    """A few words for the digest, such as the venue or the votes."""
    votes: int = 0
    paper: bool = False
    arxiv_id: str | None = None
    doi: str | None = None


class NewWatcher(Watcher):
    name: Name | None = None
    """By default the preset's name, or one made from the address."""
    dry_run: bool = False
    """Shows what the first run would send, and stores nothing."""

    @model_serializer(mode="wrap")
    def _as_given(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        # A default that crossed the queue would override the preset's own value.
        return {key: value for key, value in dump(self).items() if key in self.model_fields_set}


class Opml(Message):
    data: bytes
    dry_run: bool = False
    schedule: Schedule | None = None
    topic: Name | None = None


class Added(Message):
    name: str
    watcher: Watcher
    items: list[Item] = []
    """In a dry run, what the first run would send."""
    error: str | None = None
    """In a dry run, why the source could not be read."""


class AddedList(Message):
    watchers: list[Added]
    warnings: list[str] = []


class Named(Message):
    name: Name


class Removed(Message):
    removed: list[str]


class RunOrder(Named):
    wait: bool = True


class RunResult(Message):
    name: str
    state: Literal["queued", "done"]
    result: dict[str, Any] | None = None
    """The job's own reply."""


class Switch(Message):
    enabled: bool = True
    schedule: Schedule | None = None


class JobChange(Named, Switch):
    pass


class Harvest(Message):
    """What one run of a watcher came to."""

    fetched: int
    new: int
    sent: int
    warnings: list[str] = []


class ReportOrder(Message):
    report: Literal["daily", "evening", "weekly", "trends", "duplicates"]


class Report(Message):
    title: str
    text: str
    """Empty when there was nothing to report."""


class ChannelFailure(Message):
    channel: str
    """The channel's kind and a short hash. It holds no secret."""
    error: str
    attempts: int
    queued: bool
    """OpenClaw took the message and retries it itself, so the outbox is done with it."""


class OutboxState(Message):
    pending: int
    oldest_age_s: float
    """Of the messages that could have gone out. Quiet hours do not count."""
    failures: list[ChannelFailure]
    """Each channel whose latest attempt failed."""


WATCH_RUN = JobKind("watchers.run", "watchers-runs", Named, Harvest, timeout=1800)
REPORT = JobKind("watchers.report", "watchers-runs", ReportOrder, Report, timeout=900)
WATCH_ADD = JobKind("watchers.add", "watchers", NewWatcher, AddedList, timeout=300, repeatable=False)
WATCH_IMPORT = JobKind("watchers.import", "watchers", Opml, AddedList)
WATCH_LIST = JobKind("watchers.list", "watchers", Empty, AddedList, timeout=30)
WATCH_REMOVE = JobKind("watchers.remove", "watchers", Named, Removed, timeout=30, repeatable=False)
JOBS_LIST = JobKind("watchers.jobs", "watchers", Empty, JobList, timeout=30)
JOB_RUN = JobKind("watchers.run_job", "watchers", RunOrder, RunResult, timeout=1900, repeatable=False)
JOB_CHANGE = JobKind("watchers.change_job", "watchers", JobChange, JobState, timeout=30)
OUTBOX_STATE = JobKind("watchers.outbox", "watchers", Empty, OutboxState, timeout=30)

FOLDERS = Routine("folder-index", KB_RESCAN, "*/15 * * * *")
MEDIA = Routine("media-index", KB_INDEX_MEDIA, "0 */2 * * *")
DAILY = Routine("daily-digest", REPORT, "0 7 * * *", on=False, request=ReportOrder(report="daily"))
EVENING = Routine("evening-digest", REPORT, "0 22 * * *", on=False, request=ReportOrder(report="evening"))
WEEKLY = Routine("weekly-review", REPORT, "0 21 * * 5", on=False, request=ReportOrder(report="weekly"))
TRENDS = Routine("trend-report", REPORT, "0 9 * * 6", on=False, request=ReportOrder(report="trends"))
TWINS = Routine("duplicate-report", REPORT, "0 9 * * 0", on=False, request=ReportOrder(report="duplicates"))
