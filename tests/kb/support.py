"""Small files of every kind that the knowledge base reads, made on the spot."""

import io
import shutil
import subprocess
import zipfile

import av
import numpy as np
import pytest

from tests.support.stack import eventually

# Test processes share the cores, and threads that wait for each other then take many times as long.
ONE_THREAD = {"OMP_NUM_THREADS": "1"}
# The settings that load fastest, for tests that start the worker often.
SMALL_KB = {
    "model": "sentence-transformers/all-MiniLM-L6-v2",
    "english_model": None,
    "multilingual_model": None,
}


def settle(stack):
    eventually(lambda: not stack.get("/v1/kb/stats").json["pending"], timeout=240, every=0.2)


def add(stack, *notes):
    """The ids of the notes, once they are indexed."""
    reply = stack.post("/v1/kb/notes", list(notes))
    assert reply.status == 200, reply.body
    settle(stack)
    return [stored["id"] for stored in reply.json["notes"]]


def search(stack, query, **options):
    reply = stack.post("/v1/kb/search", {"query": query, **options})
    assert reply.status == 200, reply.body
    return reply.json["results"]


def titles(stack, query, **options):
    return [hit["title"] for hit in search(stack, query, **options)]


def pdf(text, *, locked=False):
    page = f"BT /F1 12 Tf 50 700 Td ({text}) Tj ET" if text else ""
    secret = "<" + "ab" * 32 + ">"
    parts = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R "
        "/Resources << /Font << /F1 << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >> >>",
        f"<< /Length {len(page)} >>\nstream\n{page}\nendstream",
        f"<< /Filter /Standard /V 1 /R 2 /P -4 /O {secret} /U {secret} >>",
    ]
    body = "".join(f"{number} 0 obj\n{part}\nendobj\n" for number, part in enumerate(parts, 1))
    lock = "/Encrypt 5 0 R /ID [<01> <01>]" if locked else ""
    return f"%PDF-1.4\n{body}trailer\n<< /Root 1 0 R {lock} >>\n%%EOF\n".encode()


def docx(heading, text):
    body = (
        '<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body>'
        f'<w:p><w:pPr><w:pStyle w:val="Heading1"/></w:pPr><w:r><w:t>{heading}</w:t></w:r></w:p>'
        f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:body></w:document>"
    )
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", body)
    return file.getvalue()


def spoken(text):
    """Samples at 48 kHz."""
    if not shutil.which("espeak-ng"):
        pytest.skip("needs espeak-ng")
    wave = subprocess.run(
        ["espeak-ng", "-v", "en-us", "-s", "140", "--stdout", text], capture_output=True
    ).stdout
    resampler = av.AudioResampler("s16", "mono", 48_000)
    with av.open(io.BytesIO(wave)) as container:
        pieces = [piece.to_ndarray() for frame in container.decode() for piece in resampler.resample(frame)]
    return np.concatenate(pieces, axis=1).ravel()


def recording(samples=None, scenes=()):
    """Ogg Opus, as chat apps send a voice note. With scenes, an MP4 that shows each for two seconds."""
    with av.open(file := io.BytesIO(), "w", "mp4" if scenes else "ogg") as container:
        tracks = []
        if scenes:
            video = container.add_stream("mpeg4", rate=2, width=448, height=336, bit_rate=2_000_000)
            frames = [
                av.VideoFrame.from_image(scene.resize((448, 336))) for scene in scenes for _ in range(4)
            ]
            tracks.append((video, frames))
        if samples is not None:
            sound = av.AudioFrame.from_ndarray(samples.astype(np.int16)[None], "s16", "mono")
            sound.sample_rate = 48_000
            tracks.append(
                (container.add_stream("aac" if scenes else "libopus", rate=48_000, layout="mono"), [sound])
            )
        for stream, frames in tracks:
            for frame in [*frames, None]:
                container.mux(stream.encode(frame))
    return file.getvalue()
