"""The commands and environment of docker-compose.yml as plain processes: two of each, in separate homes."""

import re
import secrets
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests.agents.app import AGENT, App
from tests.kb.support import SMALL_KB
from tests.support.stack import CLAWYARD, ROOT, Stack, eventually, free_port
from tests.vision.support import another_shot, enrol, face_pack, names, sample
from tests.watchers.conftest import Hook
from tests.watchers.site import post, rss

SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
PARTS = [name for name, service in SERVICES.items() if "env_file" in service]

pytestmark = pytest.mark.timeout(900)


class Cluster:
    def __init__(self, folder, database_url, config):
        self.folder, self.config, self.hosts = folder, config, {}
        self._secrets = {
            name: secrets.token_hex(12) for name in ("CLAWYARD_TOKEN", "REDIS_PASSWORD", "POSTGRES_PASSWORD")
        }
        self.redis_port, self.chroma_port, self._database_url = free_port(), free_port(), database_url

    def environment(self, name):
        """The service's own variables, with the secrets filled in and its peers on loopback."""
        filled = {}
        for key, value in SERVICES[name]["environment"].items():
            value = re.sub(r"\$\{(\w+):\?[^}]*\}", lambda match: self._secrets[match[1]], value)
            value = value.replace("redis:6379", f"127.0.0.1:{self.redis_port}")
            value = value.replace("chroma:8000", f"127.0.0.1:{self.chroma_port}")
            filled[key] = self._database_url if "@postgres:5432" in value else value
        return {key: value for key, value in filled.items() if key not in ("CLAWYARD_BIND", "CLAWYARD_PORT")}

    def start(self, cleanup, name, number=0, program=CLAWYARD, arguments=None):
        home = self.folder / f"{name}-{number}"
        env = self.environment(name) | {"CLAWYARD_QUEUES__ALIVE_FILE": str(home / "alive")}
        host = self.hosts[name, number] = Stack(home, "", self.config, env)
        cleanup.push(host.__exit__)
        host.spawn(*(arguments or SERVICES[name]["command"]), program=program)

    def ran(self, part, kind):
        """How often each of the part's two workers has run a kind of job."""
        return [self.hosts[part, number].log.count(f"kind={kind} outcome=ok") for number in (0, 1)]


@pytest.fixture(scope="module")
def hook():
    with Hook() as hook:
        yield hook


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, postgres, provider, hook):
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server")
    config = {
        "providers": {"main": provider.settings()},
        "vision": {"face_model": str(face_pack())},
        "kb": SMALL_KB,
        "agents": {"scripted": {"command": AGENT}},
        "notify": {"default": [hook.address()]},
    }
    cluster = Cluster(tmp_path_factory.mktemp("hosts"), postgres.new_database(), config)
    with ExitStack() as cleanup:
        shell, flag, line = SERVICES["redis"]["command"]
        local = f"{line.replace('$$', '$')} --bind 127.0.0.1 --port {cluster.redis_port}"
        cluster.start(cleanup, "redis", program=[shell], arguments=[flag, local])
        here = {"0.0.0.0": "127.0.0.1", "8000": str(cluster.chroma_port)}  # noqa: S104
        *words, _ = [here.get(word, word) for word in SERVICES["chroma"]["command"]]
        chroma = [Path(sys.executable).with_name(*SERVICES["chroma"]["entrypoint"])]
        cluster.start(cleanup, "chroma", program=chroma, arguments=[*words, cluster.folder / "chroma"])
        for name in PARTS:
            for number in (0, 1):
                cluster.start(cleanup, name, number)
        cluster.a, cluster.b = cluster.hosts["ingress", 0], cluster.hosts["ingress", 1]
        homes = [host.home for (name, _), host in cluster.hosts.items() if name in PARTS]
        eventually(lambda: all((home / "alive").exists() for home in homes), 240)
        eventually(lambda: cluster.a.healthy() and cluster.b.healthy())
        yield cluster


def test_compose_file_publishes_only_the_ingress_on_loopback_and_has_no_default_secret():
    published = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert published == {"ingress": ["127.0.0.1:${CLAWYARD_PORT:-5002}:5002"]}
    assert all("healthcheck" in service for service in SERVICES.values())
    assert set(re.findall(r"\$\{\w*(?:TOKEN|PASSWORD)(..)", str(SERVICES))) == {":?"}


def test_face_enrolled_through_one_host_is_known_and_forgotten_on_both(cluster):
    photo = another_shot(sample("astronaut"))
    assert enrol(cluster.a, "Ada", sample("astronaut")).status == 200
    while not all(cluster.ran("vision", "vision.check")):
        assert names(cluster.b, photo) == ["Ada"]
    assert cluster.b.request("DELETE", "/v1/vision/subjects/Ada").status == 200
    assert [names(cluster.a, photo) for _ in range(4)] == [[]] * 4


def test_note_added_through_one_host_is_found_by_meaning_on_both(cluster):
    note = {"title": "Boiler", "text": "The heating engineer comes on Thursday to service the boiler."}
    note_id = cluster.a.post("/v1/kb/notes", note).json["id"]

    def found_every_time():
        replies = [
            cluster.b.post("/v1/kb/search", {"query": "furnace maintenance appointment"}) for _ in range(6)
        ]
        return all([hit["id"] for hit in reply.json.get("results", ())] == [note_id] for reply in replies)

    eventually(found_every_time, 240)
    eventually(lambda: all(cluster.ran("kb", "kb.search")))


def test_two_schedulers_and_two_workers_send_an_item_once(cluster, hook):
    feed = hook.serve("/feed", rss(post("Only once")))
    assert (
        cluster.a.post("/v1/watchers", {"name": "news", "url": feed, "schedule": "* * * * *"}).status == 200
    )
    asked = len(hook.requests("/feed"))
    eventually(lambda: hook.digests("news"), 150)
    assert len(hook.requests("/feed")) == asked + 1
    assert cluster.b.post("/v1/jobs/news/run").status == 200
    assert len(hook.digests("news")) == 1


def test_chat_tables_sessions_and_status_work_through_either_ingress(cluster):
    thread = App(cluster.a).thread()
    assert thread.ask("echo one") == "one"
    thread.app = App(cluster.b)
    assert thread.ask("echo two") == "two"
    assert cluster.a.post("/v1/status", {"section": "focus", "text": "Taxes"}).status == 200
    for ingress in (cluster.a, cluster.b) * 2:
        assert ingress.cli("chat", "Hi").stdout == "Hello there.\n"
        assert ingress.post("/v1/tables/clean?name=t.csv&reply=file", b"a,b\n x ,1\n").body == b"a,b\nx,1\n"
        assert b"Taxes" in ingress.get("/v1/status").body
    eventually(lambda: all(cluster.ran("llm", "llm.chat")))
