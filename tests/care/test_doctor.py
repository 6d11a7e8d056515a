"""Each of the doctor's checks, against the fault that it is there to find."""

import json
import os
import shutil
import subprocess
import time
from collections import namedtuple
from datetime import UTC, datetime
from pathlib import Path

import pytest
import sqlalchemy as sa
import yaml
from aiohttp import web

from cli.doctor import host, models
from cli.doctor.exam import Warn
from cli.doctor.rounds import CHECKS
from runtime.registry.sync import sync
from runtime.tables.ops import incidents
from runtime.tables.watchers import outbox_failures, registry
from tests.agents.gateway import ScriptedGateway
from tests.care.home import Home, stand_in
from tests.support.provider import LoopbackServer, Provider, fails
from tests.support.stack import eventually, free_port
from tests.vision.support import face_pack
from workers.outbox.channels import label_of


@pytest.fixture
def home_with(tmp_path):
    def make(env=None, **config):
        return Home(tmp_path / "home", config, {"HOME": str(tmp_path), "XDG_CONFIG_HOME": ""} | (env or {}))

    return make


def finds(home, name, state, words):
    result = home.check(name)
    assert (result.state, words in result.detail) == (state, True), result


def test_a_new_home_with_nothing_running_gets_every_check_and_one_failure(home_with):
    home = home_with()
    done = home.cli("doctor", "--quick", "--json", check=False)
    checks = json.loads(done.stdout)["checks"]
    assert len(checks) == len(CHECKS) - 2 >= 19
    assert [check["name"] for check in checks if check["state"] == "fail" and check["name"] != "disk"] == [
        "running"
    ]
    assert done.returncode == 1
    assert not (home.home / "clawyard.db").exists()


def test_settings_with_a_slip_fail_and_no_other_check_passes_for_well(home_with):
    first, *others = home_with(prot=1).run("doctor", "--json", check=False).json["checks"]
    assert "did you mean `port`" in first["detail"]
    assert {check["state"] for check in others} == {"skip"}
    finds(home_with(scheduler={"jobs": {"backpu": True}}), "settings", "fail", "no such job")


def test_a_check_that_crashes_has_not_passed(home_with, monkeypatch):
    monkeypatch.setitem(CHECKS, "disk", lambda _: 1 / 0)
    finds(home_with(), "disk", "fail", "ZeroDivisionError")


def test_keys_that_others_can_read_and_files_of_another_user(home_with, monkeypatch):
    home = home_with()
    home.token()
    finds(home, "permissions", "ok", "yours alone")
    (home.home / "token").chmod(0o644)
    finds(home, "permissions", "warn", "lets others read")
    monkeypatch.setattr(os, "getuid", lambda: 54321)
    finds(home, "permissions", "fail", "another user")


def test_a_short_or_empty_token(home_with):
    finds(home_with({"CLAWYARD_TOKEN": "1234"}), "token", "warn", "can be guessed")
    home = home_with()
    home.token()
    finds(home, "token", "ok", "48 characters")
    (home.home / "token").write_text("")
    finds(home, "token", "fail", "is empty")


def test_an_ingress_that_is_open_to_the_network(home_with):
    finds(home_with(bind="::1"), "exposure", "ok", "alone")
    finds(home_with(bind="0.0.0.0"), "exposure", "warn", "unencrypted")  # noqa: S104


@pytest.mark.parametrize(
    ("percent", "free", "state"), [(50, 1e10, "ok"), (95, 1e10, "warn"), (99, 1e6, "fail")]
)
def test_a_disk_that_fills(home_with, monkeypatch, percent, free, state):
    monkeypatch.setattr(
        host.psutil, "disk_usage", lambda _: namedtuple("Usage", "percent free")(percent, free)
    )
    finds(home_with(), "disk", state, f"{percent}% full")


def test_opencv_without_its_system_library(home_with, tmp_path):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')")
    finds(home_with({"PYTHONPATH": str(tmp_path)}), "libraries", "fail", "libGL.so.1")


def test_a_redis_that_is_away_or_saves_chats_to_disk_or_is_not_installed(home_with, tmp_path):
    finds(home_with({"PATH": str(tmp_path)}), "redis", "warn", "slower stand-in")
    home = home_with(redis_url=f"redis://:hunter2@127.0.0.1:{(port := free_port())}")
    finds(home, "redis", "fail", "no answer")
    assert "hunter2" not in home.check("redis").detail
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server")
    flags = ["--port", str(port), "--bind", "127.0.0.1", "--requirepass", "hunter2", "--save", "3600 1"]
    with subprocess.Popen(["redis-server", *flags], cwd=tmp_path, stdout=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: "saves to disk" in home.check("redis").detail)
        finally:
            server.kill()


def test_a_database_that_is_damaged_or_away(home_with, postgres):
    home = home_with()
    with home.database():
        pass
    finds(home, "database", "ok", "integrity")
    with (home.home / "clawyard.db").open("r+b") as file:
        file.seek(3 * 4096)
        file.write(b"\xff" * 4096)
    finds(home, "database", "fail", "damaged")
    finds(home_with(database_url=postgres.new_database()), "database", "ok", "PostgreSQL")
    away = home_with(database_url=f"postgresql://u@127.0.0.1:{free_port()}/x")
    finds(away, "database", "fail", "cannot be used")
    finds(away, "incidents", "skip", "cannot be read")


@pytest.mark.parametrize(
    ("change", "state", "words"),
    [
        ("SELECT 1", "ok", "up to date"),
        ("DELETE FROM alembic_version WHERE version_num LIKE 'ops%'", "warn", "yet to run: ops_"),
        ("INSERT INTO alembic_version VALUES ('future_1')", "fail", "newer Clawyard"),
    ],
)
def test_a_database_of_another_release(home_with, change, state, words):
    with (home := home_with()).database() as connection:
        connection.execute(sa.text(change))
    finds(home, "migrations", state, words)


def test_a_chroma_server_that_is_away(home_with):
    finds(home_with(chroma_url=f"http://127.0.0.1:{free_port()}"), "chroma", "fail", "does not answer")


def test_the_old_bridge_on_our_port_is_not_taken_for_clawyard(home_with):
    class OldProxy(LoopbackServer):
        async def handle(self, request):
            return web.json_response({"ok": True, "version": "0.37", "proxy": True})

    with OldProxy() as old:
        home = home_with({"CLAWYARD_PORT": str(old.port)})
        finds(home, "running", "fail", "No Clawyard answers")
        finds(home, "port", "fail", "cannot listen")


def test_a_missing_key_and_a_route_without_a_fallback(home_with, provider):
    finds(home_with(), "keys", "warn", "No provider")
    config = {"providers": {"main": provider.settings(api_key_env="MAIN_KEY")}}
    finds(home_with(**config), "keys", "fail", "MAIN_KEY")
    finds(home_with({"MAIN_KEY": "k"}, **config), "keys", "ok", "main")
    finds(home_with(**config), "fallback", "warn", "When main is down")


def test_a_broken_spare_provider_is_found_although_the_first_one_answers(home_with, provider):
    with Provider() as spare:
        entries = {"main": provider.settings(), "spare": spare.settings(api_key_env="SPARE_KEY")}
        home = home_with({"SPARE_KEY": "very-private"}, providers=entries)
        finds(home, "providers", "ok", "spare answers")
        spare.script(fails(404, "no model m for very-private"))
        finds(home, "providers", "fail", "spare: not_found (HTTP 404: no model m for ***)")


def test_a_face_model_that_is_missing_or_damaged(home_with, tmp_path):
    finds(home_with(), "faces", "warn", "not on this host")
    pack = Path(shutil.copytree(face_pack(), tmp_path / "pack"))
    home = home_with(vision={"face_model": str(pack)})
    finds(home, "faces", "ok", "w600k_mbf.onnx tells them apart")
    os.truncate(pack / "w600k_mbf.onnx", 100_000)
    finds(home, "faces", "fail", "damaged")


def test_a_text_model_that_is_missing_or_cut_short(home_with, tmp_path):
    finds(home_with(kb={"model": "nobody/nothing"}), "models", "warn", "nobody/nothing")
    home = home_with(kb={"model": str(tmp_path / "model")})
    finds(home, "models", "fail", "is missing")
    (tmp_path / "model").mkdir()
    header = json.dumps({"w": {"dtype": "F32", "shape": [4], "data_offsets": [0, 16]}}).encode()
    (weights := tmp_path / "model/model.safetensors").write_bytes(
        len(header).to_bytes(8, "little") + header + bytes(16)
    )
    assert str(tmp_path) not in home.check("models").detail
    (weights.parent / "dense").mkdir()
    os.truncate(shutil.copy(weights, weights.parent / "dense"), weights.stat().st_size - 1)
    finds(home, "models", "fail", "damaged")


def test_a_device_that_is_asked_for_but_is_not_there(home_with):
    home = home_with({"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}, vision={"device": "cuda"})
    finds(home, "accelerator", "fail", "only on the CPU")


def test_an_accelerator_is_judged_beside_the_cpu():
    wanted = {"vision": "auto"}
    assert "5.0x" in models.judge({"faces": {"coreml ALL": 10, "cpu": 50}}, wanted)
    with pytest.raises(Warn, match="mps float16 takes 80 ms and the CPU only 50 ms"):
        models.judge({"vision": {"mps float16": 80, "cpu float32": 50}}, wanted)


def test_an_agent_that_is_not_installed(home_with, tmp_path):
    home = home_with(agents={"coder": {"command": [str(tmp_path / "coder")]}})
    finds(home, "agents", "fail", "not installed")
    stand_in(tmp_path, "coder", "")
    finds(home, "agents", "ok", "coder")


def test_a_chat_channel_that_is_logged_out_behind_a_gateway_that_answers(home_with):
    account = {"accountId": "default", "linked": True}
    with ScriptedGateway({"channels.status": {"channelAccounts": {"whatsapp": [account]}}}) as gateway:
        home = home_with(gateway.secrets, openclaw=gateway.settings)
        finds(home, "channels", "ok", "answers")
        account["linked"] = False
        finds(home, "channels", "fail", "whatsapp is logged out")
    finds(home, "channels", "fail", "cannot reach")


@pytest.mark.parametrize(
    ("notify", "state", "words"),
    [
        ({}, "warn", "no channel"),
        ({"default": ["openclaw://telegram/42"]}, "warn", "OpenClaw alone"),
        ({"papers": ["nonsense://x"]}, "fail", "does not understand"),
        (
            {"default": ["openclaw://telegram/42"], "alerts": ["json://127.0.0.1:9/"]},
            "ok",
            "without OpenClaw",
        ),
    ],
)
def test_alerts_need_a_channel_that_does_not_depend_on_the_chat(home_with, notify, state, words):
    finds(home_with(notify=notify), "alerts", state, words)


def test_what_the_stack_left_in_the_database_is_found_while_it_is_down(home_with):
    home = home_with(notify={"default": [url := "json://127.0.0.1:9/"]}, scheduler={"jobs": {"backup": True}})
    with home.database() as connection:
        sync(connection, home.settings(), set())
    assert [home.check(name).state for name in ("delivery", "jobs", "incidents")] == ["ok"] * 3
    with home.database() as connection:
        connection.execute(registry.update().values(next_run_at=datetime(2020, 1, 1, tzinfo=UTC)))
    finds(home, "jobs", "warn", "Overdue: backup")
    with home.database() as connection:
        connection.execute(registry.update().values(failures=1, error="No disk. https://example.org/s3cret"))
        connection.execute(
            outbox_failures.insert().values(channel=label_of(url), error="No.", attempts=1, queued=False)
        )
        fault = {"key": "k", "subject": "s", "summary": "It broke.", "critical": False, "snapshot": {}}
        connection.execute(incidents.insert().values(**fault, opened_at=datetime.now(UTC)))
    finds(home, "jobs", "warn", "backup failed: No disk.")
    assert "s3cret" not in home.check("jobs").detail
    finds(home, "delivery", "fail", "No.")
    finds(home, "incidents", "warn", "It broke.")


def test_backups_that_are_off_or_cannot_be_written_or_are_old_or_damaged(home_with, tmp_path):
    finds(home_with(), "backup", "warn", "No backups")
    home = home_with(backup={"folder": str(tmp_path / "disk")})
    finds(home, "backup", "fail", "is missing")
    (tmp_path / "disk").mkdir()
    finds(home, "backup", "warn", "no backup of this home")
    path = home.run("backup", "--json").json["path"]
    finds(home, "backup", "ok", "0 hours old")
    os.utime(path, (time.time() - 5 * 86400,) * 2)
    finds(home, "backup", "warn", "5 days old")
    os.truncate(path, 100)
    finds(home, "backup", "fail", "is damaged")


@pytest.fixture(scope="module")
def running(tmp_path_factory, provider):
    folder = tmp_path_factory.mktemp("running")
    config = {"providers": {"main": provider.settings()}, "kb": {"model": str(folder / "no-model")}}
    env = {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    with Home(folder / "home", config, env, only="ingress,llm,kb") as home:
        (home.home / "openclaw").mkdir()
        (home.home / "openclaw/openclaw.json").write_text("{}")
        home.unconnected = [home.check(name).state for name in ("openclaw", "plugin")]
        home.run("connect", "openclaw")
        yield home


def test_a_healthy_stack_passes(running):
    assert running.unconnected == ["warn", "warn"]
    names = ["running", "port", "providers", "turn", "index", "openclaw", "plugin", "database", "migrations"]
    assert [check["state"] for check in running.run("doctor", *names, "--json").json["checks"]] == [
        "ok"
    ] * len(names)


@pytest.mark.parametrize(
    ("key", "value", "name", "state", "words"),
    [
        ("models.providers.clawyard.apiKey", "openclaw-old", "openclaw", "fail", "not this home's token"),
        ("models.providers.clawyard.baseUrl", "http://127.0.0.1:9/v1", "openclaw", "warn", "OpenClaw calls"),
        ("agents.defaults.model.primary", "other/m", "openclaw", "warn", "first model"),
        ("plugins.entries.clawyard.hooks", {}, "plugin", "fail", "allowConversationAccess"),
        ("plugins.entries.clawyard.config.token", "plugin-old", "plugin", "fail", "not this home's token"),
        ("plugins.allow", ["other"], "plugin", "fail", "switched off"),
        ("plugins.load.paths", [], "plugin", "fail", "folder is gone"),
    ],
)
def test_openclaws_settings_that_have_drifted(running, key, value, name, state, words):
    path = running.home / "openclaw/openclaw.json"
    original = path.read_text()
    config = holder = yaml.safe_load(original)
    *parents, last = key.split(".")
    for parent in parents:
        holder = holder[parent]
    holder[last] = value
    path.write_text(json.dumps(config))
    try:
        finds(running, name, state, words)
    finally:
        path.write_text(original)


def test_another_homes_stack_on_our_port(running, home_with):
    finds(home_with({"CLAWYARD_PORT": str(running.port)}), "port", "fail", "does not know this home's token")


def test_a_turn_that_fails(running, provider):
    provider.script(fails(500, "on fire"))
    finds(running, "turn", "fail", "on fire")


def test_an_index_whose_model_cannot_be_loaded(running):
    running.post("/v1/kb/notes", {"text": "A note."})
    eventually(lambda: "cannot be loaded" in running.check("index").detail, timeout=180, every=1)
    assert running.check("index").state == "fail"


def test_a_worker_that_hangs(running):
    (worker := running.child("llm")).suspend()
    try:
        eventually(lambda: "cannot take work: llm" in running.check("running").detail, every=0.5)
    finally:
        worker.resume()
