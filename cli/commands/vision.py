import secrets
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from cli.client import call
from cli.output import AsJson, print_json, print_table, progress, say, warn
from runtime.kb_files import PHOTOS
from schemas.errors import BadRequest, ClawyardError

app = typer.Typer(rich_markup_mode=None)

SUBJECTS = "/v1/vision/subjects"
# Past the server's limit, so that it refuses a film without the whole of it being read.
READ_AT_MOST = 21 * 2**20


class Kind(StrEnum):
    PERSON = "person"
    ANIMAL = "animal"
    VEHICLE = "vehicle"
    BUILDING = "building"
    OBJECT = "object"


class Scope(StrEnum):
    PRIVATE = "private"
    PUBLIC = "public"


Name = Annotated[str, typer.Argument(metavar="NAME")]
Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help="Photos, or folders of them.")]
KindOption = Annotated[Kind | None, typer.Option(help="For a new name the default is person.")]
ScopeOption = Annotated[Scope | None, typer.Option(help="Guests get public names. The default is private.")]


@app.command()
def enroll(
    name: Name,
    files: Files,
    kind: KindOption = None,
    scope: ScopeOption = None,
    face: Annotated[int | None, typer.Option(min=1, help="Which face or animal, from the left.")] = None,
    as_json: AsJson = False,
) -> None:
    """Enrol a person, a pet or a thing, or add references to one."""
    _enrol([(name, photo) for photo in _photos(files)], {"kind": kind, "scope": scope, "face": face}, as_json)


@app.command("enroll-folder")
def enroll_folder(
    folder: Annotated[Path, typer.Argument(exists=True, file_okay=False)],
    kind: KindOption = None,
    scope: ScopeOption = None,
    as_json: AsJson = False,
) -> None:
    """Enrol each folder inside FOLDER under that folder's name. It can be run again."""
    photos = [(one.name, photo) for one in sorted(folder.glob("[!.]*/")) for photo in _photos_in(one)]
    if not photos:
        raise BadRequest(f"No folder inside {folder} holds photos. Each name needs a folder of its own.")
    _enrol(photos, {"kind": kind, "scope": scope}, as_json)


@app.command()
def check(
    files: Files,
    public: Annotated[bool, typer.Option("--public", help="Leave out private names.")] = False,
    as_json: AsJson = False,
) -> None:
    """Say who and what is in photos. With --json, several files count as one message."""
    query = {"scope": "public" if public else None}
    if as_json:
        try:
            print_json(_check(_photos(files), query))
        except ClawyardError as error:
            print_json({"ok": False, "error": error.code, "message": error.message})
            raise
        return
    failed = False
    for file in _photos(files):
        try:
            hits = _check([file], query)["hits"]
            shown = [
                f"{hit['name']} ({hit['kind']}, {hit['confidence']}, {hit['score']:.2f})" for hit in hits
            ]
            say(f"{file}: {'; '.join(shown) or 'no match'}")
        except ClawyardError as error:
            warn(f"{file}: not checked. {error.message}")
            failed = True
    raise typer.Exit(failed)


@app.command("list")
def list_subjects(as_json: AsJson = False) -> None:
    """List what is enrolled."""
    reply = call("GET", SUBJECTS)
    if as_json:
        print_json(reply)
    elif subjects := reply["subjects"]:
        rows = [
            (one["name"], one["kind"], one["scope"], len(one["references"]), one["asked_by"])
            for one in subjects
        ]
        print_table(["Name", "Kind", "Scope", "References", "Asked by"], rows)
    else:
        say("Nothing is enrolled. Start with `clawyard vision enroll NAME FILE`.")


@app.command()
def rename(
    name: Name,
    new_name: Annotated[str | None, typer.Argument(metavar="NEW")] = None,
    scope: ScopeOption = None,
    as_json: AsJson = False,
) -> None:
    """Give a subject another name, or with --scope another scope."""
    if new_name is None and not scope:
        raise BadRequest("Give the new name, or --scope.")
    subject = call("PATCH", _path_of(name), {"name": new_name, "scope": scope})
    print_json(subject) if as_json else say(f"{name} is now {subject['name']} ({subject['scope']}).")


@app.command()
def forget(
    name: Name,
    reference: Annotated[int | None, typer.Option(help="Only this one; `list --json` has the ids.")] = None,
    as_json: AsJson = False,
) -> None:
    """Erase a subject, with its crops and vectors."""
    reply = call("DELETE", _path_of(name) + ("" if reference is None else f"/references/{reference}"))
    what = name if reference is None else f"reference {reference} of {name}"
    print_json(reply) if as_json else say(f"Forgot {what}. {reply['note']}")


@app.command()
def status(as_json: AsJson = False) -> None:
    """Show each model, where it runs, and why it does not."""
    reply = call("GET", "/v1/vision/status")
    if as_json:
        return print_json(reply)
    models = reply["models"]
    say(f"Subjects: {reply['subjects']}. References: {reply['references']}.")
    rows = [
        (one["role"], one["name"], "yes" if one["needed"] else "no", one["device"] or "not loaded")
        for one in models
    ]
    print_table(["Role", "Model", "Needed", "Device"], rows)
    for remark in filter(None, [one[key] for key in ("problem", "licence") for one in models]):
        say(remark)


def _enrol(photos: list[tuple[str, Path]], options: dict[str, Any], as_json: bool) -> None:
    subjects, refused, warnings, added, licence = {}, [], [], 0, None
    for name, file in progress(photos, "Enrolling"):
        try:
            reply = call("POST", SUBJECTS, _read(file), query={"name": name, **options})
        except ClawyardError as error:
            if error.status >= 500 or error.status == 401:
                raise
            refused.append({"file": str(file), "code": error.code, "message": error.message})
            continue
        subjects[reply["subject"]["name"]] = reply["subject"]
        warnings += [
            {"file": str(file), "code": one["code"], "message": one["message"]} for one in reply["warnings"]
        ]
        added, licence = added + reply["added"], licence or reply["licence"]
    if as_json:
        print_json(
            {"subjects": list(subjects.values()), "added": added, "refused": refused, "warnings": warnings}
        )
    else:
        for one in subjects.values():
            say(f"Enrolled {one['name']} ({one['kind']}). References: {len(one['references'])}.")
        for label, remarks in (("warning", warnings), ("refused", refused)):
            for remark in remarks:
                warn(f"{remark['file']}: {label}. {remark['message']}")
    if licence:
        warn(licence)
    raise typer.Exit(bool(refused))


def _check(files: list[Path], query: dict[str, Any]) -> Any:
    boundary = secrets.token_hex(16)
    start = f'--{boundary}\r\nContent-Disposition: form-data; name="image"; filename="image"\r\n\r\n'.encode()
    form = b"".join([*(start + _read(file) + b"\r\n" for file in files), f"--{boundary}--\r\n".encode()])
    headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
    return call("POST", "/v1/vision/check", form, query=query, headers=headers)


def _photos(files: list[Path]) -> list[Path]:
    if not (photos := [one for file in files for one in (_photos_in(file) if file.is_dir() else [file])]):
        raise BadRequest(f"There are no photos in {', '.join(map(str, files))}.", code="no_image")
    return photos


def _photos_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.rglob("[!.]*") if file.suffix.lower() in PHOTOS)


def _read(file: Path) -> bytes:
    try:
        with file.open("rb") as content:
            return content.read(READ_AT_MOST)
    except OSError as error:
        raise BadRequest(f"Cannot read {file}: {error.strerror}.", code="file_not_readable") from None


def _path_of(name: str) -> str:
    return f"{SUBJECTS}/{quote(name, safe='')}"
