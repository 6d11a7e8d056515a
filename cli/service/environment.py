"""A service starts with no variables. These are the ones that it has to be given."""

import os
from pathlib import Path

from cli.config_file import read_secrets
from runtime.settings import Settings
from workers.llm.providers import find_providers

# What sources and libraries read without any setting that names it.
_IMPLIED = (
    *("GITHUB_TOKEN", "S2_API_KEY", "HF_TOKEN", "HF_HOME", "HF_HUB_CACHE", "HF_ENDPOINT", "XDG_CACHE_HOME"),
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "TZ"),
)


def public_variables(home: Path) -> dict[str, str]:
    """For the service's own file, which other users can read."""
    paths = {name: _absolute(os.environ.get(name, "")) for name in ("PATH", "PYTHONPATH")}
    return {
        "HOME": str(Path.home()),
        "CLAWYARD_HOME": str(home),
        # Nobody is at the terminal to be told that a toy model answers.
        "CLAWYARD_LLM__TRIAL": "false",
        **{name: value for name, value in paths.items() if value},
    }


def _absolute(search_path: str) -> str:
    folders = dict.fromkeys(search_path.split(os.pathsep))
    return os.pathsep.join(folder for folder in folders if Path(folder).is_absolute())


def unsaved_secrets(settings: Settings) -> dict[str, str]:
    """What this shell gives Clawyard and `secrets.env` does not. Other programs' keys stay out."""
    named = {
        settings.openclaw.gateway_token_env,
        *(provider.settings.api_key_env for provider in find_providers(settings)[0].values()),
        *(watcher.token_env for watcher in settings.watchers.values()),
        *(name for agent in settings.agents.values() for name in agent.pass_env),
    }
    saved = read_secrets(settings.home)
    return {
        name: value
        for name, value in sorted(os.environ.items())
        if name in named or name.upper() in _IMPLIED or name.startswith("CLAWYARD_")
        if value and value != saved.get(name) and name not in public_variables(settings.home)
    }
