"""A prompt's attachments, for providers that cannot take them as they came."""

import mimetypes
from base64 import b64decode, b64encode
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote

from schemas.agents import Block
from schemas.errors import BadRequest, TooLarge
from workers.agents.workspace import linked_path

MAX_FILE_BYTES = 16 * 2**20


@dataclass(frozen=True)
class File:
    name: str
    mime_type: str
    content: bytes

    @property
    def base64(self) -> str:
        return b64encode(self.content).decode()

    @property
    def is_image(self) -> bool:
        return self.mime_type.startswith("image/") and self.mime_type != "image/svg+xml"


def file_in(block: Block) -> File | None:
    """What a block holds or links to on this host. It may read from the disk."""
    if block.type == "image":
        return _file(block.uri or "image", block.mime_type, _decoded(block.data))
    if held := block.resource:
        return _file(
            held.uri, held.mime_type, _decoded(held.blob) if held.text is None else held.text.encode()
        )
    if (given := linked_path(block)) and (path := Path(given).expanduser()).is_file():
        if path.stat().st_size > MAX_FILE_BYTES:
            raise TooLarge(f"{path.name} is larger than {MAX_FILE_BYTES >> 20} MiB.")
        try:
            return _file(quote(given), block.mime_type, path.read_bytes())
        except OSError as error:
            raise BadRequest(f"{path.name} cannot be read: {error.strerror}.") from None
    return None


def words_of(block: Block) -> str:
    """What to say for a block that holds no file."""
    return (block.text if block.type == "text" else block.uri) or ""


def _file(uri: str, mime_type: str | None, content: bytes) -> File:
    name = PurePosixPath(unquote(uri).replace("\0", "")).name.lstrip(".")[-60:] or "attachment"
    mime_type = mime_type or mimetypes.guess_type(name)[0] or "application/octet-stream"
    return File(
        name if "." in name else name + (mimetypes.guess_extension(mime_type) or ""), mime_type, content
    )


def _decoded(data: str | None) -> bytes:
    try:
        return b64decode(data or "")
    except ValueError:
        raise BadRequest("An attachment is not valid base64.") from None
