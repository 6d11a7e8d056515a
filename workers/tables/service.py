"""The tables worker."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from schemas.tables import (
    CLEAN_TABLE,
    PROFILE_TABLE,
    RUN_DATA_CLEAN,
    Cleaned,
    CleanRequest,
    DataClean,
    DataCleanReply,
    Profile,
    ProfileRequest,
)
from workers.compute import Compute
from workers.worker import Worker

# Served by the workers on OpenClaw's host, since the tool reads and writes its media folders.
MEDIA_QUEUE = "tables-media"


@asynccontextmanager
async def serve(worker: Worker) -> AsyncIterator[None]:
    settings = worker.settings
    compute = Compute(settings.queues.hung_after_s)
    near_media = any(folder.parent.is_dir() for folder in settings.openclaw.media_folders())

    # Polars is loaded by the first job, so a worker that is never used stays small.
    async def profile_table(request: ProfileRequest) -> Profile:
        from workers.tables.profile import profile

        return await compute.run(partial(profile, request, settings.tables))

    async def clean_table(request: CleanRequest) -> Cleaned:
        from workers.tables.cleaning import clean

        return await compute.run(partial(clean, request, settings.tables))

    async def run_tool(call: DataClean) -> DataCleanReply:
        if not near_media and await worker.jobs.alive(MEDIA_QUEUE):
            return await worker.jobs.call(RUN_DATA_CLEAN, call, queue=MEDIA_QUEUE)
        from workers.tables.chat import data_clean

        return DataCleanReply(result=await compute.run(partial(data_clean, call, settings)))

    # Polars uses every core for one table. The second slot moves a file while another is worked on.
    worker.listen("tables", 2)
    if near_media:
        worker.listen(MEDIA_QUEUE, 1)
    worker.handle(PROFILE_TABLE, profile_table)
    worker.handle(CLEAN_TABLE, clean_table)
    worker.handle(RUN_DATA_CLEAN, run_tool)
    yield
