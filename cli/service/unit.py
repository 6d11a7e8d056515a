"""What a service manager is asked to run, and what it must be able to do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

# Every waiting turn holds a socket or two, and macOS allows 256 open files by default.
OPEN_FILES = 8192


@dataclass(frozen=True)
class Unit:
    command: list[str]
    environment: dict[str, str]
    stop_s: int
    """How long it may take to end after SIGTERM."""
    every_s: int | None = None
    """For one that runs again and again, and is not kept alive."""


class Manager(ABC):
    """One named unit of one home."""

    def __init__(self, name: str, home: Path) -> None:
        self.name, self.home = name, home

    @property
    @abstractmethod
    def paths(self) -> list[Path]: ...

    @property
    @abstractmethod
    def log(self) -> str:
        """The command that shows its log."""

    @property
    def installed(self) -> bool:
        return self.paths[0].exists()

    @abstractmethod
    def files(self, unit: Unit) -> dict[Path, str]: ...

    @abstractmethod
    def command(self) -> list[str]:
        """What the installed unit runs."""

    @abstractmethod
    def active(self) -> bool:
        """Whether it is meant to run, even if it keeps crashing."""

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None:
        """Returns once it has ended."""

    def install(self, unit: Unit) -> None:
        for path, text in self.files(unit).items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
            path.chmod(0o644)  # launchd refuses a file that others can write.

    def uninstall(self) -> None:
        self.stop()
        for path in self.paths:
            path.unlink(missing_ok=True)

    @abstractmethod
    def advice(self) -> str | None:
        """What it takes to have it running while nobody is logged in."""
