import asyncio
import json
import tracemalloc

from runtime.settings.agents import AcpSettings
from schemas.agents import Outcome, Progress, text_in
from workers.agents.turn import Turn


async def test_a_follower_that_is_replaced_does_not_take_the_open_question_with_it():
    turn = Turn("t", AcpSettings())
    stale = turn.following()
    stale.__enter__()
    with turn.following():
        asking = asyncio.create_task(turn.ask({}))
        event = await turn.journal.event_at(0, 30)
        stale.__exit__(None, None, None)
        turn.decide(event.question.number, "allow")
        assert (await asking, turn.followed) == ("allow", True)
    assert not turn.followed


async def test_short_updates_take_little_more_memory_than_their_text():
    turn = Turn("t", AcpSettings())
    tracemalloc.start()
    for _ in range(5000):
        turn.say("a")
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 5000 * 200


async def test_a_second_follower_finds_the_same_events_in_the_same_places():
    turn = Turn("t", AcpSettings())
    turn.say("one\n")
    first = await turn.journal.event_at(0, 30)
    turn.say("two\r")
    turn.say("three")
    turn.progress(Progress())
    turn.end(Outcome())
    again, batch, progress, end, nothing = [await turn.journal.event_at(place, 0) for place in range(5)]
    assert again == first
    assert [text_in(json.loads(line)) for line in batch.updates.splitlines()] == ["two\r", "three"]
    assert (progress.progress, end.outcome, nothing) == (Progress(), Outcome(), None)
