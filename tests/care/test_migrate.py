"""Taking over a made-up openclaw-model-bridge install."""

import json
import plistlib

import pytest
import yaml

from cli.migrate.install import OldInstall
from runtime.tables.kb import notes
from runtime.tables.ops import status_entries
from schemas.watchers import Item
from tests.care.home import Home, mode, stand_in
from tests.support.openclaw import OpenClaw
from workers.watchers import store
from workers.watchers.identity import normalized

CRONTAB = """
# 0 9 * * * ~/kb_review.sh
30 7,19 * * * bash -lc 'bash ~/.openclaw/jobs/arxiv_monitor/run_arxiv.sh'
0 22 * * * ~/kb_evening.sh
0 5 * * * ~/water_the_plants.sh
"""
PLUGIN = {
    "enabled": True,
    "config": {"checkTimeoutMs": 5000, "mediaDir": "/srv/media", "vmScriptPath": "/x/vm.py"},
}
STATUS = {
    "updated": "2026-04-01",
    "focus": "Ship it",
    "priorities": [{"task": "修复备份", "status": "blocked", "note": "disk"}],
    "recent_changes": [
        {"date": "2026-04-02", "what": "second", "by": "cron"},
        {"date": "2026-04-01", "what": "first"},
    ],
    "preferences": ["Short answers", "x" * 2500],
    "health": {"services": "ok"},
}
FILES = {
    ".env_shared": "export GEMINI_API_KEY='gem'  # spare\nexport GLM_API_KEY=$(touch ran)\nif true; then\n"
    "  export DISCORD_CH_PAPERS=123\nfi\nexport OPENAI_API_KEY=unused\nexport PROVIDER=openai\n",
    ".kb/status.json": json.dumps(STATUS),
    ".kb/inbox.md": "- https://news.ycombinator.com/item?id=77\n- [ ] https://example.org/ships?utm_source=x\n",
    ".kb/notes/20260401101500.md": "---\ndate: 20260401\ntags: [生活/健康]\n---\n\n"
    "# Walk daily\n\n## 核心要点\n- Walk daily\n",
    ".kb/sources/arxiv_daily.md": "## 2026-04-01\n*A paper*\n链接: https://arxiv.org/abs/2604.00001\n",
    ".kb/conversations/20260401.jsonl": '{"user": "private"}',
    ".openclaw/jobs/arxiv_monitor/cache/seen_ids.txt": "2604.00001\r\n2604.00002v2\n",
    ".openclaw/jobs/finance_news/cache/last_run.json": "{}",
    ".openclaw/openclaw.json": json.dumps({"plugins": {"entries": {"visual-memory": PLUGIN}}}),
}


@pytest.fixture
def old(tmp_path, provider):
    variables = {
        "PROVIDER": "qwen",
        "REMOTE_BASE_URL": f"{provider.url}/v1",
        "REMOTE_API_KEY": "remote-key",
        "MODEL_ID": "their-model",
        "FALLBACK_ORDER": "gemini, glm, doubao",
    }
    agent = {
        "Library/LaunchAgents/com.openclaw.adapter.plist": plistlib.dumps(
            {"EnvironmentVariables": variables}
        ).decode()
    }
    for name, text in (FILES | agent).items():
        (path := tmp_path / "user" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    stand_in(tmp_path / "bin", "crontab", f'echo "{CRONTAB}"')
    return tmp_path / "user"


def home_beside(old, **config):
    env = {"HOME": str(old), "PATH": str(old.parent / "bin")}
    return Home(old.parent / "home", {"openclaw": {"state_dir": str(old / ".openclaw")}, **config}, env)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_dry_run_tells_all_and_changes_nothing(old):
    home = home_beside(old)
    before = contents(old.parent)
    report = home.run("migrate", "--dry-run", "--json").json
    assert contents(old.parent) == before
    assert report["found"] == {"notes": 2, "status_entries": 7, "seen_items": 4}
    assert [line.split()[-1].rpartition("/")[2] for line in report["cron_jobs"]] == [
        "run_arxiv.sh'",
        "kb_evening.sh",
    ]
    assert "bootout" in report["services"][0] and "com.openclaw.adapter" in report["services"][0]
    for left in (
        "GLM_API_KEY",
        "doubao",
        "openai",
        "finance_news",
        "conversations",
        "`health`",
        "vmScriptPath",
    ):
        assert any(left in line for line in report["skipped"]), left
    shown = home.run("migrate", "--dry-run").out
    assert "REMOTE_API_KEY" in shown and "remote-key" not in shown


def test_providers_keys_channels_and_the_plugins_settings_are_taken_over(old, provider):
    home = home_beside(old)
    home.run("migrate")
    settings = home.settings()
    assert settings.routes == {"default": ["qwen", "gemini"]}
    assert settings.notify == {"papers": ["openclaw://discord/channel:123"]}
    assert str(settings.openclaw.media_roots[0]) == "/srv/media"
    assert (home.home / "secrets.env").read_text() == "REMOTE_API_KEY='remote-key'\nGEMINI_API_KEY='gem'\n"
    assert mode(home.home / "secrets.env") == 0o600
    entries = json.loads((old / ".openclaw/openclaw.json").read_text())["plugins"]["entries"]
    assert entries == {
        "visual-memory": PLUGIN,
        "clawyard": {"config": {"checkTimeoutMs": 5000, "mediaDir": "/srv/media"}},
    }

    config = yaml.safe_load((home.home / "config.yaml").read_text())
    provider.script()
    assert home_beside(old, providers={"qwen": config["providers"]["qwen"]}).check("providers").state == "ok"
    assert (provider.requests[0]["model"], provider.headers[0]["Authorization"]) == (
        "their-model",
        "Bearer remote-key",
    )


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_notes_status_and_seen_items_arrive_once_however_often_it_runs(old, request, kind):
    own = {"database_url": request.getfixturevalue("postgres").new_database()} if kind == "postgresql" else {}
    home, before = home_beside(old, **own), contents(old / ".kb")
    first, second = (home.run("migrate", "--json").json for _ in range(2))
    assert first["added"] == first["found"]
    assert set(second["added"].values()) == {0}
    assert second["settings"] == second["keys"] == second["plugin_settings"] == []
    assert contents(old / ".kb") == before

    watchers = home.settings().watchers
    assert {name: one.enabled for name, one in watchers.items()} == {"arxiv": True, "hn": False}
    assert watchers["arxiv"].schedule == "30 7,19 * * *"
    papers = [Item(id=f"http://arxiv.org/abs/2604.0000{n}", title="t") for n in (1, 2, 3)]
    elsewhere = [
        normalized(Item(id=url, title="t", url=url))
        for url in (
            "https://huggingface.co/papers/2604.00002",
            "https://example.org/ships",
            "https://example.org/new",
        )
    ]
    with home.database() as connection:
        assert store.unseen(connection, "arxiv", papers) == papers[2:]
        assert store.unseen(connection, "hn", [Item(id="77", title="t")]) == []
        marks = store.Marks(connection, "another", elsewhere)
        assert [marks.history(item)[1] for item in elsewhere] == [True, True, False]
        assert sorted(row.title for row in connection.execute(notes.select())) == ["A paper", "Walk daily"]
        entries = connection.execute(status_entries.select().order_by("id")).all()
    assert [(row.section, row.text, row.state, row.by) for row in entries[:5]] == [
        ("focus", "Ship it", None, "migrate"),
        ("priorities", "修复备份 · note: disk", "blocked", "migrate"),
        ("changes", "2026-04-01 · first", None, "migrate"),
        ("changes", "2026-04-02 · second", None, "cron"),
        ("notes", "Preferences: Short answers", None, "migrate"),
    ]
    assert sum(row.text.count("x") for row in entries) == 2500


def test_what_this_home_already_has_stays(old):
    mine = {"base_url": "http://127.0.0.1:9/v1", "model": "mine"}
    home = home_beside(old, providers={"qwen": mine}, vision=None, redis_url=None)
    (home.home / "secrets.env").write_text("GEMINI_API_KEY=mine\n")
    (old / ".kb/status.json").write_text('{"focus": ')
    skipped = " ".join(home.run("migrate", "--json").json["skipped"])
    assert home.settings().providers["qwen"].model == "mine"
    assert "GEMINI_API_KEY=mine" in (home.home / "secrets.env").read_text()
    assert "`providers.qwen`, which is already set" in skipped and "not a JSON object" in skipped


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("export A=1; export KEY=k", "k"),
        ("export KEY=k A=1", "k"),
        ("export KEY=k  # costs $5, and isn't free", "k"),
        ("export KEY='k$1#'", "k$1#"),
        ('A=k\r\nexport KEY="${A}/v1"\r\n', "k/v1"),
        ("export A=1 \\\n  KEY=k", "k"),
        ('if [ -z "$A" ]; then declare -x KEY="a b"; fi', "a b"),
        ("KEY=k ./run.sh", None),
        ("# export KEY=k", None),
        ("KEY=stale\nKEY=$(cat key file)", None),
    ],
)
def test_a_profile_is_read_as_a_shell_would_read_it(tmp_path, line, value):
    (tmp_path / ".zprofile").write_text(line)
    assert OldInstall(tmp_path, tmp_path, tmp_path).variables.get("KEY") == value


def test_a_key_never_goes_to_the_default_address_when_its_own_is_unknown(old):
    home, agent = home_beside(old), old / "Library/LaunchAgents/com.openclaw.adapter.plist"
    (old / ".env_shared").write_text("export REMOTE_API_KEY=k\nexport REMOTE_BASE_URL=$(cat ~/.address)\n")
    agent.write_text(agent.read_text()[:-20])
    assert f"{agent} cannot be read" in home.refusal("migrate")
    agent.unlink()
    report = home.run("migrate", "--dry-run", "--json").json
    assert report["keys"] == [] and any("export REMOTE_BASE_URL" in line for line in report["skipped"])
    home.env["REMOTE_BASE_URL"] = "http://127.0.0.1:9/v1"
    home.run("migrate")
    assert str(home.settings().providers["qwen"].base_url) == "http://127.0.0.1:9/v1"


def test_a_knowledge_base_that_a_profile_names_is_found_or_missed_aloud(old):
    home = home_beside(old)
    (old / ".kb").rename(old / "my notes")
    assert any("--kb" in line for line in home.run("migrate", "--dry-run", "--json").json["skipped"])
    (old / ".profile").write_text('export KB_BASE="$HOME/my notes"')
    assert home.run("migrate", "--dry-run", "--json").json["found"]["notes"] == 2


def test_each_cron_line_and_status_word_is_kept_or_listed(old):
    lines = ["0 8 * * * run_arxiv.sh", "0 20 * * * run_arxiv.sh", "5 9 * * 1 run_arxiv.sh"]
    lines += ["@weekly run_dblp.sh", "@reboot run_freight.sh"]
    stand_in(
        old.parent / "bin",
        "crontab",
        "\n".join(f"echo '{line} >> ~/.openclaw/logs/jobs.log'" for line in lines),
    )
    priorities = [{"task": "a", "status": "Done"}, {"task": "b", "status": "deferred"}]
    (old / ".kb/status.json").write_text(f'// by hand\n{{"priorities": {json.dumps(priorities)},}}')
    home = home_beside(old)
    skipped = " ".join(home.run("migrate", "--json").json["skipped"])
    assert [home.settings().watchers[name].schedule for name in ("arxiv", "dblp")] == [
        "0 8,20 * * *",
        "@weekly",
    ]
    assert (
        "`5 9 * * 1` of arxiv" in skipped
        and "`@reboot` of freight" in skipped
        and "schedule of hn" in skipped
    )
    with home.database() as connection:
        stored = [(row.text, row.state) for row in connection.execute(status_entries.select().order_by("id"))]
    assert stored == [("a", "done"), ("b · status: deferred", "open")]


def test_a_folder_without_an_install_is_refused(old, tmp_path):
    assert "no openclaw-model-bridge install" in home_beside(old).refusal(
        "migrate", "--from", tmp_path / "bin"
    )


@pytest.mark.openclaw
def test_the_real_openclaw_accepts_the_migrated_settings_and_is_backed_up(tmp_path):
    claw = OpenClaw(tmp_path, {"plugins": {"entries": {"visual-memory": PLUGIN}}})
    (tmp_path / ".kb").mkdir()
    config = {"openclaw": claw.settings, "backup": {"openclaw": True, "openclaw_program": claw._program}}
    home = Home(tmp_path / "home", config, claw.env)
    assert home.run("migrate", "--json").json["plugin_settings"]
    claw.cli("config", "validate")
    home.run("backup", tmp_path / "b.zip")
    theirs = Home(tmp_path / "new").run("restore", tmp_path / "b.zip", "--json").json["openclaw_archive"]
    claw.cli("backup", "restore", theirs, "--target", str(tmp_path / "staged"))
    assert "checkTimeoutMs" in next((tmp_path / "staged").rglob("openclaw.json")).read_text()
