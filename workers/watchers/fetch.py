"""Polite, bounded HTTP for the sources."""

import asyncio
import hashlib
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import aiohttp
import orjson
from bs4.dammit import UnicodeDammit
from yarl import URL

from runtime.broker import Broker
from runtime.settings.live import LiveSettings
from schemas.errors import ClawyardError
from workers.watchers.addresses import PrivateAddress, public_socket, same_site
from workers.watchers.markup import moment

USER_AGENT = "Clawyard/0.1 (a personal feed reader)"
MAX_REDIRECTS = 5
RETRY_PAUSES_S = (0.5, 2)
# A longer Retry-After fails the run, and keeps later runs away until it has passed.
LONGEST_WAIT_S = 60
LONGEST_BAN_S = 24 * 3600
_HTML = re.compile(r"<(!doctype html|html|head)\b", re.IGNORECASE)
_REDIRECTS = {301, 302, 303, 307, 308}


class SourceError(ClawyardError):
    """The source could not be read."""

    code, status = "source_failed", 502


class _Passing(SourceError):
    """A failure that another try may not meet."""


@dataclass(frozen=True)
class Reply:
    url: URL
    status: int
    headers: Mapping[str, str]
    body: bytes
    charset: str | None
    next_page: URL | None

    @cached_property
    def text(self) -> str:
        # UTF-8 goes first: servers often mislabel it, and other bytes seldom pass for it.
        labels = ["utf-8", *filter(None, [self.charset])]
        return UnicodeDammit(self.body, user_encodings=labels, is_html=True).unicode_markup or ""

    @property
    def is_web_page(self) -> bool:
        return bool(_HTML.search(self.text, 0, 2000))

    def json(self) -> Any:
        try:
            return orjson.loads(self.text)
        except orjson.JSONDecodeError:
            raise self.unexpected("JSON") from None

    def unexpected(self, wanted: str) -> SourceError:
        if self.is_web_page:
            return SourceError(
                f"{self.url.host} sent a web page in place of {wanted}: a block page, or the wrong address.",
                code="source_blocked",
            )
        return SourceError(f"{self.url.host} sent something that is not {wanted}, or that is cut off.")


@dataclass(frozen=True)
class Manners:
    """How one source is to be asked."""

    home: URL
    """The address that the user configured. It alone may be private, and it alone gets `secrets`."""
    scope: str
    """What a rate limit covers."""
    secrets: Mapping[str, str]
    pause_s: float = 0


class Fetcher:
    def __init__(self, broker: Broker, live: LiveSettings) -> None:
        self._broker, self._live = broker, live

    async def __aenter__(self) -> Self:
        self._anywhere, self._public = _session(), _session(socket_factory=public_socket)
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(self._anywhere.close(), self._public.close())

    async def get(self, url: URL, manners: Manners, headers: Mapping[str, str] | None = None) -> Reply:
        """Any reply but a server's error or a rate limit, which are tried again and then raised."""
        for pause_s in RETRY_PAUSES_S:
            try:
                return await self._try(url, manners, headers or {})
            except _Passing:
                await asyncio.sleep(pause_s)
        return await self._try(url, manners, headers or {})

    async def _try(self, url: URL, manners: Manners, headers: Mapping[str, str]) -> Reply:
        key = f"clawyard:pace:{hashlib.sha256(manners.scope.encode()).hexdigest()[:24]}"
        await self._await_turn(key, url, manners.pause_s)
        seconds = self._live.current().watch.timeout_s
        try:
            async with asyncio.timeout(seconds):
                reply = await self._follow(url, manners, headers)
        except TimeoutError:
            raise SourceError(
                f"{url.host} did not answer within {seconds:g} s.", code="source_timeout"
            ) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise _explained(error, url) from None
        if (wait_s := _wait_asked(reply)) is not None:
            await self._broker.ask(("SET", key, 1, "PX", math.ceil(min(wait_s, LONGEST_BAN_S) * 1000) + 1))
            if reply.status >= 400:
                raise _limited(url, wait_s)
        if reply.status >= 500:
            raise _Passing(f"{url.host} answered HTTP {reply.status}.")
        return reply

    async def _await_turn(self, key: str, url: URL, pause_s: float) -> None:
        """One expiring key spaces the requests of all workers, and holds a server's Retry-After."""
        take = ("SET", key, 1, "NX", "PX", int(pause_s * 1000)) if pause_s else ("PING",)
        while True:
            taken, left_ms = await self._broker.ask(take, ("PTTL", key))
            if taken if pause_s else left_ms <= 0:
                return
            if left_ms > LONGEST_WAIT_S * 1000:
                raise _limited(url, left_ms / 1000)
            await asyncio.sleep(max(left_ms, 10) / 1000)

    async def _follow(self, url: URL, manners: Manners, headers: Mapping[str, str]) -> Reply:
        for _ in range(MAX_REDIRECTS + 1):
            at_home = same_site(url, manners.home)
            session, secrets = (self._anywhere, manners.secrets) if at_home else (self._public, {})
            if at_home and manners.home.user and not secrets:
                url = url.with_user(manners.home.user).with_password(manners.home.password)
            async with session.get(url, headers={**headers, **secrets}, allow_redirects=False) as response:
                if response.status not in _REDIRECTS or "Location" not in response.headers:
                    following = response.links.get("next")
                    next_page = URL(str(following["url"])) if following else None
                    body = await self._read(response)
                    return Reply(url, response.status, response.headers, body, response.charset, next_page)
                url = url.with_user(None).join(URL(response.headers["Location"]))
        raise SourceError(f"{url.host} redirects more than {MAX_REDIRECTS} times.")

    async def _read(self, response: aiohttp.ClientResponse) -> bytes:
        limit, body = self._live.current().watch.max_bytes, bytearray()
        while max(len(body), response.content_length or 0) <= limit:
            if not (piece := await response.content.readany()):
                return bytes(body)
            body += piece
        raise SourceError(f"{response.url.host} sent more than {limit / 2**20:.3g} MiB (watch.max_bytes).")


def _session(**options: Any) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        # No shared pool limit: hanging servers would fill it and hold up the healthy ones.
        # No keep-alive: idle connections to hundreds of servers would use up the open files.
        connector=aiohttp.TCPConnector(limit=0, force_close=True, **options),
        headers={"User-Agent": USER_AGENT},
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
        max_field_size=65536,
    )


def _explained(error: Exception, url: URL) -> SourceError:
    """The library's own text is left out, since it quotes the address, which may hold a key."""
    if isinstance(error, aiohttp.ClientConnectorError) and isinstance(error.os_error, PrivateAddress):
        return SourceError(
            f"A link or a redirect leads to {error.host}, a private address, and was not followed.",
            code="private_address",
        )
    if isinstance(error, aiohttp.ClientSSLError):
        return SourceError(f"{url.host} has no valid certificate.")
    if isinstance(error, aiohttp.ClientConnectorError):
        return _Passing(f"{error.host} cannot be reached.")
    if isinstance(error, aiohttp.NonHttpUrlClientError | ValueError):
        return SourceError(f"{url.host} leads to something that is no web address.")
    return _Passing(f"{url.host} broke off its reply.")


def _wait_asked(reply: Reply) -> float | None:
    asked = reply.headers.get("Retry-After", "").strip()
    # Dates are measured against the server's own clock.
    now = (served := moment(reply.headers.get("Date"))) and served.timestamp()
    if asked and reply.status >= 400:
        if asked.isdecimal():
            return float(asked)
        if until := moment(asked):
            return max(0, until.timestamp() - (now or time.time()))
    reset = reply.headers.get("x-ratelimit-reset", "")
    if reply.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(0, float(reset) - (now or time.time()))
    if reply.status != 429:
        return None
    window = reply.headers.get("RateLimit", "").rpartition("t=")[2]
    return float(window) if window.isdecimal() else 5


def _limited(url: URL, wait_s: float) -> SourceError:
    failure = _Passing if wait_s <= LONGEST_WAIT_S else SourceError
    return failure(f"{url.host} limits our requests: it asks to wait {wait_s:.0f} s.", code="source_limited")
