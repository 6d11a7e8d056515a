"""The whole stack: `python -m bench.system [commands] [interfaces] [idle] [capacity] [contention]`."""

import asyncio
import json
import random
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager

import psutil
import uvloop

from bench.chat.load import Path, body, latencies_ms, open_session
from bench.chat.provider import PACED_PIECES
from bench.harness import median_ms, print_table
from cli.parts import PARTS
from tests.agents.app import AGENT, App, Socket, explicit
from tests.support.stack import SHARED, Stack, eventually, free_port
from tests.vision.support import enrol, face_pack, sample, saved


@contextmanager
def running(parts=PARTS, **config):
    provider_url = f"http://127.0.0.1:{(port := free_port())}"
    config |= {
        "providers": {"main": {"base_url": f"{provider_url}/v1", "model": "m"}},
        "vision": {"face_model": str(face_pack())},
        "agents": {"scripted": {"command": AGENT}},
    }
    with tempfile.TemporaryDirectory() as home, Stack(home, ",".join(parts), config, quiet=True) as stack:
        stack.spawn(str(port), program=[sys.executable, "-m", "bench.chat.provider"])
        eventually(lambda: stack.cli("chat", "Hi", check=False).returncode == 0)
        stack.direct = Path("direct", provider_url)
        stack.chat = Path("ours", stack.url, {"Authorization": f"Bearer {stack.token('openclaw')}"})
        yield stack


def abstracts(count, skip=0):
    lines = (SHARED / "retrieval/scifact/corpus.jsonl").read_text().splitlines()[skip : skip + count]
    return [{"title": one["title"], "text": one["text"]} for one in map(json.loads, lines)]


def index(stack, notes):
    assert stack.post("/v1/kb/notes", notes).status == 200
    eventually(lambda: not stack.get("/v1/kb/stats").json["pending"], 600, every=0.5)


def commands():
    with running() as stack:

        def timed(*command):
            return median_ms(
                lambda: subprocess.run(command, env=stack.env, capture_output=True, check=True), 7, 1
            )

        base, program = timed(sys.executable, "-c", "import aiohttp"), f"{sys.prefix}/bin/clawyard"
        lines = ["--help", "chat Hi", "vision list", "kb search --json boiler", "jobs list", "status", "slo"]
        rows = [[f"clawyard {line}", (ms := timed(program, *line.split())), ms / base] for line in lines]
        print_table(["Command", "ms", f"Times `import aiohttp` ({base:.0f} ms)"], rows)


def interfaces():
    """Each feature through each interface, on an input and on one ten times as large."""
    dice = random.Random(7)
    with running() as stack, Socket(stack) as socket:
        enrol(stack, "Ada", sample("astronaut"))
        media = stack.home / "openclaw/media"
        media.mkdir(parents=True)

        def http(path, data):
            assert stack.post(path, data).status == 200

        def mcp(name, **arguments):
            call = {
                "jsonrpc": "2.0",
                "id": 1,
                "method": "tools/call",
                "params": {"name": name, "arguments": arguments},
            }
            assert not stack.post("/mcp", call).json["result"].get("isError")

        def cases(scale):
            text, photo, table = "word " * 2000 * scale, media / "photo.jpg", media / "table.csv"
            side = int(1100 * scale**0.5)
            photo.write_bytes(saved(sample("astronaut").resize((side, side))))
            cells = (f"{n}, name {dice.random()} ,2024/03/{n % 28 + 1}\n" for n in range(10_000 * scale))
            table.write_text("id,name,day\n" + "".join(cells))
            index(stack, abstracts(100 * scale))
            thread, count, query = (
                App(stack).thread(),
                f"count {100 * scale}",
                "does exercise protect the heart",
            )
            turn = {"sessionId": f"s{scale}", "routing": explicit("scripted"), "taskPrompt": count}
            socket.call("session.start", **turn)
            out = ["--out", stack.home / "clean.csv", "--force"]
            return {
                ("Chat, 10 KB", "HTTP"): lambda: http(
                    "/v1/chat/completions", {"messages": [{"role": "user", "content": text}]}
                ),
                ("Chat, 10 KB", "CLI"): lambda: stack.cli("chat", input=text),
                ("Face check, 1.2 MP", "HTTP"): lambda: http("/v1/vision/check", photo.read_bytes()),
                ("Face check, 1.2 MP", "CLI"): lambda: stack.cli("vision", "check", photo),
                ("Search, 100 notes", "HTTP"): lambda: http(
                    "/v1/kb/search", {"query": f"{query} {dice.random()}"}
                ),
                ("Search, 100 notes", "MCP"): lambda: mcp("search_kb", query=f"{query} {dice.random()}"),
                ("Search, 100 notes", "CLI"): lambda: stack.cli("kb", "search", f"{query} {dice.random()}"),
                ("Clean, 10,000 rows", "HTTP"): lambda: http(
                    "/v1/tables/clean?name=t.csv&reply=file", table.read_bytes()
                ),
                ("Clean, 10,000 rows", "MCP"): lambda: mcp("data_clean", action="execute", file=str(table)),
                ("Clean, 10,000 rows", "CLI"): lambda: stack.cli("clean", table, *out),
                ("Agent turn, 100 updates", "HTTP"): lambda: thread.ask(count),
                ("Agent turn, 100 updates", "WebSocket"): lambda: socket.call("session.message", **turn),
            }

        small, large = (
            {case: median_ms(work, 5, 1) for case, work in cases(scale).items()} for scale in (1, 10)
        )
        print_table(
            ["Feature", "Interface", "ms", "ms, input ×10"],
            [[*case, small[case], large[case]] for case in small],
        )


def idle(seconds=60):
    with running() as stack:
        family = [psutil.Process(stack.up.pid), *map(stack.child, [*PARTS, "redis"])]

        def rest():
            time.sleep(5)
            before = [sum(process.cpu_times()[:2]) for process in family]
            time.sleep(seconds)
            after = [sum(process.cpu_times()[:2]) for process in family]
            used = [(now - was) / seconds * 100 for now, was in zip(after, before, strict=True)]
            megabytes = [process.memory_info().rss / 1e6 for process in family]
            return [*used, sum(used)], [*megabytes, sum(megabytes)]

        fresh = rest()
        enrol(stack, "Ada", sample("astronaut"))
        index(stack, abstracts(20))
        assert stack.post("/v1/kb/search", {"query": "heart"}).status == 200
        assert stack.post("/v1/tables/profile", b"a,b\n1,2\n").status == 200
        rows = zip(["up", *PARTS, "redis", "all"], *fresh, *rest(), strict=True)
        print_table(["Idle process", "% of a core", "MB", "With models loaded, %", "MB"], rows)


def capacity(streams=64):
    async def turns_per_second(path):
        began = time.perf_counter()
        async with open_session() as session:
            await asyncio.gather(
                *[path.turn(session, body(paced=True), PACED_PIECES) for _ in range(streams)]
            )
        return streams / (time.perf_counter() - began)

    with running(["ingress", "llm"], llm={"slots": 16}) as stack:
        one = uvloop.run(turns_per_second(stack.chat))
        stack.spawn("worker", "llm")
        eventually(lambda: stack.log.count("part=llm event=ready") == 2)
        two = uvloop.run(turns_per_second(stack.chat))
        print_table(["Paced turns/s, one worker of 16 slots", "Two", "Ratio"], [[one, two, two / one]])


def contention():
    with running() as stack:
        enrol(stack, "Ada", sample("astronaut"))
        index(stack, abstracts(10))
        photo, done = saved(sample("group")), threading.Event()

        def added_ms():
            times = uvloop.run(latencies_ms([stack.direct, stack.chat], body(), rounds=30))
            return times["ours"] - times["direct"]

        def keep_checking():
            while not done.is_set():
                assert stack.post("/v1/vision/check", photo).status == 200

        calm = added_ms()
        stack.post("/v1/kb/notes", abstracts(3000, skip=10))
        (checker := threading.Thread(target=keep_checking)).start()
        time.sleep(3)
        busy = added_ms()
        done.set()
        checker.join()
        assert stack.get("/v1/kb/stats").json["pending"], "the import ended before the measurement"
        print_table(
            ["Chat's added ms, idle", "During an import and image checks", "Ratio"],
            [[calm, busy, busy / calm]],
        )


for part in (commands, interfaces, idle, capacity, contention):
    if part.__name__ in sys.argv or len(sys.argv) == 1:
        part()
