"""Visual memory: python -m bench.vision [accuracy] [sizes] [things] [pets] [scale] [--face-model NAME]"""

import argparse
import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
from contextlib import contextmanager, redirect_stdout
from functools import partial

import numpy as np
from PIL import Image

from bench.harness import median_ms, print_table
from bench.vision_accuracy import accuracy, sizes
from runtime.database import Database
from runtime.jobs import Jobs
from runtime.settings import Settings
from runtime.tables.vision import vectors
from schemas.vision import TEXT_VECTOR, Enrolment, TextQuery
from tests.support.stack import Stack, eventually
from tests.vision.support import another_shot, enrol, face_pack, names, sample, saved, scene
from workers.vectors import unit
from workers.vision import store
from workers.vision.galleries import pack

CHAT_SIZE, CAMERA_SIZE = (1280, 960), (4000, 3000)


def photo(picture, size):
    """With a sensor's grain, or the enlarged picture would decode much faster than a camera's."""
    pixels = np.asarray(picture.resize(size), np.int16)
    grain = np.random.default_rng(0).integers(-7, 8, (*pixels.shape[:2], 1), np.int16)
    return saved(Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8)), quality=92)


@contextmanager
def household(face_model, pets=False):
    with (
        redirect_stdout(sys.stderr),  # The stack prints its log.
        tempfile.TemporaryDirectory() as home,
        Stack(home, "ingress", {"vision": {"face_model": face_model}, "log_level": "warning"}) as stack,
    ):
        stack.spawn("worker", "vision")
        eventually(lambda: stack.get("/v1/vision/status").status == 200)
        for name, kind in [("astronaut", "person"), ("motorcycle", "vehicle"), *[("cat", "animal")] * pets]:
            assert enrol(stack, name, sample(name), kind=kind).status == 200
        yield stack


def plain(face_model, mode, runs, *files):
    command = [sys.executable, "-m", "bench.vision_plain", face_model, mode, str(runs), *files]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return list(map(float, done.stdout.splitlines()[-1].split()))


def speed(mode, face_model):
    person, cat = another_shot(sample("astronaut")), another_shot(sample("cat"))
    pictures = {
        "things": {
            "one face": (scene((person, 400, 100, 800)), ["astronaut"]),
            "six faces": (sample("group"), []),
            "no face": (sample("motorcycle_again"), ["motorcycle"]),
        },
        "pets": {
            "a face and a cat": (scene((person, 100, 100, 700), (cat, 950, 500, 450)), ["astronaut", "cat"])
        },
    }[mode]
    with household(face_model, pets=mode == "pets") as stack:
        files, ours = {}, {}
        for size in (CHAT_SIZE, CAMERA_SIZE):
            for label, (picture, expected) in pictures.items():
                label = f"{size[0] * size[1] / 1e6:.2g} MP, {label}"
                files[label] = file = stack.home / f"{len(files)}.jpg"
                file.write_bytes(content := photo(picture, size))
                assert names(stack, content) == expected
                ours[label] = median_ms(partial(names, stack, content), 10, 1)
        first = next(iter(files.values()))
        command = median_ms(partial(stack.cli, "vision", "check", "--json", first), 5, 0)
        warm = plain(face_model, mode, 5, *files.values())
        cold = [median_ms(partial(plain, face_model, mode, 1, file), 1, 0) for file in files.values()]
    rows = [
        (label, ms, script, f"{script / ms:.1f}x", process, f"{process / ms:.0f}x")
        for (label, ms), script, process in zip(ours.items(), warm, cold, strict=True)
    ]
    print_table(
        [f"Photo ({mode})", "Clawyard, ms", "Warm script, ms", "Ratio", "Process per image, ms", "Ratio"],
        rows,
    )
    print(f"`clawyard vision check` on the first photo: {command:.0f} ms\n")


def fill(stack, count):
    """Random references, five to a subject: half of them people and half objects."""
    database = Database(Settings(database_url=f"sqlite:///{stack.home}/clawyard.db"))
    draw = np.random.default_rng(0)
    with database.transaction() as db:
        real = db.execute(vectors.select().order_by(vectors.c.reference_id)).all()
        for number in range(count // 5):
            kind, like = ("person", "object")[number % 2], real[number % 2]
            made = unit(draw.normal(size=(5, len(like.vector) // 4)))
            new = [store.NewReference(draw.bytes(8), pack(vector)) for vector in made]
            store.add(db, Enrolment(name=f"n{number}", kind=kind, images=[b""]), like.model, new)


def scale(face_model):
    content = photo(scene((another_shot(sample("astronaut")), 400, 100, 800)), CHAT_SIZE)
    with household(face_model) as small, household(face_model) as large:
        fill(large, 10_000)
        first = median_ms(partial(names, large, content), 1, 0)
        turns = [[median_ms(partial(names, one, content), 3, 1) for one in (small, large)] for _ in range(10)]
        few, many = map(statistics.median, zip(*turns, strict=True))
        peak = peak_gb(large)
    rows = [
        ("A check with 2 references, ms", few),
        ("With 10,000 more, ms", f"{many:.0f} ({many / few - 1:+.1%})"),
        ("The first check after they change, ms", first),
        ("The worker's peak with all five models and a 50 MP PNG with alpha, GB", peak),
    ]
    print_table(["Measure", "Result"], rows)


def peak_gb(stack):
    async def search():
        async with Jobs(Settings(redis_url=stack.redis_url)) as jobs:
            await jobs.call(TEXT_VECTOR, TextQuery(text="a cat"))

    assert enrol(stack, "cat", sample("cat"), kind="animal").status == 200
    asyncio.run(search())
    huge = sample("group").convert("RGBA").resize((8660, 5773), Image.Resampling.NEAREST)
    names(stack, saved(huge, "PNG", compress_level=1))
    (worker := stack.processes.pop()).terminate()
    return os.wait4(worker.pid, 0)[2].ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


PARTS = {
    "accuracy": accuracy,
    "sizes": sizes,
    "things": partial(speed, "things"),
    "pets": partial(speed, "pets"),
    "scale": scale,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--face-model", help="By default the small pair that the tests use.")
    given = parser.parse_args()
    for part in given.parts:
        PARTS[part](given.face_model or str(face_pack()))
