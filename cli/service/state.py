"""What deployment remembers between runs. It is a file, because a roll-back replaces the database."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from runtime.home import write_private


class WayBack(BaseModel):
    commit: str
    pins: list[str]
    known_faults: list[str] = []
    """The doctor's checks that failed before."""
    backup: str | None = None
    """Set once the new release may have touched the database."""


class State(BaseModel):
    way_back: WayBack | None = None
    """Set while a deployment is under way, so that the next run can take back an interrupted one."""
    rejected: str | None = None
    """The commit that was rolled back. It is not tried again."""
    failed_fetches: int = 0
    problem: str | None = None
    told: bool = False

    @staticmethod
    def path(home: Path) -> Path:
        return home / "deploy.json"

    @classmethod
    def read(cls, home: Path) -> Self:
        path = cls.path(home)
        return cls.model_validate_json(path.read_bytes()) if path.exists() else cls()

    def write(self, home: Path) -> None:
        write_private(self.path(home), self.model_dump_json())
