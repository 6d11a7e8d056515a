"""Search with the default models, through the routes, the tool and MCP."""

import json
import time
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

import httpx2
import numpy as np
import openai
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from runtime.settings.kb import KbSettings
from schemas.jobs import TOOLS
from schemas.kb import Note
from tests.kb.support import add, search, settle, titles
from tests.support.provider import calls
from workers.kb import ranking
from workers.kb.compute import YieldingCompute
from workers.kb.floor import Floor
from workers.kb.index.chroma import Chroma, Shelf
from workers.kb.index.filtered import closest
from workers.kb.index.keywords import Keywords
from workers.kb.index.matches import Filter, Place
from workers.kb.index.meanings import Meanings
from workers.kb.store.identity import labels

LONG_AGO = (datetime.now(UTC) - timedelta(days=30)).isoformat()
CHAPTERS = [
    f"# Chapter {n}\n\n" + f"The committee met on day {n} and talked about the budget. " * 8
    for n in range(14)
]
CHAPTERS[9] += "The spare key hangs behind the xylophone."
NOTES = {
    "Boiler service": {"text": "The heating engineer comes on Tuesday at nine.", "tags": ["Home"]},
    "Car insurance": {
        "text": "The policy for the Volvo renews in March and costs 640 euros.",
        "tags": ["money"],
    },
    "Sourdough": {"text": "Feed the starter with rye flour and let the dough rest overnight."},
    "周末计划": {"text": "周六带孩子去动物园看熊猫。"},
    "Mietvertrag": {"text": "Die Wohnung kann mit einer Frist von drei Monaten gekündigt werden."},
    "Sparse attention": {"text": "Transformers scale to long inputs.", "source": "arxiv", "date": LONG_AGO},
    "Minutes": {"text": "\n\n".join(CHAPTERS)},
}


@pytest.fixture(scope="module", autouse=True)
def notes(stack):
    return dict(
        zip(NOTES, add(stack, *[{"title": title, **note} for title, note in NOTES.items()]), strict=True)
    )


@pytest.mark.parametrize(
    ("query", "title"),
    [
        ("when is the radiator technician visiting", "Boiler service"),
        ("how to bake bread", "Sourdough"),
        ("汽车保险多少钱", "Car insurance"),
        ("Wann kommt der Heizungsmonteur?", "Boiler service"),
        ("zoo trip with the kids", "周末计划"),
        ("熊猫", "周末计划"),
        ("notice period for the flat", "Mietvertrag"),
        ("volvo", "Car insurance"),
        ("what did that paper last week say about transformers?", "Sparse attention"),
    ],
)
def test_a_note_is_found_by_meaning_or_by_word_in_any_language(stack, query, title):
    assert titles(stack, query)[:1] == titles(stack, query, rerank=False)[:1] == [title]


@pytest.mark.parametrize(
    "query", ["who won the world cup in 1998", "量子色动力学", "what is the", "asdf qwerty"]
)
def test_an_unrelated_question_finds_nothing(stack, query):
    assert stack.post("/v1/kb/search", {"query": query}).json == {"results": [], "notice": None}


def test_one_word_deep_in_a_long_note_is_found_and_quoted(stack):
    (hit,) = search(stack, "xylophone")
    assert "behind the xylophone" in hit["snippet"] and len(hit["snippet"]) < 1000


def test_filters_apply_before_the_cut_and_go_by_the_notes_own_date(stack):
    crowd = [
        {"title": f"Sparse attention {n}", "text": "Transformers scale.", "source": "hn"} for n in range(120)
    ]
    add(stack, *crowd)
    assert titles(stack, "sparse attention transformers scale", source="ArXiv", limit=1) == [
        "Sparse attention"
    ]
    assert titles(stack, "sparse attention", source="arxiv", recent_hours=24) == []
    assert titles(stack, "sparse attention", source="arxiv", recent_hours=24 * 31) == ["Sparse attention"]
    assert titles(stack, "heating engineer, Volvo policy", tags=["home"], source="all") == ["Boiler service"]
    assert (
        "arxiv, hn, notes" in stack.post("/v1/kb/search", {"query": "x", "source": "papers"}).json["notice"]
    )


def plain_note(number, text="A note.", source="notes"):
    now = datetime.now(UTC)
    facts = {"title": "", "tags": [], "url": None, "kind": "text", "generated": False}
    return Note(id=f"{number:015x}", text=text, source=source, date=now, added_at=now, **facts)


async def keywords_of(folder, notes):
    keywords = Keywords(folder, YieldingCompute(60))
    await keywords.open()
    await keywords.apply([], {note.id: note for note in notes})
    return keywords


@pytest.mark.parametrize(
    ("admits", "chroma_filters"),
    [(lambda n: n % 2, False), (lambda n: n >= 50, True), (lambda n: n % 40 == 39, True)],
    ids=["wide", "wide but far from the question", "narrow"],
)
async def test_a_filter_of_any_width_gives_its_own_closest_chunks(tmp_path, admits, chroma_filters):
    notes = [plain_note(n, source="wanted" if admits(n) else "other") for n in range(100)]
    vectors = np.array([[np.cos(n / 50), np.sin(n / 50)] for n in range(100)], np.float32)
    meanings = Meanings(Chroma(None, tmp_path / "chroma"), "test", KbSettings(), None, None)
    await meanings.open()
    meanings.shelf.add([(Shelf.key(note, 0, 7, 0), note, vectors[n]) for n, note in enumerate(notes)])
    meanings.search = Mock(wraps=meanings.search)
    wanted = Filter(labels("wanted", []), time.time() - 3600)
    found = closest(meanings, await keywords_of(tmp_path, notes), vectors[0], wanted, 5)
    assert [one.place.note_id for one in found] == [note.id for note in notes if note.source == "wanted"][:5]
    assert (meanings.search.call_args.args[1] == wanted) == chroma_filters


async def test_a_chinese_question_weighs_its_words_above_the_seams_between_them(tmp_path):
    keywords = await keywords_of(tmp_path, [plain_note(1, "熊猫"), plain_note(2, "竹子")])
    weights = keywords.weigh("熊猫吃什么")
    assert weights["熊猫"] > max(weights["猫吃"], weights["猫"]) and "什么" not in weights


def is_result(cosine=0.42, opinion=0.04, word="tulip", question="Which?", text="The boiler.", passages=10):
    note = plain_note(1, text)
    candidate = ranking.Candidate(Place(note.id, 0, len(text)), cosine, cosine, opinion=opinion)
    floor = Floor(question, passages, [], KbSettings().unrelated_similarity)
    return floor.admits(ranking.Found(candidate, note, {word: 1, "absent": 1}))


@pytest.mark.parametrize(
    "chancier",
    [
        {"passages": 10_000},
        {"question": "Which one of them? " * 10},
        {"text": "The boiler. " * 80, "passages": 300},
        {"opinion": -0.16},
    ],
    ids=lambda case: next(iter(case)),
)
def test_a_fair_cosine_is_no_result_where_chance_explains_it_unless_the_words_agree(chancier):
    assert is_result() and not is_result(**chancier) and is_result(**chancier, word="boiler")


def test_a_question_is_no_longer_for_being_in_a_script_of_wide_bytes():
    questions = ["When is the engineer due", "हीटिंग इंजीनियर कब आएगा", "ช่างซ่อมจะมาเมื่อไหร่"]
    assert all(is_result(cosine=0.3, question=question) for question in questions)


def test_an_empty_query_lists_the_newest(stack):
    add(stack, {"title": "Just now"})
    assert titles(stack, "", recent_hours=1, limit=1) == ["Just now"]
    assert titles(stack, " ", recent_hours=1, source="arxiv") == []


@pytest.mark.parametrize(
    "noise",
    ['"', "AND (", "title:* NEAR/2 -", "'; DROP TABLE kb_notes; --", "🚗\0\u202e", "\\" * 10_000],
    ids=len,
)
def test_any_query_text_is_only_text(stack, noise):
    search(stack, noise)
    assert titles(stack, f"Volvo policy insurance {noise}")[0] == "Car insurance"


def test_a_query_of_ten_thousand_characters_is_answered(stack):
    assert titles(stack, "Feed the starter with rye flour. " * 310)[0] == "Sourdough"


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        ("/v1/kb/notes", {"title": " "}, "title or a text"),
        ("/v1/kb/notes", [{"text": "fine"}, {"text": "x", "date": "soon"}], "1.date"),
        ("/v1/kb/notes", {"text": "x", "date": "0001-01-01T00:00:00+14:00"}, "date"),
        ("/v1/kb/notes", {"text": "x" * 2_000_001}, "text"),
        ("/v1/kb/notes", b'{"text": "\\ud83d"}', "JSON"),
        ("/v1/kb/search", {"query": "x", "limit": 0}, "limit"),
        ("/v1/kb/files?name=a.exe", b"MZ", ".exe"),
        ("/v1/kb/folders", {"path": "relative"}, "absolute"),
        ("/v1/kb/merge", {"ids": ["none", "such"]}, "no note"),
        ("/v1/embeddings", {"input": []}, "at least 1"),
        ("/v1/embeddings", {"input": "x", "dimensions": 5}, "384"),
        ("/v1/audio/transcriptions", {"file": "x"}, "multipart"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_cause_and_stores_nothing(stack, path, body, named):
    before, reply = stack.get("/v1/kb/stats").json["documents"], stack.post(path, body)
    assert 400 <= reply.status < 500 and named in reply.error["message"]
    assert stack.get("/v1/kb/stats").json["documents"] == before


def test_an_edit_embeds_only_its_own_chunk_and_a_removal_shows_at_once(stack):
    note = {"title": "Log", "text": "\n\n".join(CHAPTERS[:5]), "url": "https://example.org/log"}
    (note_id,) = add(stack, note)
    before = stack.get("/v1/kb/stats").json
    add(
        stack,
        note
        | {"text": note["text"].replace("day 0 and talked", "a zeppelin and talked", 1), "tags": ["new"]},
    )
    after = stack.get("/v1/kb/stats").json
    assert after["embedded"] - before["embedded"] == 1 and after["chunks"] == before["chunks"]
    assert titles(stack, "zeppelin", tags=["new"]) == ["Log"]
    stack.request("DELETE", f"/v1/kb/notes/{note_id}")
    assert titles(stack, "zeppelin") == []
    settle(stack)
    assert stack.get("/v1/kb/stats").json["chunks"] <= before["chunks"] - 5


def test_chroma_and_the_log_are_given_no_text(stack):
    held = b"".join(
        path.read_bytes() for path in (stack.home / "kb-index/0/chroma").rglob("*") if path.is_file()
    )
    assert held and not any(word in held + stack.log.encode() for word in (b"Volvo", b"money", b"arxiv"))


@pytest.mark.parametrize("role", ["openclaw", "chat"])
def test_lesser_tokens_open_no_notes(stack, role):
    for path in ("/v1/kb/search", "/v1/kb/ask", "/v1/kb/notes", "/mcp"):
        assert stack.post(path, {"query": "volvo"}, role=role).status == 403


def test_embeddings_work_with_the_official_client_and_read_a_long_text_to_its_end(stack):
    client = openai.OpenAI(base_url=f"{stack.url}/v1", api_key=stack.token("openclaw"))
    texts = [
        "a small dog",
        "ein kleiner Hund",
        "tax law",
        CHAPTERS[0],
        CHAPTERS[0] + "\n\n" + "A small dog barks. " * 20,
        "",
    ]
    vectors = np.array([one.embedding for one in client.embeddings.create(model="any", input=texts).data])
    assert vectors.shape == (6, 384) and np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-3)
    dog = vectors @ vectors[0]
    assert dog[1] > 0.8 and dog[2] < 0.3 and dog[4] > dog[3] + 0.2
    assert (
        np.dot(stack.post("/v1/embeddings", {"input": texts[0]}).json["data"][0]["embedding"], vectors[0])
        > 0.99
    )


def test_ask_answers_with_sources_that_the_model_gets_as_data(stack):
    stack.provider.script("It costs 640 euros [1].")
    printed = stack.cli("kb", "ask", "what does the Volvo insurance cost?").stdout
    assert printed.startswith("It costs 640 euros [1].\n\n[1] Car insurance (notes")
    system, user = stack.provider.requests[0]["messages"]
    assert "640" not in system["content"] and "640" in json.loads(user["content"])["sources"]["1"]["snippet"]
    stack.provider.script()
    assert "nothing on that" in stack.cli("kb", "ask", "who won the world cup in 1998").stdout
    assert stack.provider.requests == []


def test_the_bridge_runs_search_kb_inside_the_owners_turn(stack):
    stack.provider.script(calls(("search_kb", {"query": "boiler"})), "On Tuesday.")
    tools = [{"type": "function", "function": {"name": "read", "parameters": {"type": "object"}}}]
    reply = stack.post(
        "/v1/chat/completions", {"messages": [{"role": "user", "content": "When?"}], "tools": tools}
    )
    assert reply.json["choices"][0]["message"]["content"] == "On Tuesday."
    result = stack.provider.requests[1]["messages"][-1]
    assert result["role"] == "tool" and "Tuesday at nine" in result["content"]


async def test_the_mcp_client_lists_every_tool_and_calls_them(stack, notes):
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {stack.token()}"}, timeout=120)
    async with http, Client(streamable_http_client(f"{stack.url}/mcp", http_client=http)) as client:
        assert {tool.name for tool in (await client.list_tools()).tools} == set(TOOLS)
        found = await client.call_tool("search_kb", {"query": "sourdough"})
        assert not found.is_error and found.structured_content["results"][0]["id"] == notes["Sourdough"]
        assert json.loads(found.content[0].text) == found.structured_content
        refused = await client.call_tool("search_kb", {"limit": "many"})
        assert refused.is_error and "limit" in refused.content[0].text


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"{", -32700),
        ([], -32600),
        ({"jsonrpc": "2.0", "id": 1, "method": ["x"]}, -32601),
        ({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "nope"}}, -32602),
        ({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": [1]}, -32602),
    ],
)
def test_mcp_answers_a_wrong_message_with_its_error_code(stack, body, code):
    assert stack.post("/mcp", body).json["error"]["code"] == code
