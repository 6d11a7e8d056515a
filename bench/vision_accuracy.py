"""Open-set accuracy: three references each, and half of the identities are strangers."""

import asyncio
import random
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from bench.harness import print_table
from runtime.settings import Settings
from runtime.settings.vision import Thresholds
from schemas.vision import BadImage
from tests.support.stack import SHARED
from tests.vision.support import sample, saved
from workers.photos import decode
from workers.vision.gallery import Gallery, Member
from workers.vision.models.faces import Faces
from workers.vision.recognisers import ARCFACE, Toolkit
from workers.vision.register import prepare_reference

SPLITS, REFERENCES, PASTES = 200, 3, 100
PETS = ("cat", "dog")


def measure(recogniser, folders, stage=lambda content: content):
    """By identity, each photo's vector as a reference (None if refused) and its vectors in a check."""

    def both(content):
        sightings = recogniser.find(decode(stage(content)))
        seen = recogniser.encoder.embed([one.crop for one in sightings]) if sightings else []
        try:
            return prepare_reference(recogniser, None, content).vector, seen
        except BadImage:
            return None, seen

    return {folder.name: [both(file.read_bytes()) for file in sorted(folder.iterdir())] for folder in folders}


def in_a_scene(draw):
    """Pastes a photo at 400 pixels into a landscape of 1500 by 1000."""
    landscapes = [sample("temple"), Image.open(SHARED / "images/formats/exif_landscape/Landscape_1.jpg")]

    def stage(content):
        canvas = draw.choice(landscapes).resize((1500, 1000))
        canvas.paste(decode(content).resize((400, 400)), (draw.randrange(1100), draw.randrange(600)))
        return saved(canvas, quality=90)

    return stage


def split(photos, enrolled, draw):
    """The references of the enrolled, and every other photo with the name that it should get."""
    references, queries = {}, []
    for name, own in photos.items():
        fit = [at for at, (vector, _) in enumerate(own) if vector is not None]
        used = draw.sample(fit, REFERENCES) if name in enrolled else []
        if used:
            references[Member(name, "object", "private")] = np.stack([own[at][0] for at in used])
        queries += [(name if used else None, seen) for at, (_, seen) in enumerate(own) if at not in used]
    return references, queries


def calibrate(photos, draw):
    """Midway between the best score for a wrong name and the fifth percentile of those for the right one."""
    references, queries = split(photos, photos, draw)
    gallery, right, wrong = Gallery(references, None), [], []
    for name, seen in queries:
        for member, score in zip(
            gallery.members, gallery.scores(seen).max(axis=0) if len(seen) else [], strict=False
        ):
            (right if member.name == name else wrong).append(float(score))
    return max(max(wrong), (max(wrong) + np.percentile(right, 5)) / 2)


def score(photos, thresholds, draw):
    """Counts of right names, photos of the enrolled, false names, and photos of strangers."""
    references, queries = split(
        photos, draw.sample(sorted(photos), (len(photos) + draw.randrange(2)) // 2), draw
    )
    gallery, counts = Gallery(references, thresholds), np.zeros(4)
    for name, seen in queries:
        named = {hit.name for hit in gallery.identify(seen) if hit} if len(seen) else set()
        counts += [name in named, name is not None, bool(named - {name}), name is None]
    return counts


def row(label, target, photos, shipped):
    draw, held_out, as_shipped, chosen = random.Random(0), np.zeros(4), np.zeros(4), []
    for _ in range(SPLITS):
        names = draw.sample(sorted(photos), len(photos))
        tuning, scored = ({name: photos[name] for name in names[start::2]} for start in (0, 1))
        chosen.append(calibrate(tuning, draw))
        held_out += score(scored, Thresholds(possible=chosen[-1], certain=1), draw)
        as_shipped += score(photos, shipped, draw)
    rates = [
        f"{right / known:.1%} / {false / strangers:.2%}"
        for right, known, false, strangers in (held_out, as_shipped)
    ]
    size = f"{len(photos)} / {sum(map(len, photos.values()))}"
    return label, size, target, float(np.median(chosen)), rates[0], shipped.possible, rates[1]


def accuracy(face_model):
    async def load():
        toolkit = Toolkit(Settings(vision={"face_model": face_model}))
        return [await toolkit.recogniser(kind) for kind in ("person", "animal", "object")]

    faces, animals, things = asyncio.run(load())
    subjects = sorted((SHARED / "images/subjects").glob("*/"))
    pets = [folder for folder in subjects if folder.name.startswith(PETS)]
    objects = [folder for folder in subjects if folder not in pets]
    sets = [
        ("Faces", "≥ 99% / 0", faces, measure(faces, sorted((SHARED / "images/faces").iterdir()))),
        ("Pets", "≥ 95% / ≤ 1%", animals, measure(animals, pets)),
        ("Objects", "≥ 95% / ≤ 1%", things, measure(things, objects)),
        ("Small pets in a scene", "≥ 75%", animals, measure(animals, pets, in_a_scene(random.Random(0)))),
    ]
    columns = ["Set", "Identities / photos", "Target", "Held-out threshold", "Hits / false names"]
    rows = [row(label, target, photos, recogniser.thresholds) for label, target, recogniser, photos in sets]
    print_table([*columns, "Shipped threshold", "Hits / false names"], rows)


def sizes(face_model):
    """How small a face can be, in an upright photo and in one that is turned and has no orientation tag."""
    faces = Faces(face_model, "cpu", Path())
    draw, rows = random.Random(7), []
    portraits = sorted(SHARED.glob("images/faces/*/*"))
    scenes = [
        file for file in sorted(SHARED.glob("images/subjects/*/*")) if not file.parent.name.startswith(PETS)
    ]
    for height in (50, 70, 100, 150, 300):
        named = np.zeros(2)
        for file in draw.sample(portraits, PASTES):
            portrait, photo = (
                decode(file.read_bytes()),
                decode(draw.choice(scenes).read_bytes()).resize((1280, 960)),
            )
            (known,) = faces.embed([faces.find(portrait)[0].crop])
            place = draw.randrange(1280 - height), draw.randrange(960 - height)
            photo.paste(ImageOps.contain(portrait, (height, height)), place)
            for column, degrees in enumerate([0, draw.choice([90, 180, 270])]):
                crops = [face.crop for face in faces.find(photo.rotate(degrees, expand=True))]
                named[column] += bool(crops) and max(faces.embed(crops) @ known) >= ARCFACE.possible
        rows.append([height, *(f"{count / PASTES:.0%}" for count in named)])
    print_table(["Head's height in a photo of 1280 by 960", "Named upright", "Named sideways"], rows)
