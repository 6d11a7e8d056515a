"""What a rescan removes and what it spares. Text files need no model."""

from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from runtime.tables.kb import files, notes
from schemas.kb import Folder, Upload
from workers.kb.folders import Scanner
from workers.kb.reading.reader import Reader
from workers.kb.store.writing import Writer

LINKED = "---\nurl: https://example.org/x\n---\n"


class Followed:
    def __init__(self, database, root):
        self.database, self.root = database, root
        worker = SimpleNamespace(settings=SimpleNamespace(host="here"))
        self.scanner = Scanner(worker, database, Reader(None, 60), lambda: None)

    async def scan(self, changes=None, inside=""):
        """None deletes a file."""
        for name, text in (changes or {}).items():
            (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text)
        return await self.scanner.scan_folder(Folder(host="here", path=str(self.root / inside)))

    def was_on_another_device(self, inside=""):
        with self.database.transaction() as connection:
            for row in connection.execute(sa.select(files)).all():
                if row.path.startswith(str(self.root / inside)):
                    connection.execute(files.update().filter_by(path=row.path).values(stamp=f"{row.stamp}9"))

    def notes(self, column="text"):
        with self.database.transaction() as connection:
            return list(connection.scalars(sa.select(notes.c[column]).order_by(notes.c.text)))


@pytest.fixture
async def folder(database, tmp_path):
    return Followed(database, tmp_path / "followed")


@pytest.mark.parametrize("mount", ["", "nas"])
async def test_an_unmounted_disk_keeps_its_notes(folder, mount):
    file = f"./{mount}/deep/a.md"
    await folder.scan({file: "on the disk"} | ({"b.md": "beside it"} if mount else {}))
    folder.was_on_another_device(mount)
    (folder.root / file).unlink()
    (folder.root / file).parent.rmdir()
    for _ in range(2):
        (problem,) = (await folder.scan({f"./{mount}/.DS_Store": ""})).problems
        assert problem.path == str(folder.root / mount) and "not mounted" in problem.reason
    assert "on the disk" in folder.notes()


async def test_deletions_show_on_a_disk_that_came_back_under_another_number(folder):
    await folder.scan({"a.md": "one", "b.md": "two"})
    folder.was_on_another_device()
    for name in ("a.md", "b.md"):
        report = await folder.scan({name: None})
        assert (report.removed, report.problems) == (1, [])


async def test_files_that_a_scan_passes_over_keep_their_notes(folder):
    await folder.scan({".vault/a.md": "hidden", "README": "read me"}, inside=".vault")
    await folder.scanner.add_file(Upload(name=str(folder.root / "README"), content=b"read me", host="here"))
    assert not (await folder.scan()).problems
    assert folder.notes() == ["hidden", "read me"]
    assert (await folder.scan({".vault/a.md": None})).removed == 1


async def test_an_emptied_file_loses_its_note(folder):
    await folder.scan({"a.md": "PIN 1234"})
    assert (await folder.scan({"a.md": ""})).removed == 1
    assert folder.notes() == []


async def test_a_file_with_a_url_can_be_renamed_and_edited_at_once(folder):
    await folder.scan({"a.md": f"{LINKED}PIN 1234"})
    await folder.scan({"a.md": None, "b.md": f"{LINKED}PIN 5678"})
    assert folder.notes() == ["PIN 5678"]
    await folder.scan({"b.md": None})
    assert folder.notes() == []


@pytest.mark.parametrize("head", ["", LINKED])
async def test_a_merged_note_gains_its_files_edits_and_is_not_doubled(folder, head):
    await folder.scan({"a.md": f"{head}# T\n\none", "b.md": "# T\n\ntwo"})
    ids = folder.notes("id")
    with folder.database.transaction() as connection:
        Writer(connection).merge(ids)
    for more in ("three", "three\n\nfour"):
        await folder.scan({"a.md": f"{head}# T\n\none\n\n{more}"})
        assert folder.notes() == [f"# T\n\none\n\ntwo\n\n{(folder.root / 'b.md').as_uri()}\n\n{more}"]
    await folder.scan({"b.md": "# T\n\ntwo\n\nfive"})
    (text,) = folder.notes()
    assert text.endswith("four\n\nfive")
