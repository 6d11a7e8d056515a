"""Finds faces and gives their vectors, with InsightFace."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from workers.vectors import unit
from workers.vision.models.base import Sighting, Vectors, sample_picture
from workers.vision.models.face_search import CLOSE_UP, MIN_SIDE, Pixels, close_up, for_insightface, search
from workers.vision.models.packs import FACE_SIDE, pack_files
from workers.vision.models.sessions import CPU, StaticSessions, fingerprint, open_session, rank_backends

# A muzzle can pass for a face, but not this well both before and after alignment.
CLEAR_FACE = 0.6
MIN_REFERENCE_SIDE = 32
MIN_SHARPNESS = 0.08
MAX_FACES = 64


class Faces:
    def __init__(self, pack: str, device: str, cache: Path) -> None:
        import onnxruntime
        from insightface.model_zoo.arcface_onnx import ArcFaceONNX
        from insightface.model_zoo.scrfd import SCRFD

        warnings.filterwarnings("ignore", category=FutureWarning, module="insightface")
        detector, recogniser = pack_files(pack)
        self.name = f"insightface:{fingerprint(recogniser)}"
        backends = rank_backends(device, onnxruntime.get_available_providers())
        self._accelerated = backends != [CPU]

        def session(file: Path, side: int) -> Any:
            if not self._accelerated:
                return open_session(file, CPU)
            sample = np.asarray(sample_picture((side, side)), np.float32).transpose(2, 0, 1)[None] / 127.5 - 1
            return StaticSessions(file, np.ascontiguousarray(sample), backends, cache)

        self._detector = SCRFD(str(detector), session(detector, CLOSE_UP), static_shape_sessions=False)
        self._recogniser = ArcFaceONNX(str(recogniser), session(recogniser, FACE_SIDE))

    @property
    def device(self) -> str:
        if not self._accelerated:
            return CPU.label
        return ", ".join(sorted(self._detector.session.devices | self._recogniser.session.devices))

    def find(self, photo: Image.Image) -> list[Sighting]:
        """Each face, aligned, whichever way up the photo is."""
        from insightface.utils.face_align import norm_crop

        if min(photo.size) < max(MIN_SIDE, max(photo.size) / 64):
            return []  # A strip that the detector would shrink to nothing.
        faces = search(self._detector, photo)[:MAX_FACES]
        pixels = np.asarray(photo) if len(faces) else None
        return [
            Sighting(
                tuple((face[:4] / (photo.size * 2)).clip(0, 1).tolist()),
                # Twice the model's size, so that shrinking it smooths what the warp has skipped.
                Image.fromarray(norm_crop(pixels, face[5:].reshape(5, 2), 2 * FACE_SIDE)),
                float(face[4]),
            )
            for face in faces
        ]

    def embed(self, crops: list[Image.Image]) -> Vectors:
        faces = [_for_the_model(crop) for crop in crops]
        step = 1 if self._accelerated else 8
        batches = [faces[start : start + step] for start in range(0, len(faces), step)]
        return unit(np.vstack([self._recogniser.get_feat(batch) for batch in batches]))

    def flaw(self, face: Sighting, photo: Image.Image) -> str | None:
        """Why a face would make a poor reference."""
        left, top, right, bottom = face.box
        if (side := min((right - left) * photo.width, (bottom - top) * photo.height)) < MIN_REFERENCE_SIDE:
            return f"The face is too small ({side:.0f} pixels; {MIN_REFERENCE_SIDE} are needed)."
        pixels = _for_the_model(face.crop)
        margin = (CLOSE_UP - FACE_SIDE) // 2
        framed = np.pad(pixels, [(margin, margin), (margin, margin), (0, 0)], mode="edge")
        if min(face.score, close_up(self._detector, framed)[:, 4].max(initial=0)) < CLEAR_FACE:
            return "This is not clearly a human face: it may be turned away, covered, or an animal's."
        if sharpness(pixels) < MIN_SHARPNESS:
            return "The face is too blurred."
        return None


def sharpness(face: Pixels) -> float:
    """The share of fine detail in the middle of an aligned face, whatever its contrast."""
    import cv2

    grey = cv2.resize(face.mean(axis=2)[32:96, 24:88], (32, 32), interpolation=cv2.INTER_AREA)
    return float(cv2.Laplacian(grey, cv2.CV_64F)[1:-1, 1:-1].var() / (grey.var() + 1))


def _for_the_model(crop: Image.Image) -> Pixels:
    return for_insightface(crop.reduce(crop.width // FACE_SIDE))
