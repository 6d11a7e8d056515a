"""ACP turns through Clawyard against the same turns over direct stdio, and 50 sessions at once."""

import asyncio
import json
import statistics
import sys
import tempfile
import time
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import acp
import aiohttp
from acp.schema import AgentMessageChunk, TextContentBlock
from acp.ws import create_websocket_stream

from bench.harness import print_table
from tests.agents.app import AGENT, explicit
from tests.support.stack import CLAWYARD, ROOT, Stack

AGENTS = {"sdk": [sys.executable, "-m", "bench.agents", "agent"], "bare": AGENT}
ROUNDS = {1: 100, 1000: 80, 10_000: 5}
SESSIONS, TURNS, UPDATES = 50, 3, 1000


class SdkAgent:
    """Answers `count N` with N updates, on the official SDK."""

    def on_connect(self, client):
        self._client = client

    async def initialize(self, **_):
        return acp.InitializeResponse(protocol_version=1)

    async def new_session(self, **_):
        return acp.NewSessionResponse(session_id="s")

    async def prompt(self, session_id, prompt, **_):
        for number in range(int(prompt[0].text.split()[1])):
            chunk = AgentMessageChunk(content=TextContentBlock(text=f"{number} "))
            await self._client.session_update(session_id=session_id, update=chunk)
        return acp.PromptResponse(stop_reason="end_turn")


def socket_of(stack, provider):
    url = f"ws://127.0.0.1:{stack.port}/acp?provider={provider}"
    return {"url": url, "headers": {"Authorization": f"Bearer {stack.token()}"}}


@asynccontextmanager
async def process_of(stack, command):
    pipes = dict.fromkeys(["stdin", "stdout"], asyncio.subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(
        *command, env=stack.env, cwd=stack.home / "workspace", **pipes
    )
    yield process
    process.stdin.close()
    await process.wait()


@asynccontextmanager
async def sdk_client(stack, provider, command):
    """Gives a function from a prompt to the texts of its updates. Without a command it dials the socket."""
    texts = []

    class Editor:
        async def session_update(self, update, **_):
            texts.append(update.content.text)

    async def turn(text):
        texts.clear()
        await agent.prompt(session_id=session.session_id, prompt=[TextContentBlock(text=text)])
        return texts

    async with AsyncExitStack() as exits:
        if command:
            process = await exits.enter_async_context(process_of(stack, command))
            agent = acp.connect_to_agent(Editor(), process.stdin, process.stdout)
        else:
            agent = acp.connect_to_agent(
                Editor(), await create_websocket_stream(**socket_of(stack, provider))
            )
        exits.push_async_callback(agent.close)
        await agent.initialize(protocol_version=1)
        session = await agent.new_session(cwd=str(stack.home / "workspace"), mcp_servers=[])
        yield turn


@asynccontextmanager
async def bare_client(stack, provider, command):
    """The same, doing nothing with a message but parse it."""
    async with AsyncExitStack() as exits:
        if command:
            process = await exits.enter_async_context(process_of(stack, command))
            receive = process.stdout.readline

            async def send(text):
                process.stdin.write(text.encode() + b"\n")
        else:
            http = await exits.enter_async_context(aiohttp.ClientSession())
            socket = await exits.enter_async_context(http.ws_connect(**socket_of(stack, provider)))
            send, receive = socket.send_str, socket.receive_str

        async def call(method, **params):
            await send(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
            texts = []
            while "id" not in (message := json.loads(await receive())):
                texts.append(message["params"]["update"]["content"]["text"])
            return message["result"], texts

        async def turn(text):
            return (await call("session/prompt", **session, prompt=[{"type": "text", "text": text}]))[1]

        await call("initialize", protocolVersion=1)
        new, _ = await call("session/new", cwd=str(stack.home / "workspace"), mcpServers=[])
        session = {"sessionId": new["sessionId"]}
        yield turn


@asynccontextmanager
async def app_client(stack, provider):
    """As the XWorkmate app calls: a POST for each turn, answered with server-sent events."""
    params = {"sessionId": str(time.monotonic_ns()), "routing": explicit(provider)}
    headers = {"Authorization": f"Bearer {stack.token()}", "Accept": "text/event-stream"}
    methods = ["session.start"]

    async def turn(text):
        method = methods.pop() if methods else "session.message"
        request = {"id": "1", "method": method, "params": params | {"taskPrompt": text}}
        texts, rest = [], b""
        async with http.post(f"{stack.url}/acp/rpc", json=request, headers=headers) as response:
            async for data in response.content.iter_any():
                *events, rest = (rest + data).split(b"\n\n")
                updates = [json.loads(e[6:]).get("params", {}) for e in events if e != b"data: [DONE]"]
                texts += [update["delta"] for update in updates if "delta" in update]
        return texts

    async with aiohttp.ClientSession() as http:
        yield turn


def counted(size):
    return [f"{number} " for number in range(size)]


async def compare(stack, kind, client):
    """The ways take turns, so that each meets the same noise."""
    commands = [AGENTS[kind], None, [*CLAWYARD, "acp", "--provider", kind]]
    clients = [*[client(stack, kind, command) for command in commands], app_client(stack, kind)]
    async with AsyncExitStack() as exits:
        ways = [await exits.enter_async_context(each) for each in clients]
        for size, rounds in ROUNDS.items():
            times = [[] for _ in ways]
            for _ in range(rounds + 1):
                for turn, taken in zip(ways, times, strict=True):
                    began = time.perf_counter()
                    texts = await turn(f"count {size}")
                    taken.append((time.perf_counter() - began) * 1000)
                    assert texts == counted(size)
            direct, *others = [statistics.median(taken[1:]) for taken in times]
            yield [kind, size, direct, *[f"{ms:.1f} ({ms / direct:.2f}x)" for ms in others]]


async def crowd(client):
    async def session():
        async with client() as turn:
            return [list(await turn(f"count {UPDATES}")) for _ in range(TURNS)]

    began = time.perf_counter()
    turns = [texts for each in await asyncio.gather(*[session() for _ in range(SESSIONS)]) for texts in each]
    wrong = sum(texts != counted(UPDATES) for texts in turns)
    return [SESSIONS * TURNS * UPDATES, sum(map(len, turns)), wrong, time.perf_counter() - began]


async def main(stack):
    rows = [
        row for pair in [("sdk", sdk_client), ("bare", bare_client)] async for row in compare(stack, *pair)
    ]
    print_table(["Agent and client", "Updates", "Direct, ms", "/acp", "clawyard acp", "/acp/rpc (SSE)"], rows)
    clients = {
        "/acp": partial(bare_client, stack, "bare", None),
        "/acp/rpc": partial(app_client, stack, "bare"),
    }
    rows = [[name, *await crowd(client)] for name, client in clients.items()]
    print_table([f"{SESSIONS} sessions", "Sent", "Received", "Turns with a gap or swap", "Seconds"], rows)


if __name__ == "__main__":
    if sys.argv[1:] == ["agent"]:
        asyncio.run(acp.run_agent(SdkAgent()))
    else:
        agents = {
            name: {"command": command, "env": {"PYTHONPATH": str(ROOT)}} for name, command in AGENTS.items()
        }
        config = {"agents": agents, "acp": {"max_live": SESSIONS}, "log_level": "warning"}
        with tempfile.TemporaryDirectory() as home, Stack(home, "ingress,agents", config) as stack:
            asyncio.run(main(stack))
