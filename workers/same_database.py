"""Keeps workers that use different databases off one queue, where each would miss the other's data."""

from runtime.broker import Broker, Command
from schemas.errors import SetupError


class DatabaseMarks:
    """Each queue bears the id of its workers' database for as long as one of them renews it."""

    def __init__(self, database_id: str, queues: list[str], expiry_s: float) -> None:
        self._ours, self._expiry_ms = database_id, int(expiry_s * 1000)
        self._keys = {queue: f"clawyard:database:{queue}" for queue in queues}

    def renew(self, *flags: str) -> list[Command]:
        return [("SET", key, self._ours, "PX", self._expiry_ms, *flags) for key in self._keys.values()]

    async def refuse_another(self, broker: Broker) -> None:
        *_, marks = await broker.ask(*self.renew("NX"), ("MGET", *self._keys.values()))
        for queue, mark in zip(self._keys, marks, strict=True):
            if mark and mark.decode() != self._ours:
                raise SetupError(
                    f"The workers of the queue `{queue}` use another database. "
                    "Give all of them the same CLAWYARD_DATABASE_URL."
                )
