from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from cli.client import call
from cli.output import AsJson, print_json, print_table, say, warn

app = typer.Typer()

PRESETS = ("papers", "hn", "openclaw", "freight")

DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would happen, and store nothing.")]
Schedule = Annotated[str | None, typer.Option(help="A crontab line, or `every 15m`. By default hourly.")]
Topic = Annotated[str | None, typer.Option(help="The `notify` topic that gets the digests.")]


@app.command()
def add(
    what: Annotated[
        str,
        typer.Argument(
            help=f"The address of a feed or a site, a preset ({', '.join(PRESETS)}), "
            "or a source such as arxiv or github_releases."
        ),
    ],
    name: Annotated[str | None, typer.Option(help="The watcher's name.")] = None,
    schedule: Schedule = None,
    topic: Topic = None,
    page: Annotated[bool, typer.Option("--page", help="Follow changes to the page itself.")] = False,
    selector: Annotated[str | None, typer.Option(help="Follow this part of the page (CSS).")] = None,
    query: Annotated[list[str] | None, typer.Option(help="What to search for. Repeatable.")] = None,
    repo: Annotated[str | None, typer.Option(help="A GitHub repository, as owner/name.")] = None,
    collection: Annotated[list[str] | None, typer.Option(help="An ACL collection. Repeatable.")] = None,
    include: Annotated[list[str] | None, typer.Option(help="A word that items need. Repeatable.")] = None,
    exclude: Annotated[list[str] | None, typer.Option(help="A word that drops an item. Repeatable.")] = None,
    interest: Annotated[list[str] | None, typer.Option(help="What to rank by. Repeatable.")] = None,
    limit: Annotated[int | None, typer.Option(help="The most items in one digest.")] = None,
    min_points: Annotated[int | None, typer.Option(help="The votes that an `hn` or `hf` item needs.")] = None,
    prompt: Annotated[str | None, typer.Option(help="Instructions for one analysis of all items.")] = None,
    summarize: Annotated[bool, typer.Option(help="Have a model write the summaries.")] = True,
    base_url: Annotated[str | None, typer.Option(help="A service's address, if not the public one.")] = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Follow a feed, a site, a page, a service or a preset."""
    keys = {
        **_subject(what, page or selector is not None),
        "name": name,
        "schedule": schedule,
        "topic": topic,
        "selector": selector,
        "query": query,
        "repo": repo,
        "collections": collection,
        "include": include,
        "exclude": exclude,
        "interests": interest,
        "limit": limit,
        "min_points": min_points,
        "prompt": prompt,
        "base_url": base_url,
        "summarize": summarize,
        "dry_run": dry_run,
    }
    added = call("POST", "/v1/watchers", {key: value for key, value in keys.items() if value is not None})
    _report(added, dry_run, as_json)


def _subject(what: str, page: bool) -> dict[str, Any]:
    if what in PRESETS:
        return {"preset": what}
    if what.isidentifier():
        return {"source": what}
    return {"source": "page" if page else "feed", "url": what if "://" in what else f"https://{what}"}


@app.command("import")
def import_opml(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="An OPML file.")],
    schedule: Schedule = None,
    topic: Topic = None,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Follow the feeds that a feed reader exported."""
    query = {"schedule": schedule, "topic": topic, "dry_run": dry_run}
    _report(call("POST", "/v1/watchers/import", file.read_bytes(), query=query), dry_run, as_json)


@app.command("list")
def list_watchers(as_json: AsJson = False) -> None:
    """Show what is followed."""
    listed = call("GET", "/v1/watchers")
    if as_json:
        return print_json(listed)
    if not listed["watchers"]:
        return say("Nothing is followed yet. Try `clawyard watch add URL`.")
    rows = [
        [one["name"], _target(one["watcher"]), one["watcher"]["schedule"], one["watcher"]["topic"]]
        for one in listed["watchers"]
    ]
    print_table(["Watcher", "Follows", "Schedule", "Topic"], rows)


@app.command()
def remove(
    name: Annotated[str, typer.Argument(help="A watcher's or a preset's name.")], as_json: AsJson = False
) -> None:
    """Stop following something. Its notes stay in the knowledge base."""
    answer = call("DELETE", f"/v1/watchers/{quote(name, safe='')}")
    if as_json:
        return print_json(answer)
    say(f"Removed {', '.join(answer['removed'])}.")


def _target(watcher: dict[str, Any]) -> str:
    subjects = [*watcher["url"], *filter(None, [watcher["repo"]]), *watcher["collections"], *watcher["query"]]
    return f"{watcher['source']} {', '.join(subjects)}".strip()


def _report(added: dict[str, Any], dry_run: bool, as_json: bool) -> None:
    if as_json:
        print_json(added)
    else:
        _describe(added, dry_run)
    if any(one["error"] for one in added["watchers"]):
        raise typer.Exit(1)


def _describe(added: dict[str, Any], dry_run: bool) -> None:
    for one in added["watchers"]:
        watcher = one["watcher"]
        say(
            f"{'Would add' if dry_run else 'Added'} {one['name']}: {_target(watcher)} ({watcher['schedule']})"
        )
        for item in one["items"]:
            say(f"  {item['title']}  {item['url'] or ''}")
        if one["error"]:
            say(f"  Failed: {one['error']}")
    for warning in added["warnings"]:
        warn(warning)
    if added["watchers"] and not dry_run:
        say(f"To run it now: clawyard jobs run {added['watchers'][0]['name']}")
