"""The knowledge base: `python -m bench.kb PART FOLDER [SET...]`. The folder keeps the indexes between runs.

quality   nDCG@10 on the retrieval sets
floor     how often an unrelated question finds nothing
indexing  chunks per second beside plain sentence-transformers, search during an import, and memory
fill      builds indexes of 10,000 and 100,000 chunks
latency   search time beside a bare encode and Chroma query (after `fill`)
filters   CPU time of a search with each kind of filter (after `fill`)
"""

import io
import random
import re
import shutil
import statistics
import sys
import time
import wave
from pathlib import Path

import numpy as np
import psutil

from bench.harness import print_table
from bench.kb_household import NOTES
from bench.kb_quality import add, judgments, load, quality, reopened, rows, search
from runtime.settings.kb import KbSettings
from tests.support.stack import Stack, eventually

SIZES = (10_000, 100_000)
# For each set of notes, a set whose questions are about something else.
FOREIGN = {
    "scifact": "xquad-de",
    "cranfield": "scifact",
    "xquad-de": "cranfield",
    "xquad-zh": "cranfield",
    "household": "xquad-de",
}
FILTERS = {
    "None": {},
    "A source with a tenth of the notes": {"source": "source-1"},
    "A period with all of the notes": {"recent_hours": 24 * 365},
}
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])|\n+")
EVERYDAY = [
    "how long do I boil an egg",
    "who painted the Sistine Chapel",
    "weather in Oslo tomorrow",
    "how to fix a flat bicycle tyre",
    "best novels of the nineteenth century",
    "opening hours of the post office",
    "rules of cricket",
    "convert euros to yen",
    "how do I reset my phone",
    "songs for a wedding",
    "cheap flights to Rome",
    "how to teach a puppy to sit",
    "what to wear to a job interview",
    "history of jazz",
    "recipe for lentil soup",
    "renew a passport",
    "怎么做红烧肉",
    "今天股市怎么样",
    "Wo kann ich ein Fahrrad mieten",
    "quel film regarder ce soir",
]


def plain_model():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(KbSettings().model, device="cpu")


def claims():
    return [row["text"] for row in rows("scifact", "queries")]


def timed(work, *arguments, **options):
    began = time.perf_counter()
    work(*arguments, **options)
    return (time.perf_counter() - began) * 1000


def floor(folder, only):
    table = []
    for corpus in only or FOREIGN:
        other = FOREIGN[corpus]
        with reopened(folder / corpus) as stack:
            if corpus == "household":
                household(stack)
            else:
                load(stack, corpus)
            foreign = [row["text"] for row in rows(other, "queries")[1:100:2]]
            empty = [
                f"{sum(not search(stack, text, rerank=rerank) for text in texts)} of {len(texts)}"
                for rerank in (True, False)
                for texts in (EVERYDAY, foreign)
            ]
        table.append([corpus, other, *empty])
    print_table(
        ["Notes", "Other set", "Everyday", "Other set's", "Unreranked everyday", "Other set's"], table
    )


def household(stack):
    """The floor's other side: questions that do have an answer, mostly in other words."""
    ids = add(stack, [{"text": text} for text in NOTES])
    asked = [(text, one) for one, texts in zip(ids, NOTES.values(), strict=True) for text in texts]
    for rerank in (True, False):
        first = sum(search(stack, text, rerank=rerank)[:1] == [one] for text, one in asked)
        print(f"Household, rerank={rerank}: the right note is first for {first} of {len(asked)} questions")


def indexing(folder, _):
    from workers.kb.chunks import chunks, passages

    shutil.rmtree(folder / "indexing", ignore_errors=True)
    notes = [{"title": row["title"], "text": row["text"]} for row in rows("scifact", "corpus")[:900]]
    warm_up, measured, background = notes[:40], notes[40:200], notes[200:]
    model = plain_model()

    def starts(text):
        return [
            at
            for at, _ in model.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)[
                "offset_mapping"
            ]
        ]

    texts = [
        c.text for note in measured for p in passages(**note) for c in chunks(note["text"], p, starts, 126)
    ]
    model.encode(texts[:32])
    plain = len(texts) / timed(model.encode, texts) * 1000
    with Stack(folder / "indexing", "ingress,kb") as stack:
        add(stack, warm_up)
        began = time.perf_counter()
        stack.post("/v1/kb/notes", measured)
        eventually(lambda: not stack.get("/v1/kb/stats").json["pending"], timeout=600, every=0.1)
        ours = len(texts) / (time.perf_counter() - began)
        search(stack, "the warm-up of the English model")
        idle = spaced_searches(stack, claims()[:50])
        stack.post("/v1/kb/notes", background)
        busy = spaced_searches(stack, claims()[50:100])
        assert stack.get("/v1/kb/stats").json["pending"], "the import ended before the searches"
        peaks = [peak_gb(stack)]
        for row in rows("xquad-zh", "queries")[:10]:
            stack.post("/v1/kb/search", {"query": row["text"]})
        peaks.append(peak_gb(stack))
        (voice := folder / "voice.wav").write_bytes(hum())
        stack.cli("kb", "transcribe", voice)
        peaks.append(peak_gb(stack))
    print_table(["Chunks per second", "Plain fp32", "Ratio"], [[ours, plain, ours / plain]])
    labels = ["No reranking", "Default"]
    print_table(
        ["Search, ms", "Idle", "During an import", "Ratio"],
        [[*row, row[2] / row[1]] for row in zip(labels, idle, busy, strict=True)],
    )
    print_table(["Peak GB, English text", "And other languages", "And Whisper"], [peaks])


def peak_gb(stack):
    status = Path(f"/proc/{stack.child('kb').pid}/status").read_text() if psutil.LINUX else "VmHWM: 0"
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e9


def hum():
    with wave.open(content := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 16_000, 0, "NONE", ""))
        sound.writeframes((8000 * np.sin(np.arange(160_000) / 9)).astype(np.int16).tobytes())
    return content.getvalue()


def spaced_searches(stack, texts):
    """Median times without and with reranking. The pauses let each search meet the import at a new point."""
    times = {False: [], True: []}
    for number, text in enumerate(texts):
        time.sleep(random.uniform(0.03, 0.15))
        rerank = number % 3 == 0
        times[rerank].append(timed(stack.post, "/v1/kb/search", {"query": text, "rerank": rerank}))
    return [statistics.median(values) for values in times.values()]


def sentences():
    judged = set().union(*judgments("scifact").values())
    texts = [row["text"] for row in rows("scifact", "corpus") if row["_id"] in judged]
    return sorted(
        {
            one
            for text in texts
            for one in _SENTENCE_END.split(text)
            if 60 < len(one) < 200 and one.endswith(".")
        }
    )


def fill(folder, _):
    """Notes of shuffled sentences, indexed by the real worker but for the model: see `filler`."""
    pool, chance = sentences(), random.Random(0)
    if not (folder / "sentences.npy").exists():
        np.save(folder / "sentences.npy", plain_model().encode(pool))
    notes = [
        {
            "text": "\n\n".join(" ".join(chance.sample(pool, 3)) for _ in range(4)),
            "source": f"source-{number % 10}",
        }
        for number in range(SIZES[-1])
    ]
    for size in SIZES:
        with reopened(folder / str(size), "ingress") as stack:
            stack.spawn("filler", str(folder), program=[sys.executable, "-m", "bench.kb"])
            eventually(lambda: stack.get("/v1/kb/stats", timeout=900).status == 200, timeout=900, every=1)
            while (stats := stack.get("/v1/kb/stats", timeout=900).json)["chunks"] < size:
                add(stack, notes[stats["documents"] :][: min(2000, (size - stats["chunks"]) // 6 + 1)])


def filler(folder, _):
    """A worker that gives a chunk the mean of its sentences' real vectors, to spare half an hour."""
    from workers.kb.models import Embedder
    from workers.kb.service import serve
    from workers.main import run_worker
    from workers.vectors import unit

    vectors = dict(zip(sentences(), np.load(folder / "sentences.npy"), strict=True))
    unknown = np.full(384, 1e-3, np.float32)
    Embedder.encode_passages = lambda _, texts: unit(
        np.array([sum(vectors.get(one, unknown) for one in _SENTENCE_END.split(text)) for text in texts])
    )
    run_worker("kb", serve)


def latency(folder, _):
    import chromadb

    model, texts, table = plain_model(), claims()[100:], []
    chinese = [row["text"] for row in rows("xquad-zh", "queries")[::60]]
    for size in SIZES:
        with reopened(folder / str(size)) as stack:
            for text in [*texts[:3], chinese[0]]:
                search(stack, text)
            ways = [
                ({"rerank": False}, texts[3:63]),
                ({}, texts[63:88]),
                ({}, chinese[1:]),
                ({"rerank": False, "source": "source-1"}, texts[88:108]),
            ]
            ours = [
                statistics.median(timed(search, stack, text, **how) for text in asked) for how, asked in ways
            ]
            memory = stack.child("kb").memory_info().rss / 1e9
        (chunks,) = chromadb.PersistentClient(folder / str(size) / "kb-index/0/chroma").list_collections()

        def bare_search(text, chunks=chunks):
            chunks.query(model.encode([text]), n_results=10)

        bare = statistics.median([timed(bare_search, text) for text in texts[:63]][3:])
        table.append([f"{chunks.count():,}", bare, *[f"{ms:.0f} ({ms / bare:.1f}x)" for ms in ours], memory])
    print_table(["Chunks", "Bare, ms", "No reranking", "Default", "In Chinese", "One source", "GB"], table)


def cpu_ms(stack):
    return 1000 * sum(sum(one.cpu_times()[:2]) for one in psutil.Process(stack.up.pid).children())


def filters(folder, _):
    """The mean CPU time of the ingress, Redis and the worker together, without reranking."""
    texts, spent = claims(), {name: [] for name in FILTERS}
    for size in SIZES:
        with reopened(folder / str(size)) as stack:
            for name, how in FILTERS.items():
                for text in texts[:5]:
                    search(stack, text, rerank=False, **how)
                before = cpu_ms(stack)
                for text in texts[100:160]:
                    search(stack, text, rerank=False, **how)
                spent[name].append((cpu_ms(stack) - before) / 60)
    print_table(
        ["Filter", *[f"{size:,} chunks, CPU ms" for size in SIZES], "Ratio"],
        [[name, small, large, large / small] for name, (small, large) in spent.items()],
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (quality, floor, indexing, fill, filler, latency, filters)}
    if len(sys.argv) < 3 or sys.argv[1] not in parts:
        sys.exit(__doc__)
    (folder := Path(sys.argv[2]).absolute()).mkdir(parents=True, exist_ok=True)
    parts[sys.argv[1]](folder, sys.argv[3:])
