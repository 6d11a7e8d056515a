"""The old install: its variables, its services and its cron jobs."""

import os
import plistlib
import re
import shutil
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from xml.parsers.expat import ExpatError

from cli.migrate import profile
from cli.service.programs import attempt
from schemas.errors import SetupError
from workers.ops.redact import redact

SERVICES = ("com.openclaw.proxy", "com.openclaw.adapter")
# Later ones win, and its services' own variables win over all of them.
PROFILES = (".zshenv", ".zprofile", ".zshrc", ".profile", ".bashrc", ".bash_profile", ".env_shared")

_OWN_JOB = re.compile(
    r"openclaw-model-bridge|\.openclaw/(jobs|logs)/|/\.kb\b|\b(kb_\w+|auto_deploy|health_check|job_watchdog"
    r"|wa_keepalive|openclaw_backup|mm_index\w*|run_hn\w*|conv_quality|token_report)\.(sh|py)\b"
)


@dataclass
class OldInstall:
    user_home: Path
    kb: Path
    openclaw: Path
    skipped: list[str] = field(default_factory=list)
    """What is not taken over, each with the reason."""

    def text_of(self, path: Path) -> str:
        try:
            # Its shell scripts cut texts in the middle of a character.
            return path.read_text("utf-8-sig", errors="replace")
        except FileNotFoundError:
            return ""
        except OSError as error:
            self.skipped.append(f"{path} cannot be read: {error.strerror}.")
            return ""

    @cached_property
    def services(self) -> list[Path]:
        files = [self.user_home / "Library/LaunchAgents" / f"{label}.plist" for label in SERVICES]
        return [file for file in files if file.exists()]

    @cached_property
    def variables(self) -> dict[str, str]:
        return {name: value.strip() for name, value in self._assigned.items() if value}

    def unknown(self, *names: str) -> str | None:
        """The first of these that a profile computes and this shell lacks. No default may stand in for it."""
        return next((name for name in names if self._assigned.get(name, "") is None), None)

    @cached_property
    def _assigned(self) -> dict[str, str | None]:
        """A value that a profile computes is taken from this shell, where it has been worked out."""
        found: dict[str, str | None] = {**os.environ, "HOME": str(self.user_home)}
        for file in PROFILES:
            for name, written in profile.assignments(self.text_of(self.user_home / file)):
                value = profile.value_of(written, {key: one for key, one in found.items() if one is not None})
                found[name] = os.environ.get(name) if value is None else value
        for service in self.services:
            found |= _variables_of(service)
        return found

    @cached_property
    def cron_jobs(self) -> list[str]:
        listed = attempt("crontab", "-l").stdout if shutil.which("crontab") else ""
        checkout = self.user_home / "openclaw-model-bridge"
        scripts = {path.name for ending in ("sh", "py") for path in checkout.glob(f"*.{ending}")}
        return [
            redact(line)
            for line in map(str.strip, listed.splitlines())
            if not line.startswith("#")
            and (_OWN_JOB.search(line) or scripts.intersection(re.findall(r"[\w.-]+", line)))
        ]

    def setting(self, name: str, default: str = "") -> str:
        if not self.unknown(name):
            return self.variables.get(name, default)
        self.skipped.append(f"{name}, which a profile computes. Export it in this shell, and migrate again.")
        return ""

    @property
    def exists(self) -> bool:
        folders = (self.kb, self.openclaw / "jobs", self.user_home / "openclaw-model-bridge")
        return bool(self.services) or any(folder.is_dir() for folder in folders)

    def stop_commands(self) -> list[str]:
        """Unloading alone would bring a service back at the next login."""
        domain = f"gui/{os.getuid()}"
        return [
            f"launchctl disable {domain}/{file.stem}; launchctl bootout {domain}/{file.stem}"
            for file in self.services
        ]


def _variables_of(service: Path) -> dict[str, str]:
    """Without them a key could be sent to the wrong address, so a file that cannot be read stops all."""
    try:
        variables = plistlib.loads(service.read_bytes().lstrip()).get("EnvironmentVariables", {})
        return {name: str(value) for name, value in variables.items()}
    except (OSError, ValueError, AttributeError, ExpatError) as error:
        raise SetupError(
            f"{service} cannot be read ({error}), so nothing was changed. `plutil -convert xml1` rewrites it."
        ) from None
