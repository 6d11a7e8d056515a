"""Reads the settings, and turns a mistake into a message that names the key and the fix."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

import yaml
from dotenv import load_dotenv
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import SettingsError

from runtime.home import home_folder, make_private
from runtime.settings.root import Settings
from schemas.base import reason
from schemas.errors import SetupError


def load_settings() -> Settings:
    home = make_private(home_folder())
    # A service starts with an empty environment, so its keys come from this file.
    load_dotenv(home / "secrets.env", interpolate=False, encoding="utf-8-sig")
    path = home / "config.yaml"
    try:
        return Settings(**read_config(path))
    except ValidationError as error:
        problems = "".join(f"\n  {_describe(problem)}" for problem in error.errors())
        raise SetupError(f"Fix these settings in {path} or the environment:{problems}") from None
    except SettingsError as error:
        raise SetupError(f"A CLAWYARD_ variable for a list or a section must be JSON: {error}") from None


def read_config(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    try:
        config = yaml.load(content := path.read_bytes(), _UniqueKeyLoader) or {}  # noqa: S506
    except yaml.MarkedYAMLError as error:
        # The library's own text quotes the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise SetupError(f"{path}, line {line}: {error.problem}.{_odd_spaces(content)}") from None
    except yaml.YAMLError:
        raise SetupError(f"{path} is not readable text. Save it as UTF-8.") from None
    if not isinstance(config, dict):
        raise SetupError(f"{path} must hold `key: value` lines.")
    # A section whose lines are all commented out reads as null.
    return {str(key): value for key, value in config.items() if value is not None}


def _odd_spaces(content: bytes) -> str:
    """Editors show these as spaces, so the parser's own complaint makes no sense to the reader."""
    for number, line in enumerate(content.splitlines(), 1):
        for odd, name in ((b"\t", "a tab"), ("\xa0".encode(), "a no-break space")):
            if odd in line.partition(b"#")[0]:
                return f" Line {number} has {name}, where YAML needs plain spaces."
    return ""


class _UniqueKeyLoader(yaml.SafeLoader):
    """Refuses a repeated key, where YAML would silently drop the first one."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"`{key.value}` appears twice; merge the two"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _describe(problem: ErrorDetails) -> str:
    *parents, name = problem["loc"] or ("",)
    fix = reason(problem)
    if problem["type"] == "extra_forbidden":
        known = _keys_under(parents)
        close = get_close_matches(str(name), known, n=1)
        fix = "unknown key; " + (f"did you mean `{close[0]}`?" if close else f"use {', '.join(known)}")
    return f"{'.'.join(map(str, problem['loc']))}: {fix}".removeprefix(": ")


def _keys_under(path: list[str | int]) -> list[str]:
    section: type[BaseModel] = Settings
    for step in path:
        if field := section.model_fields.get(str(step)):
            section = section_in(field.annotation) or section
    return list(section.model_fields)


def section_in(annotation: Any) -> type[BaseModel] | None:
    """The section that a field holds, also inside a list, a mapping or an optional."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(section_in, get_args(annotation))), None)
