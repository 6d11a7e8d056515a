"""The `data_clean` tool: a file from OpenClaw's media in, and files that OpenClaw can send out."""

import re
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from runtime.settings import Settings
from schemas.errors import BadRequest, SetupError
from schemas.tables import (
    DEFAULT_OPERATIONS,
    Cleaned,
    CleanRequest,
    DataClean,
    Delivery,
    Operations,
    Profile,
    ProfileRequest,
)
from workers.media import read_media
from workers.tables.cleaning import clean
from workers.tables.operations import OPERATIONS
from workers.tables.profile import profile

_PREFIX = "clawyard-tables-"
# What OpenClaw puts around the name that the user gave.
_STAGING = re.compile(r"^input-(?=.+---)|-+[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NEXT = (
    "Tell the user what changed and what the notes say. To send the files, end your reply with a line "
    "MEDIA:<path> for `file` and one for `changes_file`."
)


def data_clean(call: DataClean, settings: Settings) -> Profile | Delivery | Operations:
    if call.action == "list_ops":
        summaries = {name: entry.summary for name, entry in OPERATIONS.items()}
        return Operations(operations=summaries, default=DEFAULT_OPERATIONS)
    if not call.file:
        raise BadRequest(f"{call.action} needs `file`: the path of the attachment.")
    folders, limits = settings.openclaw.media_folders(), settings.tables
    path, content = read_media(call.file, folders, limits.max_bytes)
    # The name goes into a MEDIA line, where spaces and quotes would end it.
    name = re.sub(r"[^\w-]+", "_", _STAGING.sub("", path.stem))[:60] + re.sub(r"[^\w.]", "", path.suffix)[:8]
    if call.action == "profile":
        return profile(ProfileRequest(name=name, content=content, options=call), limits)
    cleaned = clean(CleanRequest(name=name, content=content, options=call), limits)
    try:
        return _deliver(cleaned, folders[0] / "outbound", limits.keep_days)
    except OSError as error:
        raise SetupError(
            f"The cleaned file cannot be written under {folders[0]}: {error.strerror}."
        ) from None


def _deliver(cleaned: Cleaned, outbound: Path, keep_days: float) -> Delivery:
    outbound.mkdir(mode=0o700, parents=True, exist_ok=True)
    for old in outbound.glob(f"{_PREFIX}*"):
        # Another worker may be deleting the same folder.
        with suppress(OSError):
            if time.time() - old.lstat().st_mtime > keep_days * 86400:
                shutil.rmtree(old)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=outbound))
    file, changes = folder / cleaned.name, folder / cleaned.changes_name
    file.write_bytes(cleaned.content)
    changes.write_bytes(cleaned.changes)
    return Delivery(file=str(file), changes_file=str(changes), report=cleaned.report, next=_NEXT)
