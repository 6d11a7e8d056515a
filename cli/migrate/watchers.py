"""The old watchers, and what they have already sent."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from cli.migrate.install import OldInstall
from cli.openclaw.plan import Plan
from runtime.database import upsert
from runtime.registry.entries import presets, rows
from runtime.tables.watchers import watch_marks, watch_seen
from schemas.crontab import parse_schedule
from schemas.watchers import Item
from workers.watchers.identity import fingerprint, marks, normalized

_URL = re.compile(r"https?://[^\s<>()\[\]|]+")
_HN_ITEM = re.compile(r"news\.ycombinator\.com/item\?id=(\d+)")


def _paper(id_form: str, url_form: str) -> Callable[[str], Item]:
    def item(old_id: str) -> Item:
        bare = re.sub(r"(?<=\.\d{4})(\d?)v\d+$", r"\1", old_id)
        if _URL.match(bare):
            return Item(id=bare, title=bare, url=bare)
        return Item(id=id_form.format(bare), title=bare, url=url_form.format(bare), doi=bare)

    return item


@dataclass(frozen=True)
class OldJob:
    script: str
    preset: str
    member: str
    folder: str = ""
    """Its folder under OpenClaw's `jobs`, where it lists the ids that it has sent."""
    item_of: Callable[[str], Item] | None = None


JOBS = {
    "arxiv": OldJob("run_arxiv.sh", "papers", "arxiv", "arxiv_monitor", _paper("http://arxiv.org/abs/{}", "https://arxiv.org/abs/{}")),
    "hf": OldJob("run_hf_papers.sh", "papers", "hf", "hf_papers", _paper("{}", "https://huggingface.co/papers/{}")),
    "s2": OldJob("run_semantic_scholar.sh", "papers", "s2", "semantic_scholar", _paper("{}", "https://www.semanticscholar.org/paper/{}")),
    "dblp": OldJob("run_dblp.sh", "papers", "dblp", "dblp", _paper("https://dblp.org/rec/{}", "https://dblp.org/rec/{}")),
    "acl": OldJob("run_acl_anthology.sh", "papers", "acl", "acl_anthology", _paper("{}", "https://aclanthology.org/{}/")),
    "hn": OldJob("run_hn_fixed.sh", "hn", "stories"),
    "freight": OldJob("run_freight.sh", "freight", "news"),
    "openclaw-releases": OldJob("openclaw_official/run.sh", "openclaw", "releases"),
    "openclaw-issues": OldJob("run_discussions.sh", "openclaw", "issues"),
}  # fmt: skip


def read_seen(old: OldInstall) -> dict[str, list[Item]]:
    seen = {}
    for name, job in JOBS.items():
        if job.item_of:
            ids = old.text_of(old.openclaw / "jobs" / job.folder / "cache/seen_ids.txt").split()
            seen[name] = list(map(job.item_of, dict.fromkeys(ids)))
    # Several jobs share this list. A link that one watcher has sent counts as sent for all the others.
    seen["hn"] = [
        Item(id=story[1] if (story := _HN_ITEM.search(url)) else url, title=url, url=url)
        for url in dict.fromkeys(_URL.findall(old.text_of(old.kb / "inbox.md")))
    ]
    taken = {job.folder for job in JOBS.values()} | {"hn_watcher", "freight_watcher", "openclaw_official"}
    for folder in sorted((old.openclaw / "jobs").glob("*/")):
        if folder.is_dir() and folder.name not in taken:
            old.skipped.append(f"The job {folder.name}. Follow its sources with `clawyard watch add`.")
    return {name: items for name, items in seen.items() if items}


def add_watchers(old: OldInstall, plan: Plan, seen: dict[str, list[Item]]) -> None:
    """A watcher is on only if its old job is in the crontab."""
    for name, job in JOBS.items():
        lines = [line for line in old.cron_jobs if job.script in line]
        if (lines or name in seen) and plan.own.get(["watchers", name]) is None:
            entry: dict[str, Any] = dict(presets()[job.preset][job.member])
            plan.own.set(["watchers", name], entry | _timing(old, name, lines))


def _timing(old: OldInstall, name: str, lines: list[str]) -> dict[str, Any]:
    if not lines:
        old.skipped.append(f"The schedule of {name}, which is not in the crontab. Its watcher is off.")
        return {"enabled": False}
    first, *others = [line.split()[: 1 if line.startswith("@") else 5] for line in lines]
    for fields in others:
        if fields[:1] + fields[2:] == first[:1] + first[2:] and len(fields) == 5:
            first[1] += f",{fields[1]}"  # The same line but for its hour.
        else:
            old.skipped.append(f"The further schedule `{' '.join(fields)}` of {name}. A watcher has one.")
    try:
        parse_schedule(schedule := " ".join(first))
    except ValueError as error:
        old.skipped.append(f"The schedule `{schedule}` of {name}, so it has the preset's: {error}.")
        return {}
    return {"schedule": schedule}


def store_seen(connection: sa.Connection, seen: dict[str, list[Item]]) -> int:
    """How many were new."""
    count = sa.select(sa.func.count()).select_from(watch_seen)
    before = connection.execute(count).scalar_one()
    for name in seen.keys() & rows(connection).keys():
        items = list(map(normalized, seen[name]))
        own = [{"watcher": name, "entry": fingerprint(item.id)} for item in items]
        shared = [{"watcher": name, "mark": mark, "sent": True} for item in items for mark in marks(item)]
        connection.execute(upsert(connection, watch_seen).on_conflict_do_nothing(), own)
        connection.execute(upsert(connection, watch_marks).on_conflict_do_nothing(), shared)
    return connection.execute(count).scalar_one() - before
