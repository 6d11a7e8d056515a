import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web

from runtime.jobs import Jobs
from runtime.settings import Settings
from schemas.chat import PROMPT, Prompt
from tests.chat.conftest import KEY, READ, events_of, text_in
from tests.support.provider import CUT, DONE, chunk, fails, says
from tests.support.stack import eventually
from workers.llm.failures import Reason, classify

IMAGE = [
    {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}]}
]
CUT_CALL = {"index": 0, "id": "a", "function": {"name": "read", "arguments": '{"path": "/et'}}

FAULTS = {
    "500": lambda _: fails(500),
    "429": lambda _: fails(429),
    "401": lambda _: fails(401),
    "402": lambda _: fails(402),
    "404": lambda _: fails(404, "no such model"),
    "credit as 400": lambda _: fails(400, "Your credit balance is too low"),
    "key as 400 in an array": lambda _: web.json_response(
        [{"error": {"message": "API key not valid"}}], status=400
    ),
    "page with 200": lambda _: web.Response(text="<html>Sign in</html>"),
    "error with 200": lambda _: fails(200, "overloaded"),
    "error event": [chunk(role="assistant", content=""), {"error": {"message": "quota", "code": 429}}],
    "broken event": [b'data: {"choices": [\n\n'],
    "wrong shape": [{"choices": ["text"]}],
    "empty": says(),
    "blank": says(" \n"),
    "only reasoning": [chunk(reasoning_content="Hm."), *says()],
    "tool finish without a call": says(finish="tool_calls"),
    "cut before content": [chunk(role="assistant"), CUT],
    "cut inside a call": [chunk(tool_calls=[CUT_CALL]), 0.05, CUT],
    "cut-off arguments": [chunk(tool_calls=[CUT_CALL]), *says(finish="tool_calls")],
}


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("fault", FAULTS)
def test_failure_before_content_goes_to_the_next_provider(bridge, fault, stream):
    bridge.main.script(FAULTS[fault])
    response = bridge.post(stream=stream, tools=[READ])
    text = text_in(events_of(response)) if stream else response.json["choices"][0]["message"]["content"]
    assert (text, response.headers["X-Clawyard-Provider"]) == ("Spare here.", "spare")
    assert b"tool_calls" not in response.body


def test_unreachable_or_silent_provider_is_passed_over(bridge):
    assert text_in(bridge.events(model="offline")) == "Spare here."
    bridge.main.script([b": ping\n\n", 0.2, chunk(), 0.2] * 500)
    assert text_in(bridge.events(model="impatient")) == "Spare here."


@pytest.mark.parametrize(
    "ending",
    [
        [CUT],
        [],
        [600],
        [b"data: {oops\n\n"],
        [{"error": {"code": 429}}],
        [chunk("error"), DONE],
        [b'error: {"code": 500}\n\n', DONE],
        [b'event: error\ndata: {"message": "no"}\n\n', DONE],
        [chunk("null"), 0.1, CUT],
    ],
)
def test_stream_cut_after_content_is_an_error_not_a_success(bridge, ending):
    bridge.main.script([chunk(content="Half"), 0.3, *ending])
    events = bridge.events(model="impatient")
    assert (text_in(events), "error" in events[-1], "[DONE]" in events) == ("Half", True, False)
    assert events[-1]["error"]["message"].startswith("The answer is incomplete.")
    assert bridge.spare.requests == []


def test_unstreamed_turn_falls_back_even_in_mid_answer(bridge):
    bridge.main.script([chunk(content="Half"), 0.1, CUT])
    assert bridge.post().json["choices"][0]["message"]["content"] == "Spare here."


def test_answer_without_done_or_without_finish_reason_is_whole(bridge):
    bridge.main.script([chunk("eos_token", content="One"), 0.05, CUT], [chunk(content="Two"), DONE])
    assert [(one.message.content, one.finish_reason) for one in (bridge.final(), bridge.final())] == [
        ("One", "stop"),
        ("Two", "stop"),
    ]


def breaker(bridge):
    return bridge.stack.get("/v1/providers").json["providers"][0]["breaker"]


def test_breaker_opens_lets_one_probe_through_and_closes(bridge):
    bridge.main.script(*[FAULTS["500"]] * 3, [1.5, *says("Back.")])
    for _ in range(6):
        assert bridge.post().status == 200
    assert (len(bridge.main.requests), breaker(bridge)) == (3, "open")
    bridge.stack.redis().delete("clawyard:breaker:main:cooling")  # The cool-down is over.
    assert breaker(bridge) == "half_open"
    with ThreadPoolExecutor(5) as pool:
        who = [
            response.headers["X-Clawyard-Provider"]
            for response in pool.map(lambda _: bridge.post(), range(5))
        ]
    assert (who.count("main"), breaker(bridge)) == (1, "closed")


def test_provider_with_an_open_breaker_is_the_last_resort(bridge):
    bridge.main.script(*[FAULTS["500"]] * 3)
    for _ in range(3):
        bridge.post()
    bridge.spare.script(fails(500))
    assert bridge.post().headers["X-Clawyard-Provider"] == "main"


def test_bad_request_comes_back_and_never_opens_the_breaker(bridge):
    bridge.main.script(*[fails(400, "temperature must be below 2", code="bad_value") for _ in range(5)])
    for _ in range(5):
        response = bridge.post(stream=True)
        assert (response.status, response.error["code"]) == (400, "bad_value")
    assert "temperature must be below 2" in response.error["message"]
    assert (bridge.spare.requests, breaker(bridge)) == ([], "closed")


@pytest.mark.parametrize(
    ("status", "for_clients", "for_openclaw"),
    [(401, 502, 424), (402, 502, 424), (429, 429, 503), (500, 502, 502)],
)
def test_final_status_never_makes_openclaw_lock_out_its_key(bridge, status, for_clients, for_openclaw):
    for role, expected in (("chat", for_clients), ("openclaw", for_openclaw)):
        bridge.main.script(fails(status, f"no, says {KEY}", {"Retry-After": "7"}))
        bridge.spare.script(fails(status))
        response = bridge.post(role=role)
        assert (response.status, response.headers["Retry-After"]) == (expected, "7")
        assert "main" in response.error["message"]
        assert "spare" in response.error["message"]
        assert KEY not in response.error["message"] + bridge.stack.log


@pytest.mark.parametrize(
    "wording",
    [
        "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens",
        "prompt is too long: 210000 tokens > 200000 maximum",
        "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
        "request (9000 tokens) exceeds the available context size (4096 tokens), try increasing it",
        "Range of input length should be [1, 30720]",
        "Your request exceeded model token limit: 262144",
        "invalid params, context window exceeds limit (2013)",
        "Prompt exceeds max length",
        "Total tokens of image and text exceed max message tokens.",
        "Prompt contains 40000 tokens, too large for model with 32768 maximum context length",
        "The decoder prompt (length 9000) is longer than the maximum model length of 4096.",
        "Input length 9000 exceeds the maximum allowed length of 4096",
        "`inputs` tokens + `max_new_tokens` must be <= 4096",
        "输入内容超长",
    ],
)
def test_overflow_is_recognised_in_many_wordings(wording):
    assert {classify(status, {"error": {"message": wording}}).reason for status in (200, 400, 500)} == {
        Reason.OVERFLOW
    }


def test_tokens_per_minute_is_no_overflow():
    assert (
        classify(429, {"error": {"message": "Request too large: tokens per min"}}).reason is Reason.RATE_LIMIT
    )


def test_overflow_tries_only_a_larger_window_and_else_lets_openclaw_compact(bridge):
    bridge.main.script(*[fails(400, "prompt is too long") for _ in range(2)])
    assert bridge.post().headers["X-Clawyard-Provider"] == "spare"
    response = bridge.post(model="shrinking", stream=True)
    assert (response.status, response.error["code"]) == (400, "context_length_exceeded")
    assert len(bridge.spare.requests) == 1


def test_server_that_would_read_half_a_prompt_gives_an_overflow(bridge):
    long = [{"role": "user", "content": "many words " * 3200}]
    assert bridge.post(model="ollama", messages=long).error["code"] == "context_length_exceeded"
    assert bridge.main.requests == []
    bridge.main.script([chunk("stop", content="Eh?") | {"usage": {"prompt_tokens": 2050}}, DONE])
    assert "read only 2050 tokens" in bridge.post(model="ollama-large", messages=long).error["message"]


def test_image_goes_to_a_vision_model_or_is_refused_never_stripped(bridge):
    assert bridge.post(messages=IMAGE).headers["X-Clawyard-Provider"] == "spare"
    assert IMAGE[0]["content"][0] in bridge.spare.requests[0]["messages"][0]["content"]
    assert bridge.post(messages=IMAGE, model="main").error["code"] == "no_vision_model"
    assert bridge.main.requests == []


async def test_background_prompts_have_their_own_route_and_cannot_starve_chat(bridge):
    bridge.spare.script(*[[600]] * 2)
    async with Jobs(Settings(redis_url=bridge.stack.redis_url)) as jobs:
        prompt = Prompt(system="Be brief.", user="Sum up.", purpose="test")
        calls = [asyncio.create_task(jobs.call(PROMPT, prompt)) for _ in range(3)]
        await asyncio.to_thread(eventually, lambda: len(bridge.spare.requests) == 2)
        assert json.loads((await asyncio.to_thread(bridge.post)).body)["choices"][0]["message"]["content"]
        assert len(bridge.spare.requests) == 2
        calls[0].cancel()
        assert (await calls[2]).text == "Spare here."
        calls[1].cancel()


def test_outage_of_the_first_choice_is_not_reported_as_the_overflow_of_a_small_spare(bridge):
    bridge.main.script(fails(503))
    bridge.spare.script(fails(400, "prompt is too long"))
    assert bridge.post(model="shrinking").status == 502


@pytest.mark.parametrize(
    ("status", "error", "reason"),
    [
        (
            400,
            {"message": "Provider returned error", "metadata": {"raw": "prompt is too long"}},
            Reason.OVERFLOW,
        ),
        (400, {"message": "max_tokens 8192 exceeds the output token limit"}, Reason.BAD_REQUEST),
        (200, {"message": "no", "type": "invalid_request_error"}, Reason.BAD_REQUEST),
        (403, {"message": "Your input was flagged by moderation"}, Reason.BAD_REQUEST),
    ],
)
def test_refusal_is_put_down_to_the_right_cause(status, error, reason):
    assert classify(status, {"error": error}).reason is reason
