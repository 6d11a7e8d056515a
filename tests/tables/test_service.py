import base64
import io
import json
import os
import zipfile
from pathlib import Path

import aiohttp
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.provider import calls
from tests.support.stack import Stack, eventually
from tests.tables.support import cleaned, opened, saved, values, workbook

DIRTY = b"name,joined\n Ann ,25/03/2024\nBob,03/04/2024\nBob,03/04/2024\n"
CLEAN = b"name,joined\nAnn,2024-03-25\nBob,2024-04-03\n"
LIMIT = 2**20


@pytest.fixture(scope="module")
def stack(tmp_path_factory, provider):
    home = tmp_path_factory.mktemp("tables")
    config = {"providers": {"main": provider.settings()}, "tables": {"max_bytes": LIMIT}}
    (home / "openclaw/media/inbound").mkdir(parents=True)
    with Stack(home, "ingress,llm,tables", config) as stack:
        yield stack


@pytest.fixture
def inbound(stack):
    return stack.home / "openclaw/media/inbound"


@pytest.fixture
def members(tmp_path):
    (tmp_path / "members.csv").write_bytes(DIRTY)
    return tmp_path / "members.csv"


def tool_result(stack, provider, **arguments):
    """What the model reads after it has called the tool in a turn of the owner's."""
    provider.script(calls(("data_clean", arguments)), "Done.")
    read = {"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}
    turn = {"messages": [{"role": "user", "content": "Clean this."}], "tools": [read]}
    assert stack.post("/v1/chat/completions", turn).json["choices"][0]["message"]["content"] == "Done."
    return provider.requests[1]["messages"][-1]["content"]


def test_http_gives_the_file_and_every_change(stack):
    reply = stack.post("/v1/tables/clean?name=members.csv", DIRTY).json
    assert (reply["name"], base64.b64decode(reply["content_base64"])) == ("members_cleaned.csv", CLEAN)
    assert [(change["row"], change["operation"]) for change in reply["changes"]] == [
        (2, "trim"),
        (2, "fix_dates"),
        (3, "fix_dates"),
        (4, "dedup"),
    ]
    assert stack.post("/v1/tables/clean?reply=file&ops=trim&ops=dedup&ops=fix_dates", DIRTY).body == CLEAN
    archive = zipfile.ZipFile(io.BytesIO(stack.post("/v1/tables/clean?reply=zip", DIRTY).body))
    assert archive.namelist() == ["table_cleaned.csv", "table_changes.csv", "report.json"]
    assert stack.post("/v1/tables/profile", DIRTY).json["rows"] == 3


async def test_http_takes_a_form(stack):
    form = aiohttp.FormData({"ops": "trim", "reply": "file"}, quote_fields=False)
    form.add_field("file", saved(workbook([["name"], [" Ann "]])), filename="成员.xlsx")
    async with (
        aiohttp.ClientSession(headers={"Authorization": f"Bearer {stack.token()}"}) as session,
        session.post(f"{stack.url}/v1/tables/clean", data=form) as reply,
    ):
        assert reply.content_disposition.filename == "成员_cleaned.xlsx"
        assert reply.content_disposition.parameters["filename"] == "___cleaned.xlsx"
        assert values(opened(await reply.read()).active) == [["name"], ["Ann"]]


@pytest.mark.parametrize(
    ("query", "body", "status", "cause"),
    [
        ("ops=polish", DIRTY, 400, "'trim', 'dedup'"),
        ("encoding=klingon", DIRTY, 400, "klingon"),
        ("header_row=99999999999999999999999", DIRTY, 400, "header_row"),
        ("header_row=9", DIRTY, 400, "no row 9"),
        ("", b"", 400, "empty"),
        ("", DIRTY.ljust(LIMIT + 1), 413, "1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_refused_with_its_cause(stack, query, body, status, cause):
    reply = stack.post(f"/v1/tables/clean?{query}", body)
    assert (reply.status, cause in reply.error["message"]) == (status, True)


def test_the_routes_are_the_owners(stack):
    assert stack.post("/v1/tables/clean", DIRTY, role="chat").status == 403


def test_the_command_writes_a_copy_and_its_changes_beside_the_input(stack, members):
    assert "3 before, 2 after" in stack.cli("clean", members).stdout
    assert (members.read_bytes(), members.with_stem("members_cleaned").read_bytes()) == (DIRTY, CLEAN)
    assert "' Ann ','Ann'" in members.with_stem("members_changes").read_text()
    assert "--force" in stack.cli("clean", members, check=False).stderr
    report = json.loads(stack.cli("clean", members, "--ops", "trim", "--force", "--json").stdout)
    assert report["steps"] == [{"operation": "trim", "cells_changed": 1, "rows_removed": 0}]
    assert "duplicates" in stack.cli("clean", members, "--profile").stdout


def test_the_command_never_writes_over_its_input(stack, members):
    (link := members.with_stem("link")).symlink_to(members)
    assert "is the input" in stack.cli("clean", members, "--out", link, "--force", check=False).stderr
    assert members.read_bytes() == DIRTY


def test_out_replaces_an_earlier_list_of_changes_but_not_a_file_of_the_users(stack, members):
    out, beside = members.with_stem("price"), members.with_stem("price_changes")
    beside.write_text("item,old,new\n")
    assert "--force" in stack.cli("clean", members, "--out", out, check=False).stderr
    assert beside.read_text() == "item,old,new\n"
    beside.write_bytes(cleaned(CLEAN, changes_as="csv").changes)
    stack.cli("clean", members, "--out", out)
    assert (out.read_bytes(), "dedup" in beside.read_text()) == (CLEAN, True)


def test_the_tool_leaves_its_files_where_openclaw_can_send_them(stack, provider, inbound):
    name = "input-members---123e4567-e89b-12d3-a456-426614174000.csv"
    (inbound / name).write_bytes(DIRTY)
    (old := inbound.with_name("outbound") / "clawyard-tables-old").mkdir(parents=True)
    os.utime(old, (0, 0))
    result = json.loads(tool_result(stack, provider, action="execute", file=f"media://inbound/{name}"))[
        "result"
    ]
    file = Path(result["file"])
    assert (file.name, file.read_bytes(), (inbound / name).read_bytes()) == (
        "members_cleaned.csv",
        CLEAN,
        DIRTY,
    )
    assert file.is_relative_to(old.parent.resolve())
    assert "dedup" in Path(result["changes_file"]).read_text()
    assert not old.exists()
    assert '"score"' in tool_result(stack, provider, action="profile", file=str(inbound / name))
    assert "dedup_near" in tool_result(stack, provider, action="list_ops")


async def test_the_official_mcp_client_cleans_a_file(stack, inbound):
    (inbound / "mcp.csv").write_bytes(DIRTY)
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {stack.token()}"}, timeout=120)
    async with http, Client(streamable_http_client(f"{stack.url}/mcp", http_client=http)) as client:
        done = await client.call_tool("data_clean", {"action": "execute", "file": "media://inbound/mcp.csv"})
        assert Path(done.structured_content["result"]["file"]).read_bytes() == CLEAN
        refused = await client.call_tool("data_clean", {"action": "profile"})
        assert refused.is_error and "needs `file`" in refused.content[0].text


def test_the_tool_reads_nothing_outside_the_media_folders(stack, provider, inbound, members):
    (inbound / "link.csv").symlink_to(members)
    climbing = "media://inbound/" + os.path.relpath(members, inbound)
    for path in [str(members), str(inbound / "link.csv"), climbing]:
        assert "outside the media folders" in tool_result(stack, provider, action="profile", file=path)


def test_the_tool_refuses_a_large_or_missing_file(stack, provider, inbound):
    (inbound / "large.csv").write_bytes(DIRTY.ljust(LIMIT + 1))
    assert "1 MiB" in tool_result(stack, provider, action="execute", file="media://inbound/large.csv")
    assert "no such file" in tool_result(stack, provider, action="execute", file="media://inbound/gone.csv")


def test_a_worker_on_another_host_hands_the_tool_to_openclaws_host(stack, provider, inbound, tmp_path):
    (inbound / "far.csv").write_bytes(DIRTY)
    elsewhere = {"CLAWYARD_HOME": str(tmp_path), "CLAWYARD_OPENCLAW__STATE_DIR": str(tmp_path / "none")}
    worker = stack.spawn("worker", "tables", env=elsewhere | {"CLAWYARD_REDIS_URL": stack.redis_url})

    def handed_over():
        assert '"score"' in tool_result(stack, provider, action="profile", file="media://inbound/far.csv")
        return stack.redis().keys("*finished*tables-media*")

    eventually(handed_over, timeout=90, every=0.3)
    worker.terminate()
    worker.wait()


def test_the_command_stops_sending_a_file_that_is_refused_and_reads_a_pipe(stack, tmp_path):
    with (huge := tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(2**40)
    assert "1 MiB" in stack.cli("clean", huge, check=False).stderr
    assert "2 rows" in stack.cli("clean", "/dev/stdin", "--profile", input="a,b\n1,2\n3,4\n").stdout
