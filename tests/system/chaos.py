"""A bounded, seeded run of faults under mixed load: `python -m tests.system.chaos`."""

import argparse
import random
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager

import psutil

from cli.parts import PARTS
from tests.agents.app import AGENT
from tests.kb.support import SMALL_KB
from tests.support.postgres import Postgres
from tests.support.provider import Provider
from tests.support.stack import Stack, eventually, running
from tests.system.chaos_faults import Faults
from tests.system.chaos_load import DEADLINE_S, Load
from tests.vision.support import enrol, face_pack, sample
from tests.watchers.conftest import Hook
from tests.watchers.site import post, rss

# Each client's kind of request, and its pause between two of them.
CLIENTS = [("chat", 0.03)] * 3 + [("image", 0.3), ("note", 0.3), ("watcher", 2), ("session", 0.3)]
ATTENDED = {"chat": "llm.chat", "image": "vision.check", "note": "kb.add"}
LATE_S = 3
# These hold one entry for each live worker or queue. Every other key has to expire.
LASTING_KEYS = {b"rq:workers", b"rq:queues"}
# The models' allocators keep the blocks of their largest batch, and the indexes grow with the notes.
USUAL_GROWTH, ALLOWED_GROWTH = 4 * 2**20, {"vision": 64 * 2**20, "kb": 64 * 2**20}


def configuration(provider, hook):
    return {
        "providers": {"main": provider.settings()},
        "vision": {"face_model": str(face_pack())},
        "kb": SMALL_KB,
        "agents": {"scripted": {"command": AGENT}},
        "acp": {"idle_s": 5},
        "watchers": {"news": {"source": "feed", "url": f"{hook.url}/feed", "schedule": "@yearly"}},
        "notify": {"default": [hook.address()]},
        "delivery": {"retry_s": 1},
        "queues": {"timeouts": dict.fromkeys([*ATTENDED.values(), "llm.prompt"], DEADLINE_S)},
    }


@contextmanager
def clients(load):
    stop = threading.Event()

    def keep_asking(kind, pause):
        while not stop.wait(pause):
            if not load.attempt(kind):
                stop.wait(0.2)

    threads = [threading.Thread(target=keep_asking, args=client, daemon=True) for client in CLIENTS]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def settle(load):
    for kind in dict(CLIENTS):
        eventually(lambda kind=kind: load.attempt(kind), 180, every=0.5)


def run(home, *, seed, faults, requests, postgres=None):
    """Gives the tally of outcomes and of faults, the growth in memory, and the promises that were broken."""
    dice, history = random.Random(seed), []
    env = {"CLAWYARD_DATABASE_URL": postgres.new_database()} if postgres else {}
    with Provider() as provider, Hook() as hook:
        hook.serve("/feed", rss(post("first")))
        with Stack(home, ",".join(PARTS), configuration(provider, hook), env, quiet=True) as stack:
            load = Load(stack, hook)
            provider.default = load.provider_reply
            assert enrol(stack, "Ada", sample("astronaut")).status == 200
            settle(load)
            menu = Faults(stack, load, dice, postgres).menu
            names = [
                name for _ in range(faults // len(menu) + 1) for name in dice.sample(list(menu), len(menu))
            ]
            with clients(load):
                for name in names[:faults]:
                    began = time.monotonic()
                    with menu[name]():
                        # Some faults are shorter than the limit on silence, and some are longer.
                        time.sleep(
                            dice.choice([0.5, 2, 9]) if not name.startswith(("kill", "flush")) else 0.5
                        )
                    eventually(stack.healthy, 120, every=0.2)
                    history.append((name, began, time.monotonic()))
                    time.sleep(dice.uniform(0, 1))
                eventually(lambda: len(load.outcomes) >= requests, 600, every=0.5)
            settle(load)
            grown = growth(stack, load, requests // 3)
            broken = [*wrong_answers(load, history), *losses(stack, load, hook), *leaks(stack)]
            broken += [
                f"{part} grew by {size} bytes"
                for part, size in grown.items()
                if size > ALLOWED_GROWTH.get(part, USUAL_GROWTH)
            ]
            family = psutil.Process(stack.up.pid).children(recursive=True)
        _, survivors = psutil.wait_procs(family, timeout=10)
        broken += [f"{one} survived the shutdown" for one in running(survivors)]
    return load.tally(), Counter(name.split()[0] for name, *_ in history), grown, broken


def wrong_answers(load, history):
    for outcome in load.outcomes:
        during = [
            (name, end - start)
            for name, start, end in history
            if start <= outcome.ended and outcome.began <= end
        ]
        # A frozen ingress can keep no deadline, and a killed one no connection.
        allowed = DEADLINE_S + LATE_S + sum(seconds for name, seconds in during if name == "freeze ingress")
        late = outcome.kind in ATTENDED and outcome.ended - outcome.began > allowed
        dropped = outcome.result == "disconnected" and "kill ingress" not in dict(during)
        if late or dropped or outcome.result.startswith("wrong") or "internal" in outcome.result.lower():
            yield f"{outcome} during {[name for name, _ in during]}"


def losses(stack, load, hook):
    def titles():
        return Counter(
            note["title"] for note in stack.get("/v1/kb/notes?limit=5000&max_chars=0").json["notes"]
        )

    def missing():
        stack.post("/v1/jobs/news/run")
        stored, sent = titles(), "\n".join(hook.messages())
        unsent = [f"{title} was never delivered" for title in load.posts if title not in sent]
        pending = stack.get("/v1/kb/stats").json["pending"]
        unindexed = [f"{pending} notes are not indexed"] if pending else []
        return (
            [
                f"{title} is stored {stored[title]} times"
                for title in load.notes + load.posts
                if stored[title] != 1
            ]
            + unsent
            + unindexed
        )

    yield from lasting(missing)
    for mark in load.notes[:: len(load.notes) // 20 + 1]:
        if mark not in [hit["title"] for hit in stack.post("/v1/kb/search", {"query": mark}).json["results"]]:
            yield f"{mark} is not found"


def leaks(stack):
    def leftovers():
        with stack.redis() as redis:
            keys = [
                key for key in redis.scan_iter() if redis.ttl(key) == -1 or key.startswith(b"clawyard:body:")
            ]
            workers = redis.scard("rq:workers")
        children = psutil.Process(stack.up.pid).children(recursive=True)
        # Each part and Redis is a process and its guard.
        extra = [f"{len(children)} processes"] if len(children) != 2 * (len(PARTS) + 1) else []
        dead = [f"{workers} workers are listed"] if workers > len(PARTS) - 2 else []
        return [f"{key} stays in Redis" for key in keys if key not in LASTING_KEYS] + extra + dead

    return lasting(leftovers)


def growth(stack, load, requests):
    """Each part's gain in memory over a calm spell of mixed load. One before it warms the restarted parts."""

    def after_a_spell():
        goal = len(load.outcomes) + requests
        eventually(lambda: len(load.outcomes) >= goal, 600, every=0.2)
        return {part: stack.child(part).memory_info().rss for part in (*PARTS, "redis")}

    with clients(load):
        before, after = after_a_spell(), after_a_spell()
    return {part: after[part] - before[part] for part in after}


def lasting(problems, patience_s=120):
    give_up = time.monotonic() + patience_s
    while (found := problems()) and time.monotonic() < give_up:
        time.sleep(1)
    return found


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--seed", type=int, default=1)
    options.add_argument("--faults", type=int, default=100)
    options.add_argument("--requests", type=int, default=10_000)
    options.add_argument("--postgres", action="store_true")
    options.add_argument("--home", help="keeps the home folder and its log")
    chosen = vars(options.parse_args())
    with ExitStack() as cleanup:
        chosen["postgres"] = chosen["postgres"] and cleanup.enter_context(Postgres())
        home = chosen.pop("home") or cleanup.enter_context(tempfile.TemporaryDirectory())
        outcomes, faults, grown, broken = run(home, **chosen)
    print(f"{outcomes.total()} requests, {faults.total()} faults: {dict(faults)}")
    for (kind, result), count in sorted(outcomes.items()):
        print(f"{count:7} {kind} {result}")
    print("MB gained in a calm spell:", {part: round(size / 1e6, 1) for part, size in grown.items()})
    print("\n".join(broken[:40]) or "No promise was broken.")
    raise SystemExit(bool(broken))


if __name__ == "__main__":
    main()
