"""Digests and reports about the knowledge base. Each is sent, and kept as a note."""

import asyncio
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import zip_longest
from typing import Any

import sqlalchemy as sa

from runtime.context import annotate, request_id
from runtime.cron import zone_of
from runtime.database import Database
from runtime.jobs import Jobs
from runtime.settings.live import LiveSettings
from schemas.kb import KB_DUPLICATES, KB_LIST, DuplicateQuery, NewNote, Note, NoteQuery
from schemas.watchers import Report, ReportOrder
from workers.outbox import Outbox
from workers.watchers.digest import numbered
from workers.watchers.filing import file_later
from workers.watchers.identity import web_link
from workers.watchers.markup import one_line, shorten
from workers.watchers.trends import find_trends
from workers.watchers.writer import Writer, citations

TOPIC = "daily"
DAY, WEEK = timedelta(days=1), timedelta(days=7)
LISTED, REVIEWED, MAX_NOTES = 15, 40, 5000

_EVENING = (
    "These notes came into the user's knowledge base today. Give two to four headlines, "
    "one thing to do, and one or two things to watch."
)
_WEEKLY = (
    "These notes came into the user's knowledge base this week. Give three to five highlights, "
    "the links that you see between different sources, two or three things to do, and what is missing."
)


@dataclass
class Reporter:
    database: Database
    jobs: Jobs
    live: LiveSettings
    outbox: Outbox

    async def run(self, order: ReportOrder) -> Report:
        heading, write = {
            "daily": ("Daily digest", self._daily),
            "evening": ("Evening digest", lambda: self._review("evening-digest", _EVENING, DAY)),
            "weekly": ("Weekly review", lambda: self._review("weekly-review", _WEEKLY, WEEK)),
            "trends": ("Trend report", self._trends),
            "duplicates": ("Duplicate report", self._duplicates),
        }[order.report]
        today = datetime.now(zone_of(self.live.current().scheduler)).date()
        report = Report(title=f"{heading}, {today}", text=await write())
        if report.text:
            await self.database.write(self._publish, report, order.report)
            self.outbox.wake()
        return report

    def _publish(self, connection: sa.Connection, report: Report, tag: str) -> None:
        note = NewNote(title=report.title, text=report.text, source="reports", tags=[tag], generated=True)
        file_later(connection, [note])
        self.outbox.post(connection, TOPIC, f"{report.title}\n\n{report.text}", key=request_id.get())

    async def _notes(self, **period: Any) -> tuple[list[Note], int]:
        query = NoteQuery(generated=False, limit=MAX_NOTES, max_chars=1000, **period)
        found = await self.jobs.call(KB_LIST, query)
        return found.notes, found.total

    async def _daily(self) -> str:
        return overview(*await self._notes(since=datetime.now(UTC) - DAY, by="added_at"))

    async def _review(self, purpose: str, task: str, period: timedelta) -> str:
        notes, total = await self._notes(since=datetime.now(UTC) - period, by="added_at")
        if not (chosen := _from_each_source(notes)[:REVIEWED]):
            return ""
        writer = Writer(self.jobs, purpose, self.live.current().watch.language)
        if review := await writer.analysis(task, [(note.title, note.text) for note in chosen]):
            return f"{review}\n\n{_references({n: chosen[n - 1] for n in sorted(citations(review))})}"
        annotate(degraded=True)
        return f"(No review; the model gave none. {writer.trouble})\n\n{overview(notes, total)}"

    async def _trends(self) -> str:
        now = datetime.now(UTC)
        before, _ = await self._notes(since=now - 2 * WEEK, until=now - WEEK)
        recent, _ = await self._notes(since=now - WEEK, until=now)
        if not before or not recent:
            return ""
        texts = [[f"{note.title}.\n{note.text}" for note in week] for week in (before, recent)]
        examples: dict[str, Note] = {}
        blocks = [f"{len(recent)} notes this week, {len(before)} the week before."]
        for kind, trends in (await asyncio.to_thread(find_trends, *texts)).items():
            lines = []
            for trend in trends:
                note = (before if kind == "Fading" else recent)[trend.example]
                examples.setdefault(note.id, note)
                number = list(examples).index(note.id) + 1
                lines.append(f"- {trend.term}: {trend.before} → {trend.now} notes [{number}]")
            blocks.append("\n".join([kind, *(lines or ["- none"])]))
        return "\n\n".join([*blocks, _references(dict(enumerate(examples.values(), 1)))]).strip()

    async def _duplicates(self) -> str:
        if not (groups := (await self.jobs.call(KB_DUPLICATES, DuplicateQuery())).groups):
            return ""
        blocks = [f"Groups of notes that are nearly the same: {len(groups)}. None was changed."]
        for group in groups[:LISTED]:
            lines = [f"- {one_line(note.title)} (note {note.id})" for note in group.notes[:5]]
            blocks.append("\n".join([f"{group.similarity:.0%} alike", *lines]))
        return "\n\n".join(blocks)


def overview(notes: list[Note], total: int) -> str:
    if not notes:
        return ""
    counts = ", ".join(f"{name} {count}" for name, count in Counter(n.source for n in notes).most_common(8))
    listed = dict(enumerate(_from_each_source(notes)[:LISTED], 1))
    return f"New notes: {total} ({counts})\n\n{_references(listed)}".strip()


def _from_each_source(notes: list[Note]) -> list[Note]:
    """Takes turns between the sources, so that a busy one does not crowd out the user's own notes."""
    by_source = defaultdict(list)
    for note in notes:
        if note.kind == "text" or note.text:  # A photo has only its file's name to show.
            by_source[note.source].append(note)
    return [note for turn in zip_longest(*by_source.values()) for note in turn if note]


def _references(notes: dict[int, Note]) -> str:
    return numbered(
        (number, shorten(one_line(note.title or note.text), 150), web_link(note.url) or f"(note {note.id})")
        for number, note in notes.items()
    )
