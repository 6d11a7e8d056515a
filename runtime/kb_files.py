"""Which files the knowledge base takes. The client commands import this, so it stays light."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

DOCUMENTS = {".md", ".markdown", ".txt", ".text", ".rst", ".org", ".html", ".htm", ".docx", ".pdf"}
PHOTOS = {
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".webp",
    ".gif",
    ".bmp",
    ".tif",
    ".tiff",
    ".avif",
    ".heic",
    ".heif",
}
AUDIO = {".ogg", ".oga", ".opus", ".mp3", ".wav", ".m4a", ".aac", ".flac", ".amr", ".aiff", ".caf"}
VIDEOS = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".3gp"}
# Documents that cannot be read. They are listed all the same, so that nobody takes them for indexed.
_FOREIGN = {".doc", ".rtf", ".odt", ".pages", ".epub", ".ppt", ".pptx"}

_LISTED = DOCUMENTS | PHOTOS | AUDIO | VIDEOS | _FOREIGN


def is_listed(name: str) -> bool:
    return Path(name).suffix.lower() in _LISTED


def walk(folder: Path, failed: Callable[[OSError], None]) -> Iterator[Path]:
    """A folder's documents and media, without hidden files and without links, which may lead anywhere."""
    for parent, folders, names in os.walk(folder, onerror=failed):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith((".", "~$"))):
            if is_listed(path.name) and not os.path.islink(path):  # noqa: PTH114
                yield path


def printable(path: Path | str) -> str:
    """A name that is not valid Unicode can be neither stored nor sent as it is."""
    return os.fsencode(path).decode(errors="backslashreplace")
