import asyncio
import re
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime.broker import Broker
from runtime.settings import Settings
from runtime.tables.watchers import outbox as outbox_table
from tests.agents.gateway import HangUp, Refusal, ScriptedGateway
from tests.watchers.conftest import Hook
from tests.watchers.site import status
from workers.outbox import Outbox
from workers.outbox.quiet import awake_since
from workers.outbox.text import inert, split

CHAT = "openclaw://telegram/42"


async def drain(outbox):
    """One look of `keep_draining`, to the end of each channel's round."""
    await outbox._start_rounds()
    if outbox._rounds:
        await asyncio.wait(outbox._rounds.values())
        await outbox._database.write(outbox._tidy)


@pytest.fixture
def hook():
    with Hook() as hook:
        yield hook


@pytest.fixture
def gateway(monkeypatch):
    with ScriptedGateway() as gateway:
        for name, value in gateway.secrets.items():
            monkeypatch.setenv(name, value)
        yield gateway


@pytest.fixture
async def outbox_to(database, redis_url, home, gateway):
    broker = Broker(redis_url)

    def outbox_to(*default, retry_s=0.001, quiet_hours=None, **topics):
        settings = Settings(
            notify={"default": list(default), **topics},
            delivery={"retry_s": retry_s, "quiet_hours": quiet_hours},
            scheduler={"timezone": "UTC"},
            openclaw=gateway.settings,
        )
        outbox = Outbox(settings, database, broker)
        outbox.send = lambda text, topic="news", **options: database.write(
            outbox.post, topic, text, **options
        )
        return outbox

    yield outbox_to
    await broker.close()


async def emptied(outbox):
    async with asyncio.timeout(30):
        while (await outbox.state()).pending:
            await drain(outbox)
            await asyncio.sleep(0.01)


def texts(gateway):
    return [params["message"] for params in gateway.delivered.values()]


async def test_a_message_shares_the_fate_of_its_transaction(outbox_to, database, hook):
    outbox = outbox_to(hook.address(), papers=[hook.address("/papers")], muted=[])
    with pytest.raises(ZeroDivisionError), database.transaction() as connection:
        outbox.post(connection, "news", "rolled back")
        raise ZeroDivisionError
    assert [await outbox.send(topic, topic) for topic in ("news", "papers", "muted")] == [True, True, False]
    await drain(outbox)
    assert (hook.messages(), hook.messages("/papers")) == (["news"], ["papers"])
    assert await database.read(lambda db: db.execute(outbox_table.select()).all()) == []


async def test_a_failing_channel_backs_off_and_shows_no_secret_while_the_other_gets_it_once(
    outbox_to, hook, gateway
):
    hook.serve("/secret", status(500))
    outbox = outbox_to(hook.address("/secret"), CHAT, retry_s=600)
    await outbox.send("hello")
    await drain(outbox)
    await drain(outbox)
    state = await outbox.state()
    assert (state.pending, len(state.failures), len(hook.asked)) == (1, 1, 1)
    assert "secret" not in state.model_dump_json()

    corrected = outbox_to(hook.address(), CHAT)
    await emptied(corrected)
    assert hook.messages() == ["hello"] and len(gateway.requests) == 1
    assert (await corrected.state()).failures == []


async def test_two_workers_send_each_message_once_and_in_order(outbox_to, hook):
    outboxes = [outbox_to(hook.address()) for _ in range(2)]
    for number in range(10):
        await outboxes[0].send(str(number))
    await asyncio.gather(*map(emptied, outboxes))
    assert hook.messages() == list("0123456789")


async def test_a_long_message_is_split_and_resumes_at_the_part_that_failed(outbox_to, gateway):
    send, faults = gateway.methods["send"], iter([False, True, True])

    def unreliable(params):
        result = send(params)
        if next(faults, None):
            raise HangUp
        return result

    gateway.methods["send"] = unreliable
    outbox, blocks = (
        outbox_to("openclaw://discord/channel:1"),
        [f"Item {n} " + "word " * 99 + "end" for n in range(12)],
    )
    await outbox.send("\n\n".join(blocks))
    await emptied(outbox)
    assert "\n\n".join(texts(gateway)).split("\n\n") == blocks
    assert max(map(len, texts(gateway))) <= 2000 and len(gateway.requests) == len(texts(gateway)) + 2


async def test_a_refused_send_is_repeated_under_a_new_key_and_a_queued_one_is_not_repeated(
    outbox_to, gateway
):
    refusals = iter([None, {"code": "OUTBOUND_DELIVERY_QUEUED"}])

    def refuse(_params):
        raise Refusal("UNAVAILABLE", "chat not found", next(refusals))

    gateway.methods["send"] = refuse
    outbox = outbox_to(CHAT)
    await outbox.send("hello")
    await emptied(outbox)
    assert len({params["idempotencyKey"] for _, params in gateway.requests}) == len(gateway.requests) == 2
    (failure,) = (await outbox.state()).failures
    assert failure.queued and "chat not found" in failure.error


async def test_a_job_that_posts_again_after_a_crash_doubles_nothing(outbox_to, gateway):
    outbox = outbox_to(CHAT)
    for _ in range(2):
        await outbox.send("report", key="run-1")
        await outbox.send("report", key="run-1")
        await drain(outbox)
    assert texts(gateway) == ["report"]


async def test_quiet_hours_hold_all_but_critical_messages(outbox_to, hook):
    now = datetime.now(UTC)
    night = outbox_to(
        hook.address(), quiet_hours=f"{now - timedelta(hours=1):%H:%M}-{now + timedelta(hours=1):%H:%M}"
    )
    await night.send("digest")
    await night.send("alert", critical=True)
    await drain(night)
    state = await night.state()
    assert (hook.messages(), state.pending, state.oldest_age_s) == (["alert"], 1, 0)
    await drain(outbox_to(hook.address()))
    assert hook.messages() == ["alert", "digest"]


async def test_an_alert_avoids_the_broken_channel_unless_it_is_the_only_one(outbox_to, hook, gateway):
    for outbox, text in [
        (outbox_to(hook.address(), alerts=[CHAT]), "elsewhere"),
        (outbox_to(CHAT), "anyway"),
    ]:
        await outbox.send(text, "alerts", avoid="openclaw://telegram")
        await emptied(outbox)
    assert (hook.messages(), texts(gateway)) == (["elsewhere"], ["anyway"])


async def test_an_address_that_nobody_understands_is_reported(outbox_to):
    outbox = outbox_to("nonsense://token", "openclaw://telegram")
    await outbox.send("hello")
    await drain(outbox)
    assert ["`notify`" in failure.error for failure in (await outbox.state()).failures] == [True, True]


@pytest.mark.parametrize(("hour", "quiet"), [(21, False), (22, True), (3, True), (7, False)])
def test_quiet_hours_cross_midnight_in_the_users_zone(hour, quiet):
    settings = Settings(delivery={"quiet_hours": "22:00-7:00"}, scheduler={"timezone": "Asia/Tokyo"})
    now = datetime.fromisoformat(f"2026-06-01T{hour:02}:00+09:00").astimezone(UTC)
    assert (awake_since(settings, now) is None) is quiet


@given(st.text("ab \n😀", max_size=300), st.integers(2, 40))
def test_splitting_keeps_every_character_within_the_limit(text, limit):
    parts = split(text, limit)
    assert "".join("".join(parts).split()) == "".join(text.split())
    assert all(0 < len(part.encode("utf-16-le")) // 2 <= limit for part in parts)


PIECES = [*"@<!>[]()*`_:a \n\x00\u202e", "everyone", "MEDIA", "https://example.org/"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_arrangement_of_markup_survives(text):
    assert not re.search(r"@everyone|<[!@a]|\]\(|\[\[|\*|`|(^|\s)MEDIA:|[\x00\u202e]", inert(text))


def test_ordinary_text_and_links_pass_unchanged():
    text = "C++ & Rust: x < 3, snake_case, me@example.org [video] #1\nhttps://example.org/@me/a_b_?x=1&y=2"
    assert inert(text) == text
