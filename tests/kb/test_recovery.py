"""Crashes, lost indexes and several workers. The smallest model stands in, since each start loads it."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.kb.support import ONE_THREAD, SMALL_KB, add, search, settle, titles
from tests.support.stack import Stack, eventually, free_port

SMALL = {"kb": SMALL_KB}
BOILER = {"title": "Boiler", "text": "The heating engineer comes on Tuesday."}
BY_MEANING = "radiator technician visit"


def stats(stack):
    return eventually(lambda: (reply := stack.get("/v1/kb/stats")).status == 200 and reply.json, timeout=120)


def test_a_kill_and_a_flush_during_an_import_lose_no_acknowledged_note_and_double_none(tmp_path):
    acknowledged = {}

    def send(stack, batch):
        notes = [{"title": f"Parcel p{batch}x{n}", "text": "It is on its way."} for n in range(10)]
        reply = eventually(lambda: (reply := stack.post("/v1/kb/notes", notes)).status == 200 and reply, 120)
        acknowledged.update(
            {one["id"]: note["title"] for one, note in zip(reply.json["notes"], notes, strict=True)}
        )

    with Stack(tmp_path, "ingress,kb", SMALL, ONE_THREAD) as stack, ThreadPoolExecutor(4) as pool:
        add(stack, BOILER)
        sending = [pool.submit(send, stack, batch) for batch in range(30)]
        eventually(lambda: len(acknowledged) >= 50, every=0.001)
        stack.kill("kb")
        assert len(acknowledged) < 300
        eventually(lambda: len(acknowledged) >= 200, timeout=120, every=0.001)
        stack.redis().flushall()
        for one in sending:
            one.result()
        settle(stack)
        assert len(acknowledged) == 300 and (stats(stack)["documents"], stats(stack)["chunks"]) == (301, 301)
        for note_id, title in list(acknowledged.items())[::7]:
            assert search(stack, title, limit=1)[0]["id"] == note_id


def test_indexes_follow_a_deletion_a_new_model_and_a_restored_database(tmp_path):
    with Stack(tmp_path, "ingress,kb", SMALL, ONE_THREAD) as stack:
        add(stack, BOILER)
        second = stack.cli("worker", "kb", check=False)
        assert second.returncode == 1 and "CLAWYARD_CHROMA_URL" in second.stderr

        first = stack.child("kb")
        shutil.rmtree(tmp_path / "kb-index")
        eventually(lambda: not first.is_running(), timeout=60)
        stats(stack)
        settle(stack)
        assert titles(stack, BY_MEANING) == ["Boiler"]
    backup = {path: path.read_bytes() for path in tmp_path.glob("clawyard.db*")}

    with Stack(tmp_path, "ingress,kb", {"kb": {"model": str(tmp_path / "missing")}}, ONE_THREAD) as stack:
        stack.post("/v1/kb/notes", {"title": "After the backup"})
        eventually(lambda: stats(stack)["problem"], timeout=120)
        reply = stack.post("/v1/kb/search", {"query": "heating"}).json
        assert reply["results"][0]["title"] == "Boiler" and stats(stack)["rebuilding"]
        assert "being rebuilt" in reply["notice"] and "kb.model" in reply["notice"]
        assert stack.post("/v1/kb/search", {"query": BY_MEANING}).status == 503

    for path in tmp_path.glob("clawyard.db*"):
        path.unlink()
    for path, content in backup.items():
        path.write_bytes(content)
    no_judge = {"english_model": None, "multilingual_model": str(tmp_path / "missing")}
    with Stack(tmp_path, "ingress,kb", {"kb": no_judge}, ONE_THREAD) as stack:
        add(stack, {"title": "Quokka"})
        assert stats(stack)["chunks"] == 2
        # Both indexes were asked, so without a second opinion "nothing" is still an answer.
        for query, found in [
            ("暖气维修师傅什么时候来", ["Boiler"]),
            ("quokka", ["Quokka"]),
            ("量子色动力学", []),
        ]:
            reply = stack.post("/v1/kb/search", {"query": query}).json
            assert [hit["title"] for hit in reply["results"]] == found
            assert "kb.multilingual_model" in reply["notice"]


@pytest.mark.parametrize("on", ["sqlite", "postgresql"])
def test_two_workers_share_a_chroma_server_and_either_can_go(tmp_path, request, on):
    port, apart = free_port(), on == "postgresql"
    env = ONE_THREAD | {"CLAWYARD_CHROMA_URL": f"http://127.0.0.1:{port}"}
    if apart:
        env["CLAWYARD_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    with Stack(tmp_path / "home", "ingress", SMALL, env) as stack:
        where = ["--path", str(tmp_path / "chroma"), "--host", "127.0.0.1", "--port", str(port)]
        stack.spawn("run", *where, program=[str(Path(sys.executable).with_name("chroma"))])
        elsewhere = {"CLAWYARD_HOME": str(tmp_path / "other"), "CLAWYARD_REDIS_URL": stack.redis_url}
        (tmp_path / "other").mkdir()
        shutil.copy(stack.home / "config.yaml", tmp_path / "other")
        first = stack.spawn("worker", "kb")
        stack.spawn("worker", "kb", env=elsewhere if apart else None)
        eventually(lambda: stack.log.count("part=kb event=ready") == 2, timeout=120)
        add(stack, BOILER, *[{"title": f"Parcel {n}"} for n in range(20)])
        eventually(lambda: all(not stats(stack)["pending"] for _ in range(6)), timeout=120)
        assert [titles(stack, BY_MEANING) for _ in range(4)] == [["Boiler"]] * 4
        first.kill()
        add(stack, {"title": "Quokka"})
        assert titles(stack, "quokka") == ["Quokka"] and stats(stack)["chunks"] == 22
