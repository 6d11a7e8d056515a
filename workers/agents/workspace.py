"""The folders that agents may be pointed at."""

import os
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from runtime.settings import Settings
from schemas.agents import Block
from schemas.errors import BadRequest, Forbidden


def linked_path(block: Block) -> str | None:
    """The file on this host that a block names, if it names one."""
    if block.type != "resource_link":
        return None
    try:
        link = urlsplit(block.uri or "")
    except ValueError as error:
        raise BadRequest(f"The link {block.uri} is not valid: {error}.") from None
    return url2pathname(link.path) if link.scheme in ("file", "") else None


class Workspace:
    def __init__(self, settings: Settings) -> None:
        self._home = real_path(settings.home)
        self._default = self._home / "workspace"
        self._roots = [real_path(root) for root in settings.acp.roots]
        self._default.mkdir(exist_ok=True)

    def directory(self, given: str) -> Path:
        path = self._inside(given) if given else self._default
        if not os.path.isdir(path):  # noqa: PTH112  # `Path.is_dir` raises on an overlong name.
            raise Forbidden(f"{given} is not a folder on the agent's host.", code="directory_refused")
        return path

    def problem_with(self, given: str) -> str:
        try:
            self.directory(given)
        except Forbidden as refusal:
            return refusal.message
        return ""

    def check_links(self, prompt: list[Block]) -> None:
        for given in filter(None, map(linked_path, prompt)):
            if not os.path.exists(self._inside(given)):  # noqa: PTH110
                raise Forbidden(
                    f"{given} is not on the agent's host. Attach its content.", code="directory_refused"
                )

    def _inside(self, given: str) -> Path:
        if "\0" in given or not given.startswith(("/", "~")):
            raise Forbidden(f"{given} is not an absolute path.", code="directory_refused")
        path = real_path(given)
        if path.is_relative_to(self._default):
            return path
        # A root such as `~` holds the home folder, with the tokens and the register.
        roots = [root for root in self._roots if path.is_relative_to(root)]
        if any(root.is_relative_to(self._home) and root != self._home for root in roots):
            return path
        if path.is_relative_to(self._home):
            raise Forbidden(f"{given} is in Clawyard's own home folder.", code="directory_refused")
        if not roots:
            raise Forbidden(
                f"{given} is outside the folders that agents may use. Add it to acp.roots in config.yaml.",
                code="directory_refused",
            )
        return path


def real_path(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111
