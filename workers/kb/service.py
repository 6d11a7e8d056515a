"""The kb worker."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from schemas import kb
from workers.devices import Models
from workers.kb.compute import YieldingCompute
from workers.kb.embeddings import embed
from workers.kb.folders import Scanner
from workers.kb.index.indexes import open_indexes
from workers.kb.models import Embedder
from workers.kb.notebook import Notebook
from workers.kb.reading.reader import Reader
from workers.kb.search import Search
from workers.kb.speech import Whisper
from workers.worker import Worker


@asynccontextmanager
async def serve(worker: Worker) -> AsyncIterator[None]:
    settings, hung_after_s = worker.settings.kb, worker.settings.queues.hung_after_s
    # On a CPU, torch keeps kernels for each shape of batch. Texts have so many that memory would swell.
    for cache in ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "48")
    database = await worker.open_database()
    compute, models = YieldingCompute(hung_after_s), Models(settings.unload_after_s)
    embedder = models.lazy("embedder", partial(Embedder, settings, compute))
    reader = Reader(models.lazy("whisper", partial(Whisper, settings, compute)), hung_after_s)

    async with open_indexes(worker, database, embedder, compute) as indexes:
        notebook = Notebook(database, compute, indexes.announce)
        scanner = Scanner(worker, database, reader, indexes.announce)
        await scanner.note_media_folders()

        worker.listen("kb", 32)
        worker.handle(kb.KB_SEARCH, Search(settings, database, indexes, embedder, models, compute).search)
        worker.handle(kb.KB_STATS, indexes.stats)
        worker.handle(kb.KB_ADD, notebook.add)
        worker.handle(kb.KB_GET, notebook.get)
        worker.handle(kb.KB_LIST, notebook.listed)
        worker.handle(kb.KB_REMOVE, notebook.remove)
        worker.handle(kb.KB_MERGE, notebook.merge)
        worker.handle(kb.KB_FOLDERS, scanner.folders)
        worker.handle(kb.KB_FORGET_FOLDER, scanner.forget_folder)
        worker.handle(kb.KB_EMBED, partial(embed, embedder, compute, settings.model))
        worker.handle(kb.KB_TRANSCRIBE, reader.transcribe)

        worker.listen("kb-bulk", 4)
        worker.handle(kb.KB_ADD_FILE, scanner.add_file)
        worker.handle(kb.KB_RESCAN, scanner.rescan)
        worker.handle(kb.KB_INDEX_MEDIA, scanner.index_media)
        worker.handle(kb.KB_DUPLICATES, notebook.duplicates)
        worker.stream(kb.KB_EXPORT, notebook.export)

        worker.listen(f"kb@{worker.settings.host}", 4)
        worker.stream(kb.KB_ADD_FOLDER, scanner.add_folder)
        worker.handle(kb.KB_SCAN_FOLDER, scanner.scan_folder)
        yield
    # A process that ends in the middle of a batch aborts inside torch.
    await compute.bulk(lambda: None)
