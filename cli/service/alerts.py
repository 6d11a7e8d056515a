"""Tells of a failed deployment. It goes round the outbox, whose database and workers may be what failed."""

import asyncio
import secrets
from datetime import UTC, datetime

from cli.output import warn
from runtime.settings import Settings
from schemas.errors import ClawyardError
from schemas.ops import ALERT_MARK
from workers.ops.redact import redact
from workers.outbox.channels import addresses, open_channel
from workers.outbox.quiet import awake_since
from workers.outbox.text import inert, split

# Room for a program's last words and for the outcome of the roll-back after them.
MAX_CHARS = 3000


def tell(settings: Settings, problem: str, *, critical: bool) -> bool:
    """Whether any channel took it."""

    async def send(url: str) -> bool:
        try:
            channel = await open_channel(url, settings)
            for part in split(f"{ALERT_MARK} {inert(redact(problem, MAX_CHARS))}", channel.size):
                await channel.send(part, secrets.token_hex(16), critical)
        except ClawyardError as error:
            warn(f"An alert was not delivered. {error.message}")
            return False
        return True

    if not critical and not awake_since(settings, datetime.now(UTC)):
        return False
    sent = [asyncio.run(send(url)) for url in addresses(settings, "alerts")]
    return any(sent)
