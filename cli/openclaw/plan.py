"""Changes to `openclaw.json`, each remembered so that it alone can be taken back."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runtime.settings import Settings
from schemas.errors import SetupError

KeyPath = Sequence[str]
Change = dict[str, Any]
_ABSENT: Any = object()


def _keys(path: str | KeyPath) -> list[str]:
    return path.split(".") if isinstance(path, str) else list(path)


def _lookup(config: Any, keys: KeyPath) -> Any:
    for key in keys:
        if not isinstance(config, dict) or key not in config:
            return _ABSENT
        config = config[key]
    return config


@dataclass
class Edits:
    """A path is a dotted name such as `plugins.load.paths`, or a list of keys."""

    config: dict[str, Any]
    changes: list[Change] = field(default_factory=list)

    def get(self, path: str | KeyPath, default: Any = None) -> Any:
        value = _lookup(self.config, _keys(path))
        return default if value is _ABSENT or value is None else value

    def set(self, path: str | KeyPath, value: Any) -> None:
        keys = _keys(path)
        if (before := _lookup(self.config, keys)) != value:
            holder, made = self._holder(keys)
            holder[keys[-1]] = copy.deepcopy(value)
            self.changes.append(
                {"path": keys, "made": made, "value": value}
                | ({} if before is _ABSENT else {"before": before})
            )

    def append(self, path: str | KeyPath, item: Any) -> None:
        keys = _keys(path)
        if item not in self.get(keys, []):
            holder, made = self._holder(keys)
            self.changes.append(
                {"path": keys, "made": made, "item": item, "new_list": keys[-1] not in holder}
            )
            holder.setdefault(keys[-1], []).append(item)

    def _holder(self, keys: list[str]) -> tuple[dict[str, Any], int]:
        """The mapping that holds the last key, and how many levels had to be made for it."""
        holder, made = self.config, 0
        for depth, key in enumerate(keys[:-1], 1):
            if holder.get(key) is None:
                holder[key], made = {}, made + 1
            holder = holder[key]
            if not isinstance(holder, dict) or "$include" in holder:
                raise SetupError(
                    f"`{'.'.join(keys[:depth])}` must stand in the main file itself, as an object."
                )
        return holder, made


@dataclass(kw_only=True)
class Plan(Edits):
    """The edits of `openclaw.json`, and all else that goes with them."""

    settings: Settings
    url: str
    """Where OpenClaw reaches the ingress."""
    token: str
    """OpenClaw's own token."""
    own: Edits
    """The edits of Clawyard's `config.yaml`."""
    trust: bool = False
    """Whether the user accepts the proposed trusted senders."""
    secrets: dict[str, str] = field(default_factory=dict)
    """For Clawyard's `secrets.env`."""
    notes: list[str] = field(default_factory=list)
    folders: list[tuple[Path, Path]] = field(default_factory=list)

    def note(self, text: str) -> None:
        self.notes.append(text)

    def copy_tree(self, source: Path, target: Path) -> None:
        """Installs a folder of ours, which `disconnect` removes again."""
        self.folders.append((source, target))


def take_back(config: dict[str, Any], changes: list[Change]) -> list[str]:
    """Undoes the changes in place, and names those that the user has since changed, which stay."""
    kept = []
    for change in reversed(changes):
        *parents, key = change["path"]
        holder, current = _lookup(config, parents), _lookup(config, change["path"])
        if "item" in change:
            if isinstance(current, list) and change["item"] in current:
                current.remove(change["item"])
                if not current and change["new_list"]:
                    del holder[key]
        elif current == change["value"] and "before" in change:
            holder[key] = change["before"]
        elif current == change["value"]:
            del holder[key]
        elif current is not _ABSENT:
            kept.append(".".join(change["path"]))
        for depth in range(len(parents), len(parents) - change["made"], -1):
            if _lookup(config, parents[:depth]) == {}:
                del _lookup(config, parents[: depth - 1])[parents[depth - 1]]
    return kept
