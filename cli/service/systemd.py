"""A unit of the user's own systemd."""

import os
import shlex
import shutil
from pathlib import Path

from cli.service.programs import attempt, run
from cli.service.unit import OPEN_FILES, Manager, Unit


class Systemd(Manager):
    @property
    def paths(self) -> list[Path]:
        folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd/user"
        return [folder / f"{self.name}.service", folder / f"{self.name}.timer"]

    @property
    def log(self) -> str:
        return f"journalctl --user -u {self.name}"

    @property
    def _switch(self) -> str:
        return next((path.name for path in reversed(self.paths) if path.exists()), self.paths[0].name)

    def files(self, unit: Unit) -> dict[Path, str]:
        program, *arguments = map(_quoted, unit.command)
        service = [
            *["[Unit]", f"Description={self.name}", "StartLimitIntervalSec=0", "", "[Service]"],
            f"ExecStart={' '.join([program, *(word.replace('$', '$$') for word in arguments)])}",
            *[f"Environment={_quoted(f'{name}={value}')}" for name, value in unit.environment.items()],
            f"LimitNOFILE={OPEN_FILES}",
            "KillMode=mixed",  # SIGTERM goes to `up` alone, which stops the parts in order.
            f"TimeoutStopSec={unit.stop_s}",
        ]
        if not unit.every_s:
            service += ["Restart=always", "RestartSec=5", "", "[Install]", "WantedBy=default.target", ""]
            return {self.paths[0]: "\n".join(service)}
        timer = ["[Timer]", f"OnActiveSec={unit.every_s}", f"OnUnitInactiveSec={unit.every_s}", ""]
        return {
            self.paths[0]: "\n".join([*service, "Type=oneshot", ""]),
            self.paths[1]: "\n".join([*timer, "[Install]", "WantedBy=timers.target", ""]),
        }

    def install(self, unit: Unit) -> None:
        super().install(unit)
        _systemctl("daemon-reload")
        _systemctl("enable", self._switch)

    def uninstall(self) -> None:
        _systemctl("disable", self._switch)
        super().uninstall()
        _systemctl("daemon-reload")

    def command(self) -> list[str]:
        line = self.paths[0].read_text().partition("ExecStart=")[2].partition("\n")[0]
        program, *arguments = shlex.split(line.replace("%%", "%"))
        return [program, *(word.replace("$$", "$") for word in arguments)]

    def active(self) -> bool:
        state = _systemctl("show", "--property=ActiveState", "--value", self._switch)
        return state not in ("inactive", "failed")

    def start(self) -> None:
        _systemctl("start", self._switch)

    def stop(self) -> None:
        _systemctl("stop", self._switch)

    def advice(self) -> str | None:
        asked = ("loginctl", "show-user", str(os.getuid()), "--property=Linger", "--value")
        if shutil.which("loginctl") and attempt(*asked).stdout.strip() == "yes":
            return None
        return "It stops when you log out. To have it run from boot on, run `loginctl enable-linger`."


def _systemctl(*arguments: str) -> str:
    return run("systemctl", "--user", *arguments)


def _quoted(word: str) -> str:
    return '"' + word.translate({ord("\\"): "\\\\", ord('"'): '\\"', ord("%"): "%%", ord("\n"): "\\n"}) + '"'
