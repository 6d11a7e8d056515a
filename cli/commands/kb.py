import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from cli import client
from cli.kb import sending
from cli.kb.sending import Tally
from cli.output import AsJson, print_json, print_table, say, warn
from runtime.home import home_folder, host_id
from runtime.kb_files import is_listed
from schemas.errors import BadRequest, Conflict, NotFound

app = typer.Typer(rich_markup_mode=None)

Tags = Annotated[list[str] | None, typer.Option("--tag", "-t", help="A tag. It can be repeated.")]
Source = Annotated[str | None, typer.Option(help="A source's name, such as `arxiv` or `notes`.")]
Hours = Annotated[float | None, typer.Option("--recent-hours", help="Only notes dated within these hours.")]
Limit = Annotated[int, typer.Option("--limit", "-n", help="How many notes at most.")]


@app.command()
def add(
    items: Annotated[list[str], typer.Argument(help="Files and folders, a text, or - for standard input.")],
    title: Annotated[str, typer.Option(help="The text's title.")] = "",
    url: Annotated[str | None, typer.Option(help="The text's address.")] = None,
    date: Annotated[str | None, typer.Option(help="The text's own date, such as 2026-03-14.")] = None,
    tags: Tags = None,
    source: Source = None,
    as_json: AsJson = False,
) -> None:
    """Add a text, files or folders. A folder is followed from then on."""
    tally, labels = Tally(), {"tags": tags or [], "source": source}
    if any(map(_is_path, items)):
        _add_paths([Path(item).expanduser() for item in items], labels, tally)
    else:
        text = sys.stdin.read() if items == ["-"] else " ".join(items)
        note = {"title": title, "text": text, "url": url, "date": date}
        tally.count(client.call("POST", "/v1/kb/notes", note | labels))
    _report(tally, as_json)


def _is_path(item: str) -> bool:
    """A mistyped path is an error, not a note that says `./paper.pdf`."""
    one_word = len(item.split()) == 1 and "://" not in item
    shaped = item.startswith(("/", "./", "../", "~/")) or (one_word and is_listed(item))
    return shaped or os.path.lexists(item)


def _add_paths(paths: list[Path], labels: dict[str, Any], tally: Tally) -> None:
    files = [path for path in paths if not path.is_dir()]
    for folder in (path for path in paths if path.is_dir()):
        if not sending.follow(folder, labels, tally):
            warn(f"No kb worker can see {folder}, so its files are sent once and it is not followed.")
            files += sending.files_in(folder, tally)
    if files:
        sending.send_files(files, labels, tally, tied=True)


@app.command("import")
def import_(
    folder: Annotated[Path, typer.Argument(help="An export, or openclaw-model-bridge's ~/.kb.")],
    as_json: AsJson = False,
) -> None:
    """Copy in an export or an openclaw-model-bridge folder. Running it again doubles nothing."""
    from cli.kb.bridge import is_bridge_folder, read_bridge_folder

    if not folder.is_dir():
        raise NotFound(f"There is no folder {folder}.")
    tally = Tally()
    if is_bridge_folder(folder):
        found = read_bridge_folder(folder)
        tally.problems += found.problems
        sending.send_notes(found.notes, tally)
    else:
        sending.send_files(sending.files_in(folder, tally), {}, tally, tied=False)
    _report(tally, as_json)


@app.command()
def export(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")], as_json: AsJson = False
) -> None:
    """Write every note as a Markdown file."""
    count = 0
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise Conflict(f"{folder} is not empty. Name a new folder, so that old and new notes do not mix.")
        for note in sending.lines("GET", "/v1/kb/export"):
            (folder / Path(note["name"]).name).write_bytes(note["markdown"].encode())
            count += 1
    except OSError as error:
        raise BadRequest(f"The export to {folder} failed: {error.strerror}.") from None
    _show({"notes": count}, f"Wrote {count} notes to {folder}.", as_json)


@app.command()
def search(
    words: Annotated[
        list[str] | None, typer.Argument(help="The query. Without one, the newest notes.")
    ] = None,
    limit: Limit = 8,
    source: Source = None,
    tags: Tags = None,
    hours: Hours = None,
    as_json: AsJson = False,
) -> None:
    """Find notes, files and media."""
    found = client.call("POST", "/v1/kb/search", _query(words or [], limit, source, tags, hours))
    if as_json:
        return print_json(found)
    for number, hit in enumerate(found["results"], 1):
        say(f"{_cited(number, hit)}\n    {' '.join(hit['snippet'].split())[:400]}\n")
    if not found["results"]:
        say("Nothing found.")
    if found["notice"]:
        warn(found["notice"])


@app.command()
def ask(
    words: Annotated[list[str], typer.Argument(help="The question.")],
    limit: Limit = 8,
    source: Source = None,
    tags: Tags = None,
    hours: Hours = None,
    as_json: AsJson = False,
) -> None:
    """Have the model answer from the notes, with citations."""
    answer = client.call("POST", "/v1/kb/ask", _query(words, limit, source, tags, hours))
    cited = [_cited(number, hit) for number, hit in enumerate(answer["sources"], 1)]
    _show(answer, "\n".join([answer["answer"], "", *cited]).strip(), as_json)
    if answer["notice"]:
        warn(answer["notice"])


@app.command()
def show(note_id: Annotated[str, typer.Argument(metavar="ID")], as_json: AsJson = False) -> None:
    """Print a whole note."""
    note = client.call("GET", _route(note_id))
    _show(note, f"{note['title']}\n\n{note['text']}".strip(), as_json)


@app.command()
def remove(
    items: Annotated[list[str], typer.Argument(help="Ids of notes, or followed folders.")],
    as_json: AsJson = False,
) -> None:
    """Remove notes, or a followed folder with its notes. No file is deleted."""
    removed = 0
    for item in items:
        if "/" in item or _is_path(item):
            folder = {"path": Path(item).expanduser().resolve(), "host": host_id(home_folder())}
            removed += client.call("DELETE", "/v1/kb/folders", query=folder)["removed"]
        else:
            removed += client.call("DELETE", _route(item))["removed"]
    _show({"removed": removed}, f"Removed {removed}.", as_json)


@app.command()
def folders(as_json: AsJson = False) -> None:
    """List the followed folders."""
    listed = client.call("GET", "/v1/kb/folders")
    if as_json:
        return print_json(listed)
    rows = [[one["path"], one["host"], one["source"], ", ".join(one["tags"])] for one in listed["folders"]]
    print_table(["Folder", "Host", "Source", "Tags"], rows)


@app.command()
def rescan(
    media: Annotated[bool, typer.Option("--media", help="Scan OpenClaw's media folders instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Scan the followed folders now."""
    tally = Tally()
    tally.count_scan(client.call("POST", "/v1/kb/media" if media else "/v1/kb/rescan"))
    _report(tally, as_json)


@app.command()
def duplicates(
    threshold: Annotated[float, typer.Option(help="The share of wording in common, 0.5 to 1.")] = 0.8,
    merge: Annotated[bool, typer.Option("--merge", help="Fold each group into its first note.")] = False,
    as_json: AsJson = False,
) -> None:
    """List notes that are nearly the same."""
    report = client.call("GET", "/v1/kb/duplicates", query={"threshold": threshold})
    lines = []
    for group in report["groups"]:
        if merge:
            client.call("POST", "/v1/kb/merge", {"ids": [note["id"] for note in group["notes"]]})
        lines.append(f"{group['similarity']:.0%} alike{', now merged' * merge}:")
        lines += [f"  {note['id']}  {note['title']} ({note['source']})" for note in group["notes"]]
    _show(report, "\n".join(lines) or "No near-duplicates.", as_json)


@app.command()
def transcribe(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)], as_json: AsJson = False
) -> None:
    """Print the words of a recording, without storing it."""
    heard = sending.transcribe(file)
    _show(heard, heard["text"], as_json)


@app.command()
def stats(as_json: AsJson = False) -> None:
    """Show the size of the knowledge base, and what has yet to be indexed."""
    facts = client.call("GET", "/v1/kb/stats")
    lines = [
        f"{facts['documents']} notes in {facts['chunks']} chunks; {facts['pending']} wait to be indexed."
    ]
    lines += [f"  {name}: {count}" for name, count in facts["sources"].items()]
    _show(facts, "\n".join([*lines, facts["problem"] or ""]).strip(), as_json)


def _query(
    words: list[str], limit: int, source: str | None, tags: list[str] | None, hours: float | None
) -> Any:
    return {
        "query": " ".join(words),
        "limit": limit,
        "source": source,
        "tags": tags or [],
        "recent_hours": hours,
    }


def _route(note_id: str) -> str:
    return f"/v1/kb/notes/{quote(note_id, safe='')}"


def _cited(number: int, hit: dict[str, Any]) -> str:
    heading = hit["title"] or _opening(hit["snippet"])
    line = f"[{number}] {heading} ({hit['source']}, {hit['date'][:10]}, id {hit['id']})"
    return f"{line}\n    {hit['url']}" if hit["url"] else line


def _opening(text: str) -> str:
    words = " ".join(text.split())
    return words if len(words) <= 50 else f"{words[:49].rstrip()}…"


def _show(value: Any, text: str, as_json: bool) -> None:
    if as_json:
        print_json(value)
    else:
        say(text)


def _report(tally: Tally, as_json: bool) -> None:
    counts = {"added": tally.added, "updated": tally.updated, "already there": tally.duplicate}
    counts |= {"removed": tally.removed, "not read": len(tally.problems)}
    summary = ", ".join(f"{count} {what}" for what, count in counts.items() if count) or "Nothing to add"
    for problem in [] if as_json else tally.problems:
        warn(f"{problem['path']}: {problem['reason']}")
    alone = len(tally.ids) == sum(counts.values()) == 1
    _show(asdict(tally), summary + (f" (id {tally.ids[0]})." if alone else "."), as_json)
    if tally.problems and not (tally.added or tally.updated or tally.duplicate):
        raise typer.Exit(1)
