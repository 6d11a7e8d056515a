"""The backup file: a ZIP of a manifest, the snapshot, the home's own files and OpenClaw's archive.

The snapshot is packed with Zstandard, which is many times as fast as ZIP's own deflate.
"""

import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import IO, Literal
from zipfile import BadZipFile, ZipFile, ZipInfo

from pydantic import BaseModel, ValidationError
from zstandard import ZstdCompressor, ZstdDecompressor, ZstdError

from schemas.backup import Backup
from workers.ops.backup.workspace import BackupFailed, flush

MANIFEST, DATABASE, OPENCLAW = "manifest.json", "clawyard.db", "openclaw-backup.tar.gz"
PACKED_DATABASE = f"{DATABASE}.zst"
CHUNK = 2**20
# The rest of the home folder is derived from these and from the database.
HOME_FILES = ("config.yaml", "secrets.env", "token", "host-id", "openclaw-receipt.json")


class Manifest(BaseModel):
    format: Literal[1, 2] = 2
    """Format 1 has the snapshot as a plain member."""
    created_at: datetime
    revisions: list[str]
    rows: dict[str, int]
    members: list[str]

    def describe(self, path: Path) -> Backup:
        return Backup(
            path=str(path),
            bytes=path.stat().st_size,
            created_at=self.created_at,
            rows=self.rows,
            files=[name for name in HOME_FILES if name in self.members],
            openclaw=OPENCLAW in self.members,
        )


def write(path: Path, manifest: Manifest, folder: Path) -> None:
    """Packs a folder. The file gets its name only once it has been read back whole."""
    draft = draft_of(path)
    try:
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600)
        _pack(draft, manifest, folder)
        flush(draft)
        read_back(draft)
        draft.replace(path)
        flush(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def _pack(path: Path, manifest: Manifest, folder: Path) -> None:
    with ZipFile(path, "w", strict_timestamps=False) as archive:
        archive.writestr(MANIFEST, manifest.model_dump_json(indent=2))
        entry = ZipInfo.from_file(folder / DATABASE, PACKED_DATABASE, strict_timestamps=False)
        with (folder / DATABASE).open("rb") as plain, archive.open(entry, "w") as packed:
            compressor = ZstdCompressor(level=1, threads=-1, write_checksum=True)
            compressor.copy_stream(plain, packed, entry.file_size, CHUNK, CHUNK)
        for name in manifest.members:
            if name != DATABASE:
                archive.write(folder / name, name)


def read_back(path: Path) -> None:
    """Checks each member's sum."""
    with _opened(path) as archive:
        for _, member in _members(archive, _manifest(archive)):
            while member.read(CHUNK):
                pass


def draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def lacks_openclaw(path: Path) -> bool:
    """False for a file that cannot be read, since it may be whole."""
    with suppress(BackupFailed, OSError), _opened(path) as archive:
        return OPENCLAW not in archive.namelist()
    return False


def unpack(path: Path, folder: Path) -> Manifest:
    """Checks each member's sum on the way. No name from the archive is ever used as a path."""
    with _opened(path) as archive:
        manifest = _manifest(archive)
        for name, member in _members(archive, manifest):
            (folder / name).touch(mode=0o600)
            with (folder / name).open("wb") as unpacked:
                shutil.copyfileobj(member, unpacked, CHUNK)
    return manifest


def _manifest(archive: ZipFile) -> Manifest:
    return Manifest.model_validate_json(archive.read(MANIFEST))


def _members(archive: ZipFile, manifest: Manifest) -> Iterator[tuple[str, IO[bytes]]]:
    for name in (DATABASE, *(name for name in (OPENCLAW, *HOME_FILES) if name in manifest.members)):
        packed = name == DATABASE and manifest.format > 1
        with archive.open(PACKED_DATABASE if packed else name) as member:
            yield name, ZstdDecompressor().stream_reader(member, CHUNK) if packed else member


@contextmanager
def _opened(path: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(path) as archive:
            yield archive
    except (BadZipFile, zlib.error, ZstdError, EOFError, NotImplementedError, RuntimeError) as error:
        raise BackupFailed(f"{path} is damaged, or is no Clawyard backup: {error}.") from None
    except (KeyError, ValidationError):
        raise BackupFailed(f"{path} is no backup that this release of Clawyard can read.") from None
