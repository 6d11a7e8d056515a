"""Deployment from a local git repository that holds a copy of this very source."""

import json
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from cli.service.state import State, WayBack
from tests.care.home import Home, user_with
from tests.care.manager import read_unit
from tests.support.provider import Provider
from tests.support.stack import ROOT

PIP = """
import os, pathlib, sys
with pathlib.Path(os.environ["HOME"], "pip.log").open("a") as log:
    print(len(pathlib.Path(sys.argv[sys.argv.index("--constraint") + 1]).read_text().split()), file=log)
if "no-such" in pathlib.Path(__file__).with_name("pyproject.toml").read_text():
    sys.exit("no such library at https://me:hunter2@example.org/simple")
"""
RUINOUS_MIGRATION = """
from alembic import op
revision, down_revision, branch_labels = "ruin_1", None, ("ruin",)
def upgrade():
    op.execute("DELETE FROM status_entries")
"""


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True).strip()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deploy")
    origin, checkout = folder / "origin", folder / "checkout"
    for name in ("schemas", "runtime", "ingress", "workers", "scheduler", "cli", "plugin"):
        shutil.copytree(ROOT / name, origin / name)
    (origin / ".gitignore").write_text("__pycache__/\n")
    (origin / "pyproject.toml").write_text("")
    (origin / "pip.py").write_text(PIP)  # It comes first on the path, so nothing is really installed.
    git(origin, "init", "-q", "-b", "main")
    git(origin, "add", ".")
    git(origin, "commit", "-qm", "First")
    shutil.copytree(origin, checkout)
    git(checkout, "remote", "add", "origin", str(origin))
    with Provider() as hook, user_with("systemctl", folder, PYTHONPATH=str(checkout)) as env:
        home = Home(folder / "home", {"notify": {"alerts": [f"json://127.0.0.1:{hook.port}/"]}}, env)
        home.cli("service", "install", "--only", "ingress,ops", "--deploy", "main")
        assert home.post("/v1/status", {"section": "notes", "text": "precious"}).status == 200
        yield SimpleNamespace(folder=folder, origin=origin, checkout=checkout, home=home, hook=hook)


@pytest.fixture(autouse=True)
def from_a_good_state(site):
    site.hook.script()
    (site.folder / "pip.log").write_text("")
    git(site.origin, "reset", "-q", "--hard", git(site.checkout, "rev-parse", "HEAD"))


def push(site, subject, files):
    for name, text in files.items():
        (site.origin / name).write_text(text)
    git(site.origin, "add", ".")
    git(site.origin, "commit", "-qm", subject)


def tick(site):
    """Runs the timer's own command."""
    (unit,) = site.folder.glob(".config/systemd/user/*-deploy.service")
    command, environment = read_unit(unit)
    done = subprocess.run([*command, "--json"], env=environment, capture_output=True, text=True, cwd="/")
    assert done.stdout, done.stderr
    return json.loads(done.stdout)["outcome"]


def alerts(site):
    return [request["message"] for request in site.hook.requests if "eploy" in request["message"]]


def status(site, section):
    return [entry["text"] for entry in site.home.get("/v1/status").json[section]]


def health_route(site, answer):
    text = (site.origin / "ingress/routes/health.py").read_text()
    assert 'respond({"ok": True})' in text
    return {"ingress/routes/health.py": text.replace('respond({"ok": True})', answer)}


def test_a_release_that_ruins_the_data_and_fails_the_doctor_is_rolled_back_once(site):
    before = git(site.checkout, "rev-parse", "HEAD")
    unwell = health_route(site, 'respond({"ok": False, "waiting_for": ["ruin"]}, 503)')
    push(
        site,
        "Ruin",
        unwell | {"runtime/migrations/versions/ruin_1.py": RUINOUS_MIGRATION, "pyproject.toml": "#"},
    )
    outcome = tick(site)
    assert "cannot take work: ruin" in outcome and "Rolled back to" in outcome
    assert git(site.checkout, "rev-parse", "HEAD") == before
    assert site.home.healthy()
    assert status(site, "notes") == ["precious"]
    forward, back = map(int, (site.folder / "pip.log").read_text().split())
    assert forward == 0 < back, "the old libraries' versions are pinned on the way back"

    assert "was rolled back" in tick(site)
    assert len(alerts(site)) == 1
    assert "(Ruin) failed" in site.home.check("deployment").detail


def test_a_release_that_cannot_be_installed_never_starts(site):
    push(site, "Needs more", {"pyproject.toml": "no-such"})
    outcome = tick(site)
    assert "no such library" in outcome and "Rolled back to" in outcome
    (alert,) = alerts(site)
    assert "Rolled back to" in alert and "hunter2" not in alert
    assert site.home.healthy()


def test_a_good_release_goes_live_although_an_old_fault_remains(site):
    config = site.home.home / "config.yaml"
    original = config.read_text()
    config.write_text(f"{original}backup: {{folder: {site.folder}/unplugged}}\n")
    route = "from aiohttp import web\nroutes = web.RouteTableDef()\n@routes.get('/new')\n"
    push(site, "Add a route", {"ingress/routes/new.py": route + "async def new(_): return web.Response()\n"})
    assert tick(site).startswith("Deployed")
    config.write_text(original)
    assert site.home.get("/new").status == 200
    assert status(site, "changes")[0].endswith("(Add a route)")
    assert (alerts(site), (site.folder / "pip.log").read_text()) == ([], "")
    assert site.home.check("deployment").state == "ok"


def test_local_changes_are_reported_once_and_left_alone(site):
    push(site, "Newer", {"README.md": "new"})
    (site.checkout / "pyproject.toml").write_text("# by hand")
    assert all("local changes in pyproject.toml" in tick(site) for _ in range(2))
    assert len(alerts(site)) == 1
    git(site.checkout, "commit", "-qam", "By hand")
    assert "has commits that origin/main lacks" in tick(site)
    assert (site.checkout / "pyproject.toml").read_text() == "# by hand"
    git(site.checkout, "reset", "-q", "--hard", "HEAD~")


def test_an_interrupted_deployment_is_taken_back_by_the_next_round(site):
    before = git(site.checkout, "rev-parse", "HEAD")
    State(way_back=WayBack(commit=before, pins=[])).write(site.home.home)
    site.home.run("service", "stop")
    git(site.checkout, "commit", "-q", "--allow-empty", "-m", "Half deployed")
    assert "was interrupted. Rolled back" in tick(site)
    assert git(site.checkout, "rev-parse", "HEAD") == before
    assert site.home.healthy()


def test_an_interrupted_deployment_whose_release_works_keeps_what_was_written_since(site):
    before, backup = git(site.checkout, "rev-parse", "HEAD"), site.home.home / "before-deploy.zip"
    site.home.run("backup", backup, "--force")
    State(way_back=WayBack(commit=before, pins=[], backup=str(backup))).write(site.home.home)
    site.home.post("/v1/status", {"section": "feedback", "text": "written since"})
    assert tick(site).startswith("Deployed")
    assert status(site, "feedback") == ["written since"]
    assert State.read(site.home.home).way_back is None


def test_installing_again_keeps_the_parts_and_the_branch_unless_told_otherwise(site):
    def units(*options):
        files = site.home.run("service", "install", "--dry-run", "--json", *options).json["files"]
        return "".join(files.values())

    assert '"--only" "ingress,ops"' in units() and '"deploy" "main"' in units()
    assert "--only" not in units("--only", "") and '"deploy"' not in units("--deploy", "")


def test_a_service_that_was_stopped_on_purpose_stays_stopped(site):
    site.home.run("service", "stop")
    push(site, "Newer", {"README.md": "newer"})
    assert "service is stopped" in tick(site)
    assert not site.home.healthy()
