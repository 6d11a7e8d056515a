"""Works out a home's units, and puts them in place."""

import json
import math
from pathlib import Path

from cli.commands.up import STOP_ORDER
from cli.config_file import write_secrets
from cli.parts import PARTS, PYTHON, installed
from cli.service.environment import public_variables
from cli.service.health import is_up, parts_file
from cli.service.managers import manager_of
from cli.service.unit import Manager, Unit
from runtime.home import write_private
from runtime.settings import Settings
from schemas.errors import Conflict

DEPLOYER, DEPLOY_EVERY_S = "deploy", 300


def installed_parts(home: Path) -> str:
    """The `--only` of the service that is there."""
    return _word_after("--only", manager_of(home))


def installed_branch(home: Path) -> str:
    return _word_after("deploy", manager_of(home, DEPLOYER))


def _word_after(word: str, manager: Manager) -> str:
    command = manager.command() if manager.installed else []
    return command[command.index(word) + 1] if word in command else ""


def units_of(settings: Settings, parts: list[str], branch: str) -> dict[Manager, Unit]:
    home, environment = settings.home, public_variables(settings.home)
    stop_s = math.ceil(len(STOP_ORDER) * (settings.queues.drain_s + 10) + 10)
    up = [*PYTHON, "cli", "up", *(["--only", ",".join(parts)] if parts else [])]
    units = {manager_of(home): Unit(up, environment, stop_s)}
    if branch:
        deploy = [*PYTHON, "cli", "service", "deploy", branch]
        units[manager_of(home, DEPLOYER)] = Unit(deploy, environment, stop_s, DEPLOY_EVERY_S)
    return units


def put_in_place(home: Path, units: dict[Manager, Unit], secrets: dict[str, str], parts: list[str]) -> None:
    if is_up(home) and not manager_of(home).active():
        raise Conflict(f"`clawyard up` is running from {home}. Stop it, and the service can take over.")
    write_secrets(home, secrets)
    if (home / "secrets.env").exists():
        (home / "secrets.env").chmod(0o600)
    remove_units(home)
    write_private(parts_file(home), json.dumps(parts or list(filter(installed, PARTS))))
    for manager, unit in units.items():
        manager.install(unit)
        manager.start()


def remove_units(home: Path) -> list[Manager]:
    found = [one for role in (DEPLOYER, "") if (one := manager_of(home, role)).installed]
    for manager in found:
        manager.uninstall()
    parts_file(home).unlink(missing_ok=True)
    return found
