"""The agents worker."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from runtime.process import repeat
from schemas import agents as kinds
from workers.agents.adapters import adapters_for
from workers.agents.catalog import Catalog
from workers.agents.desk import Desk
from workers.agents.holder import Holder
from workers.agents.intake import Intake
from workers.agents.relay import Relay
from workers.agents.store import sessions
from workers.worker import SWEEP_S, Worker

RELAY_SLOTS = 256
# Lanes limit the turns. A cancellation shares their queues, and must never wait for a slot.
SLOTS = 100_000


@asynccontextmanager
async def serve(worker: Worker) -> AsyncIterator[None]:
    settings, own_queue = worker.settings, f"agents@{worker.name}"
    database = await worker.open_database()
    holder = Holder(own_queue, settings, database, adapters_for(settings, worker.jobs, database))
    catalog = Catalog(worker.jobs, own_queue, holder.bid)
    desk = Desk(settings.acp, database, worker.jobs, catalog)
    relay = Relay(settings, worker.broker)

    worker.listen("agents", SLOTS)
    worker.handle(kinds.LIST_OFFERS, desk.offers)
    worker.handle(kinds.RESOLVE, desk.resolve)
    worker.handle(kinds.OPEN_SESSION, desk.open)
    worker.handle(kinds.LOAD_SESSION, desk.load)
    worker.handle(kinds.CHOOSE_PROVIDER, desk.choose)
    worker.stream(kinds.SUBMIT, Intake(worker, database, catalog, desk, holder).submit)
    worker.handle(kinds.STOP, desk.stop)
    worker.handle(kinds.REPORT, desk.report)

    worker.listen("agents-relay", RELAY_SLOTS)
    worker.stream(kinds.RELAY_CONNECT, relay.connect)
    worker.handle(kinds.RELAY_REQUEST, relay.request)
    worker.handle(kinds.RELAY_DISCONNECT, relay.disconnect)

    worker.listen(own_queue, SLOTS)
    worker.handle(kinds.BID, holder.bid)
    worker.handle(kinds.RUN_TURN, holder.run)
    worker.stream(kinds.FOLLOW, holder.follow)
    worker.handle(kinds.DECIDE, holder.decide)
    worker.handle(kinds.INTERRUPT, holder.interrupt)

    worker.background(partial(repeat, SWEEP_S, desk.recover))
    worker.background(partial(repeat, SWEEP_S, holder.heed_cancellations))
    worker.background(partial(repeat, 3600, partial(database.write, sessions.prune, settings.acp.keep_days)))
    try:
        yield
    finally:
        await holder.pool.close_all()
