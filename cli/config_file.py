"""Edits the files in the home folder, keeping the user's comments and order."""

import io
import sys
from pathlib import Path
from typing import Any

from dotenv import dotenv_values, set_key
from ruamel.yaml import YAML

from runtime.home import write_private


def read_for_editing(home: Path) -> dict[str, Any]:
    """A key without a value, such as a section whose lines are all commented out, holds None."""
    path = home / "config.yaml"
    content = path.read_bytes() if path.exists() else b""
    config: dict[str, Any] | None = _yaml().load(content)
    if config is None:
        # The library keeps comments only beside a key, so a file of comments alone is lent one.
        config = _yaml().load(content + b"\nlent:\n")
        del config["lent"]
    return config


def write_config(home: Path, config: dict[str, Any]) -> None:
    text = io.StringIO()
    _yaml().dump(config, text)
    # Nothing could be written below an empty mapping's braces.
    written = text.getvalue() if config else text.getvalue().removesuffix("{}\n")
    write_private((home / "config.yaml").resolve(), written)


def read_secrets(home: Path) -> dict[str, str | None]:
    return dotenv_values(home / "secrets.env", interpolate=False, encoding="utf-8-sig")


def write_secrets(home: Path, secrets: dict[str, str]) -> None:
    path = home / "secrets.env"
    for name, value in secrets.items():
        path.touch()
        path.chmod(0o600)
        set_key(path, name, value)


def _yaml() -> YAML:
    yaml = YAML()
    # The settings are read as YAML 1.1, in which "no" and "on" are text only while they have their quotes.
    yaml.preserve_quotes, yaml.width = True, sys.maxsize
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml
