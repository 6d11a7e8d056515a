"""Runs the checks on the ops worker's own timer, and turns what they find into incidents."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from redis.exceptions import RedisError

from runtime.database import Database
from runtime.logs import log, whereabouts
from runtime.settings import Settings
from schemas.errors import BrokerUnavailable, ClawyardError
from workers.ops import incidents
from workers.ops.faults import Fault, causes_of
from workers.ops.system import Survey
from workers.outbox import Outbox

CHECK_S = 60

# None means that the check cannot tell just now, which neither opens nor ends an incident.
Check = Callable[[], Awaitable[list[Fault] | None]]


class Watchdog:
    def __init__(
        self, settings: Settings, database: Database, survey: Survey, outbox: Outbox, checks: list[Check]
    ) -> None:
        self._settings, self._database, self._survey, self._outbox = settings, database, survey, outbox
        self._checks = {check.__name__: check for check in checks}
        self._first_seen: dict[str, float] = {}

    async def round(self) -> bool:
        """Tells whether every check worked."""
        results = await asyncio.gather(*[self._run(name, check) for name, check in self._checks.items()])
        judged = {
            "watchdog",
            *(name for name, (knows, _) in zip(self._checks, results, strict=True) if knows),
        }
        faults = {fault.key: fault for _, found in results for fault in found}
        ends = await self._database.read(incidents.last_ends)
        still_open = {key for key, end in ends.items() if end == math.inf}
        ended = [key for key in still_open if key.partition(":")[0] in judged and key not in faults]
        begun = [fault for fault in self._ripe(faults, ends) if fault.key not in still_open]
        if begun or still_open:
            snapshot = await self._snapshot() if begun else {}
            await self._database.write(
                incidents.settle, self._outbox, self._settings.ops.cooldown_s, begun, ended, snapshot
            )
            self._outbox.wake()
        for fault in begun:
            log.warning("an incident opened", key=fault.key)
        return not any(key.startswith("watchdog:") for key in faults)

    async def _run(self, name: str, check: Check) -> tuple[bool, list[Fault]]:
        """A check that breaks is a fault of its own, and does not stop the others."""
        try:
            async with asyncio.timeout(CHECK_S):
                found = await check()
            return found is not None, found or []
        except Exception as error:
            error = BrokerUnavailable() if isinstance(error, RedisError) else error
            code = error.code if isinstance(error, ClawyardError) else None
            summary = f"The watchdog cannot run its {name} check: {code or whereabouts(error)}."
            patience_s = self._settings.ops.watchdog.part_down_s
            subject = f"the watchdog's {name} check"
            # A Redis that hangs makes a check time out, with no error of its own.
            causes = (*causes_of(code), "part:redis")
            return False, [Fault(f"watchdog:{name}", subject, summary, False, patience_s, causes)]

    def _ripe(self, faults: dict[str, Fault], ends: dict[str, float]) -> list[Fault]:
        """The faults that nothing else explains, and that have lasted long enough."""
        ends = ends | {key: math.inf for key, fault in faults.items() if fault.patience_s < math.inf}
        now = time.monotonic()
        self._first_seen = {
            key: self._first_seen.get(key, now)
            for key, fault in faults.items()
            if not any(other.startswith(fault.causes) and end >= fault.since for other, end in ends.items())
        }
        return [faults[key] for key, seen in self._first_seen.items() if now - seen >= faults[key].patience_s]

    async def _snapshot(self) -> dict[str, Any]:
        snapshot = await self._database.read(incidents.recent_jobs)
        with suppress(ClawyardError, RedisError):  # The fault may be that Redis is gone.
            snapshot["system"] = (await self._survey.system()).model_dump(mode="json")
        return snapshot
