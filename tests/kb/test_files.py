"""Folders, imports and exports, through the command."""

import json
import os
import shutil

import pytest

from tests.kb.conftest import empty
from tests.kb.support import add, docx, pdf, search, settle, titles

DIGEST = """*稀疏注意力*
作者: A | 日期: 2026-03-01
链接: https://arxiv.org/abs/2603.00001v1
📌 把注意力限制在少数位置。
"""
SECOND_RUN = "*图检索*\n链接: https://arxiv.org/abs/2603.00002\n📌 在图上检索。\n"


@pytest.fixture(autouse=True)
def _from_nothing(stack):
    empty(stack)


def kb(stack, *arguments, **options):
    return json.loads(stack.cli("kb", *arguments, "--json", **options).stdout)


def write(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def everything(stack):
    notes = stack.get("/v1/kb/notes?limit=5000").json["notes"]
    return sorted(notes, key=lambda note: (note["title"], note["text"]))


def test_a_bad_file_is_named_with_its_reason_and_the_rest_is_indexed(stack, tmp_path):
    good = {
        "a.md": "# Kayak\nPaddle upstream.",
        "deep/b.pdf": pdf("Dentist invoice"),
        "c.docx": docx("Lease", "Rent."),
    }
    bad = {
        "locked.pdf": pdf("x", locked=True),
        "old.doc": "x",
        "huge.txt": "",
        "wordy.txt": "word " * 500_000,
    }
    folder = write(tmp_path / "papers", good | bad | {".git/x.md": "hidden", "code.py": "pass"})
    os.truncate(folder / "huge.txt", 200 * 2**20)
    (folder / "link.md").symlink_to(write(tmp_path, {"outside.md": "private"}) / "outside.md")
    report = kb(stack, "add", folder, "--tag", "mine")
    reasons = {os.path.basename(one["path"]): one["reason"] for one in report["problems"]}  # noqa: PTH119
    assert report["added"] == len(everything(stack)) == 3 and reasons.keys() == bad.keys()
    assert "encrypted" in reasons["locked.pdf"] and ".docx" in reasons["old.doc"]
    assert "128 MiB" in reasons["huge.txt"] and "2,000,000" in reasons["wordy.txt"]
    settle(stack)
    (hit,) = search(stack, "dentist invoice", tags=["mine"], source="files")
    assert hit["url"] == (folder / "deep/b.pdf").as_uri()


def test_a_rescan_shows_edits_moves_and_deletions(stack, tmp_path):
    write(tmp_path, {"edit.md": "Alpaca wool", "move.md": "Walrus tusks", "gone.md": "Pelican beaks"})
    kb(stack, "add", tmp_path)
    write(tmp_path, {"edit.md": "Llama wool", "new.txt": "Otter holts"})
    (tmp_path / "move.md").rename(tmp_path / "moved.md")
    (tmp_path / "gone.md").unlink()
    report = kb(stack, "rescan")
    assert (report["added"], report["updated"], report["removed"]) == (1, 1, 1)
    settle(stack)
    assert {note["text"] for note in everything(stack)} == {"Llama wool", "Walrus tusks", "Otter holts"}
    assert search(stack, "llama")[0]["snippet"] == "Llama wool"
    assert search(stack, "walrus")[0]["url"].endswith("/moved.md")
    assert kb(stack, "remove", tmp_path) == {"removed": 3} and (tmp_path / "new.txt").exists()


def test_a_folder_that_is_missing_keeps_its_notes(stack, tmp_path):
    folder = write(tmp_path / "disk", {"a.md": "Backup of the thesis"})
    kb(stack, "add", folder)
    shutil.rmtree(folder)
    (problem,) = stack.post("/v1/kb/rescan").json["problems"]
    assert problem["path"] == str(folder) and len(everything(stack)) == 1


def test_deleting_a_folders_last_file_shows_too(stack, tmp_path):
    kb(stack, "add", write(tmp_path, {"a.md": "---\ntags: [draft]\n---\nThesis"}))
    write(tmp_path, {"a.md": "---\ntags: [final]\n---\nThesis"})
    kb(stack, "rescan")
    assert [note["tags"] for note in everything(stack)] == [["final"]]
    (tmp_path / "a.md").unlink()
    assert kb(stack, "rescan")["removed"] == 1


def test_add_takes_text_input_and_single_files_but_no_mistyped_path(stack, tmp_path):
    file = write(tmp_path, {"plan.txt": "First plan"}) / "plan.txt"
    first = kb(stack, "add", file)
    file.write_text("Second plan")
    assert kb(stack, "add", file)["ids"] == first["ids"]
    (note_id,) = kb(stack, "add", "-", "--title", "Piped", input="From \x1b[31ma pipe")["ids"]
    assert stack.cli("kb", "show", note_id).stdout == "Piped\n\nFrom [31ma pipe\n"
    kb(stack, "add", "call", "the", "plumber")
    mistyped = stack.cli("kb", "add", "plann.txt", check=False)
    assert mistyped.returncode == 1 and "plann.txt" in mistyped.stderr
    assert {note["text"] for note in everything(stack)} == {
        "Second plan",
        "From \x1b[31ma pipe",
        "call the plumber",
    }


def test_a_client_on_another_host_sends_the_folders_files(stack, tmp_path):
    elsewhere = {"CLAWYARD_HOME": str(tmp_path / "laptop"), "CLAWYARD_TOKEN": stack.token()}
    done = stack.cli("kb", "add", write(tmp_path / "notes", {"a.md": "Sent over"}), env=elsewhere)
    assert "not followed" in done.stderr and [note["text"] for note in everything(stack)] == ["Sent over"]


def test_an_export_imports_back_whole_and_once(stack, tmp_path):
    add(
        stack,
        {
            "title": "A/B: “test”",
            "text": "---\nx: 1\n---\n# H",
            "tags": ["a, b"],
            "url": "https://example.org/1",
        },
        {"text": "没有标题", "source": "hn", "date": "2020-02-03T04:05:06Z", "generated": True},
        {"title": "Only a title"},
    )
    before = everything(stack)
    assert kb(stack, "export", tmp_path / "out") == {"notes": 3}
    assert kb(stack, "import", tmp_path / "out")["duplicate"] == 3
    empty(stack)
    assert kb(stack, "import", tmp_path / "out")["added"] == 3
    assert everything(stack) == before
    add(stack, {"text": "Written since", "url": "https://example.org/1"})
    kb(stack, "import", tmp_path / "out")
    assert any(note["text"].startswith("Written since") for note in everything(stack))


def test_importing_its_own_export_leaves_a_note_tied_to_its_file(stack, tmp_path):
    (folder := tmp_path / "followed").mkdir()
    (folder / "tulips.txt").write_text("Tulips like sun.")
    kb(stack, "add", folder)
    kb(stack, "export", tmp_path / "out")
    kb(stack, "import", tmp_path / "out")
    assert kb(stack, "remove", folder) == {"removed": 1}


def bridge_note(content, tags):
    head = f"---\ndate: 20260301\ntags: [{tags}]\nsource: direct\ntype: note\n---\n"
    return f"{head}\n# {content}\n\n## 核心要点\n- {content}\n\n## 记录时间\n20260301080000\n"


def test_a_model_bridge_folder_comes_in_without_doubles(stack, tmp_path):
    own = "记得给车换机油\n## 备注\n五千公里"
    folder = {
        "index.json": '{"entries": []}',
        "notes/20260301080000.md": bridge_note(f"# arXiv 2026-03-01\n{DIGEST}", "arxiv-ai-models"),
        "notes/20260301200000.md": bridge_note(
            f"# arXiv 2026-03-01\n{DIGEST}\n{SECOND_RUN}", "arxiv-ai-models"
        ),
        "notes/20260302093000.md": bridge_note(own, "生活/健康, @car: yes"),
        "topics/生活.md": f"- [20260302] {own} → [notes/20260302093000.md]\n"
        "- [20260201] 只在主题里 → [notes/20260201000000.md]\n",
        "sources/arxiv_daily.md": f"# arXiv\n\n## 2026-03-01\n{DIGEST}",
        "sources/hn_daily.md": "## 2026-03-02\n- **[Tiny databases](https://example.org/db)** | ⭐⭐⭐\n",
        "daily/evening_20260302.md": "# 晚间摘要\n今天两条。",
        "conversations/20260302.jsonl": '{"user": "private"}',
    }
    assert kb(stack, "import", write(tmp_path, folder))["added"] == 6
    assert kb(stack, "import", tmp_path)["duplicate"] == 6
    notes = {note["title"]: note for note in everything(stack)}
    assert {title: note["source"] for title, note in notes.items()} == {
        "稀疏注意力": "arxiv",
        "图检索": "arxiv",
        "Tiny databases": "hn",
        "记得给车换机油": "notes",
        "只在主题里": "notes",
        "晚间摘要": "reports",
    }
    assert (notes["记得给车换机油"]["text"], notes["记得给车换机油"]["tags"]) == (
        own,
        ["生活/健康", "@car: yes"],
    )
    assert notes["稀疏注意力"]["text"] == DIGEST.strip() and notes["晚间摘要"]["generated"]
    settle(stack)
    assert titles(stack, "机油") == ["记得给车换机油"] and titles(stack, "机油", recent_hours=24) == []


def test_near_duplicates_are_reported_and_merged_only_on_request(stack):
    story = " ".join(f"Buoy{n} drifted {n * 7} miles." for n in range(30))
    first, second, *_ = add(
        stack,
        {"title": "Buoys", "text": story + "\n\nSeen from the pier at dawn.", "tags": ["a"]},
        {"title": "Buoys", "text": story + "\n\nOne sank.", "tags": ["b"], "url": "https://example.org/b"},
        {"title": "Buoys", "text": story + "\n\nA report of our own.", "generated": True},
        {
            "title": "Buoys",
            "text": story[:120] + " The rest of this is about harbour fees and who has to pay them.",
        },
    )
    (group,) = kb(stack, "duplicates")["groups"]
    assert [note["id"] for note in group["notes"]] == [first, second] and len(everything(stack)) == 4
    kb(stack, "duplicates", "--merge")
    merged = kb(stack, "show", first)
    assert merged["text"] == f"{story}\n\nSeen from the pier at dawn.\n\nOne sank.\n\nhttps://example.org/b"
    assert merged["tags"] == ["a", "b"] and len(everything(stack)) == 3
