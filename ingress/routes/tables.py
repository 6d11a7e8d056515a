import asyncio
import base64
import io
import re
import zipfile
from typing import Any, Literal
from urllib.parse import quote

import orjson
from aiohttp import web
from multidict import MultiDict

from ingress.forms import is_form, read_form
from ingress.web import JOBS, SETTINGS, read_body, respond, validate
from schemas.base import Message
from schemas.errors import BadRequest
from schemas.tables import (
    CLEAN_TABLE,
    PROFILE_TABLE,
    Cleaned,
    CleanOptions,
    CleanRequest,
    ProfileRequest,
    ReadOptions,
)

routes = web.RouteTableDef()

_CHANGES_AS: dict[str, Literal["csv", "json"] | None] = {"json": "json", "zip": "csv", "file": None}


class _Wanted(Message):
    reply: Literal["json", "zip", "file"]


@routes.post("/v1/tables/profile")
async def profile(request: web.Request) -> web.Response:
    """The types, faults and quality score of the table in the body, or in the form field `file`."""
    name, content, fields = await _upload(request)
    job = ProfileRequest(name=name, content=content, options=validate(ReadOptions, fields))
    return respond(await request.app[JOBS].call(PROFILE_TABLE, job))


@routes.post("/v1/tables/clean")
async def clean(request: web.Request) -> web.Response:
    """The cleaned table and every change, as JSON or as `reply=zip`, or the table alone as `reply=file`."""
    name, content, fields = await _upload(request)
    form = validate(_Wanted, {"reply": fields.pop("reply", "json")}).reply
    options = validate(CleanOptions, fields)
    job = CleanRequest(name=name, content=content, options=options, changes_as=_CHANGES_AS[form])
    cleaned = await request.app[JOBS].call(CLEAN_TABLE, job)
    if form == "file":
        return _download(cleaned.name, cleaned.content)
    # These take long enough on a large table to hold up other people's chat streams.
    if form == "zip":
        return _download(f"{cleaned.name}.zip", await asyncio.to_thread(_archive, cleaned))
    return await asyncio.to_thread(_as_json, cleaned)


async def _upload(request: web.Request) -> tuple[str, bytes, dict[str, Any]]:
    """The file's name and content, and the options. One that is given twice becomes a list."""
    limit, given = request.app[SETTINGS].tables.max_bytes, MultiDict(request.query)
    if is_form(request):
        parts = await read_form(request, limit)
        if len(files := [part for part in parts if part.name == "file"]) != 1:
            raise BadRequest("The form needs one field named `file`.")
        name, content = files[0].filename or "", files[0].content
        given.extend([(part.name, part.text) for part in parts if part.name != "file"])
    else:
        name, content = "", await read_body(request, limit)
    name = given.pop("name", name)
    fields = {field: values if len(values := given.getall(field)) > 1 else values[0] for field in given}
    return name, content, fields


def _as_json(cleaned: Cleaned) -> web.Response:
    return respond(
        {
            "name": cleaned.name,
            "report": cleaned.report.model_dump(),
            "changes": orjson.Fragment(cleaned.changes),
            "content_base64": base64.b64encode(cleaned.content).decode(),
        }
    )


def _archive(cleaned: Cleaned) -> bytes:
    written = io.BytesIO()
    with zipfile.ZipFile(written, "w") as archive:
        archive.writestr(cleaned.name, cleaned.content)
        archive.writestr(cleaned.changes_name, cleaned.changes)
        archive.writestr("report.json", cleaned.report.model_dump_json())
    return written.getvalue()


def _download(name: str, content: bytes) -> web.Response:
    # curl reads only the plain form of the name.
    plain = re.sub(r"[^A-Za-z0-9 ().-]", "_", name)
    names = f"filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"
    headers = {"Content-Disposition": f"attachment; {names}"}
    return web.Response(body=content, headers=headers, content_type="application/octet-stream")
