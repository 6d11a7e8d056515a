"""A launch agent of the user's, on macOS."""

import os
import plistlib
import time
from pathlib import Path
from typing import Any

from cli.service.programs import attempt, run
from cli.service.unit import OPEN_FILES, Manager, Unit
from runtime.home import make_private
from schemas.errors import SetupError


class Launchd(Manager):
    @property
    def _label(self) -> str:
        return f"local.{self.name}"

    @property
    def _log_file(self) -> Path:
        return self.home / "logs" / f"{self.name}.log"

    @property
    def paths(self) -> list[Path]:
        return [Path.home() / "Library/LaunchAgents" / f"{self._label}.plist"]

    @property
    def log(self) -> str:
        return f"tail {self._log_file}"

    def files(self, unit: Unit) -> dict[Path, str]:
        job: dict[str, Any] = {
            "Label": self._label,
            "ProgramArguments": unit.command,
            "EnvironmentVariables": unit.environment,
            "WorkingDirectory": str(self.home),
            "StandardOutPath": str(self._log_file),
            "StandardErrorPath": str(self._log_file),
            "ExitTimeOut": unit.stop_s,
            "SoftResourceLimits": {"NumberOfFiles": OPEN_FILES},
        }
        # Any other process type has its CPU and disk use throttled.
        lasting = {"RunAtLoad": True, "KeepAlive": True, "ProcessType": "Interactive"}
        job |= {"StartInterval": unit.every_s} if unit.every_s else lasting
        return {self.paths[0]: plistlib.dumps(job).decode()}

    def command(self) -> list[str]:
        return list(plistlib.loads(self.paths[0].read_bytes())["ProgramArguments"])

    def active(self) -> bool:
        return attempt("launchctl", "print", f"gui/{os.getuid()}/{self._label}").returncode == 0

    def start(self) -> None:
        make_private(self._log_file.parent)
        if not self.active():
            run("launchctl", "bootstrap", f"gui/{os.getuid()}", self.paths[0])

    def stop(self) -> None:
        if not self.active():
            return
        # It can report a failure, and return, while the job is still ending.
        attempt("launchctl", "bootout", f"gui/{os.getuid()}/{self._label}")
        give_up_at = time.monotonic() + 600
        while self.active():
            if time.monotonic() > give_up_at:
                raise SetupError(f"launchd did not stop {self._label}.")
            time.sleep(0.2)

    def advice(self) -> str | None:
        return "It starts when you log in. For a Mac that runs unattended, turn on automatic login."
