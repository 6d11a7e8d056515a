"""The top level of `config.yaml`."""

from functools import cached_property
from pathlib import Path
from typing import Literal, Self
from urllib.parse import quote

from pydantic import Field, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from runtime.home import DEFAULT_PORT, broker_socket, home_folder, host_id
from runtime.settings.agents import AcpSettings, AgentSettings
from runtime.settings.backup import BackupSettings
from runtime.settings.kb import KbSettings
from runtime.settings.llm import LlmSettings, Name, ProviderSettings
from runtime.settings.openclaw import OpenClawSettings
from runtime.settings.ops import OpsSettings
from runtime.settings.queues import QueueSettings
from runtime.settings.tables import TableSettings
from runtime.settings.vision import VisionSettings
from runtime.settings.watchers import DeliverySettings, SchedulerSettings, WatcherSettings, WatchSettings


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="CLAWYARD_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        extra="forbid",
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
    )

    bind: str = "127.0.0.1"
    """The address that the ingress listens on."""
    port: int = Field(DEFAULT_PORT, ge=1, le=65535)
    """The port that the ingress listens on."""
    redis_url: str | None = Field(None, repr=False, pattern=r"^(rediss?|unix)://")
    """A Redis of your own. By default `clawyard up` starts a private one."""
    database_url: str | None = Field(None, repr=False)
    """A PostgreSQL address. By default SQLite in the home folder."""
    chroma_url: str | None = Field(None, repr=False)
    """A Chroma server. By default Chroma runs inside the kb worker."""
    parts: list[str] = []
    """The parts that `/health` and the watchdog expect. `clawyard up` sets this to the ones it starts."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe level that is logged."""

    queues: QueueSettings = Field(default_factory=QueueSettings)
    providers: dict[Name, ProviderSettings] = {}
    """Model providers by name."""
    routes: dict[str, list[str]] = {}
    """Providers in the order to try them. `default` serves chat, and `background` our own jobs."""
    llm: LlmSettings = Field(default_factory=LlmSettings)
    openclaw: OpenClawSettings = Field(default_factory=OpenClawSettings)
    vision: VisionSettings = Field(default_factory=VisionSettings)
    kb: KbSettings = Field(default_factory=KbSettings)
    watchers: dict[str, WatcherSettings] = {}
    """What to follow, by name."""
    watch: WatchSettings = Field(default_factory=WatchSettings)
    scheduler: SchedulerSettings = Field(default_factory=SchedulerSettings)
    notify: dict[str, list[str]] = Field({}, repr=False)
    """Channels by topic: Apprise URLs, or `openclaw://CHANNEL/TARGET`."""
    delivery: DeliverySettings = Field(default_factory=DeliverySettings)
    agents: dict[str, AgentSettings] = {}
    """Coding agents by name."""
    acp: AcpSettings = Field(default_factory=AcpSettings)
    tables: TableSettings = Field(default_factory=TableSettings)
    ops: OpsSettings = Field(default_factory=OpsSettings)
    backup: BackupSettings = Field(default_factory=BackupSettings)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # The file's values arrive as arguments, and the environment outranks them.
        return env_settings, init_settings

    @model_validator(mode="after")
    def _routes_name_providers(self) -> Self:
        for route, members in self.routes.items():
            if not members:
                raise ValueError(f"routes.{route}: name at least one provider")
            if unknown := [member for member in members if member not in self.providers]:
                raise ValueError(f"routes.{route}: add `{unknown[0]}` under `providers`, or take it out")
        return self

    @cached_property
    def home(self) -> Path:
        return home_folder()

    @cached_property
    def host(self) -> str:
        return host_id(self.home)

    @property
    def broker_url(self) -> str:
        return self.redis_url or f"unix://{quote(str(broker_socket(self.home)))}"

    @property
    def url(self) -> str:
        """Where a program on this host reaches the ingress."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.bind, self.bind)  # noqa: S104
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"
