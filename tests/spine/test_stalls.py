import asyncio

import pytest
from aiohttp import web

from ingress.stalls import drop_stalled_clients


@pytest.mark.parametrize("reads", [False, True])
async def test_a_client_is_dropped_only_if_it_has_stopped_reading(reads):
    ended = asyncio.Event()

    async def endless(request):
        response = web.StreamResponse()
        await response.prepare(request)
        try:
            while True:
                await response.write(b"x" * 300_007)
        finally:
            ended.set()

    app = web.Application()
    app.router.add_get("/", endless)
    runner = web.AppRunner(app, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    reaper = asyncio.create_task(drop_stalled_clients(runner, 0.2))
    reader, writer = await asyncio.open_connection(*runner.addresses[0])
    writer.write(b"GET / HTTP/1.1\r\nHost: here\r\n\r\n")
    if reads:
        for _ in range(60):
            await reader.readexactly(1_000_003)
            await asyncio.sleep(0.01)
    else:
        await asyncio.wait_for(ended.wait(), 30)
    assert ended.is_set() != reads
    reaper.cancel()
    writer.close()
    await runner.cleanup()
