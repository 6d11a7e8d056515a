"""Of several ops workers, one collects the records and keeps the watch."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import wraps

from runtime.broker import Broker
from runtime.wire import HEARTBEAT_S
from schemas.errors import BrokerUnavailable

DUTY_KEY = "clawyard:ops-duty"
DUTY_S = 5 * HEARTBEAT_S

Work = Callable[[], Awaitable[None]]


class Duty:
    """Asked for anew at each heartbeat, so that a flush of Redis cannot leave two workers on duty."""

    def __init__(self, broker: Broker, name: str) -> None:
        self._broker, self._name = broker, name
        self._ours = asyncio.Event()

    async def renew(self) -> None:
        try:
            _, holder = await self._broker.ask(
                ("SET", DUTY_KEY, self._name, "NX", "EX", DUTY_S), ("GET", DUTY_KEY)
            )
        except BrokerUnavailable:
            return  # The holder stays on duty, to note that Redis is gone.
        if holder == self._name.encode():
            self._broker.tell(("EXPIRE", DUTY_KEY, DUTY_S))
            self._ours.set()
        else:
            self._ours.clear()

    def is_ours(self) -> bool:
        return self._ours.is_set()

    def only(self, work: Work) -> Work:
        """The same work, which first waits for this worker to be on duty."""

        @wraps(work)
        async def on_duty() -> None:
            await self._ours.wait()
            await work()

        return on_duty

    def release(self) -> None:
        if self.is_ours():
            self._broker.tell(("DEL", DUTY_KEY))
