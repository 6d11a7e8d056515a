"""Where the faces in a photo are, whichever way up it is."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from workers.vision.models.base import Vectors

Pixels = NDArray[np.uint8]

# The detector's input sizes. A face that fills the photo is too large for it at the usual one.
CLOSE_UP, GLANCE, FULL, PANORAMA = 128, 320, 640, 1280
# The detector's scores: a trace, a face, a face in a turned photo, and one that shows which way is up.
HINT, FACE, TURNED_FACE, UPRIGHT_FACE = 0.1, 0.5, 0.6, 0.8
STRIDE = 32
MIN_SIDE = 16
MAX_HINTS = 4


def search(detector: Any, photo: Image.Image) -> Vectors:
    """Rows of a box, a score and five landmarks, in the photo's pixels, the clearest face first."""
    short, long = sorted(photo.size)
    side = GLANCE if long <= GLANCE else PANORAMA if long >= max(3 * short, PANORAMA) else FULL
    small = _reduced(photo, side)
    pixels = for_insightface(small)
    faces = _detect(detector, pixels, side, 0, photo.size)
    if faces[:, 4].max(initial=0) < UPRIGHT_FACE:
        glance = for_insightface(_reduced(small, GLANCE))
        turned = [_detect(detector, glance, GLANCE, turns, photo.size) for turns in (1, 2, 3)]
        # A full search costs four glances, so only an orientation in which a face seems to lie gets one.
        hints = _distinct(detector, np.vstack([faces, *turned]))[:MAX_HINTS, :4]
        likely = {_turns_for(detector, small, box * small.width / photo.width) for box in hints} - {0}
        others = np.vstack(
            [*turned, *(_detect(detector, pixels, side, turns, photo.size) for turns in likely)]
        )
        faces = np.vstack([faces, others[others[:, 4] >= TURNED_FACE]])
    sides = (faces[:, 2:4] - faces[:, :2]).min(axis=1)
    return _distinct(detector, faces[(faces[:, 4] >= FACE) & (sides >= MIN_SIDE)])


def close_up(detector: Any, pixels: Pixels) -> Vectors:
    """Rows of a box and a score, the clearest face first."""
    boxes: Vectors = detector.detect(pixels, (CLOSE_UP, CLOSE_UP), det_thresh=FACE)[0]
    return boxes


def for_insightface(image: Image.Image) -> Pixels:
    """It takes BGR."""
    return np.frombuffer(image.tobytes("raw", "BGR"), np.uint8).reshape(image.height, image.width, 3)


def _turns_for(detector: Any, photo: Image.Image, box: Vectors) -> int:
    """The quarter turns that make a face of a hint, or 0. One close-up holds it all four ways."""
    corners, tile = box.reshape(2, 2), CLOSE_UP // 2
    centre, reach = corners.mean(axis=0), np.ptp(corners, axis=0).max() * 0.75 + 1
    around = photo.crop(tuple(np.hstack([centre - reach, centre + reach]).tolist())).resize((tile, tile))
    ways = [_turned(for_insightface(around), turns) for turns in range(4)]
    if not len(found := close_up(detector, np.vstack([np.hstack(ways[:2]), np.hstack(ways[2:])]))):
        return 0
    right, below = found[0, :4].reshape(2, 2).mean(axis=0) > tile
    return int(right + 2 * below)


def _detect(detector: Any, pixels: Pixels, side: int, turns: int, size: tuple[int, int]) -> Vectors:
    """Turns a small copy of a photo of `size`, and gives its rows in the pixels of the photo as it was."""
    pixels = _turned(pixels, turns)
    height, width = pixels.shape[:2]
    # A square input would be largely padding. The shapes are few, since CoreML compiles each.
    share = next(share for share in (1 / 3, 3 / 4, 1) if min(size) / max(size) <= share)
    short = math.ceil(side * share / STRIDE) * STRIDE
    sizes = [(CLOSE_UP, CLOSE_UP), (side, short) if width > height else (short, side)]
    boxes, landmarks = detector.detect(pixels, sizes, det_thresh=HINT)
    points = np.hstack([boxes[:, :4].reshape(-1, 2, 2), landmarks]) / (width, height)
    for _ in range(turns):
        points = np.stack([1 - points[..., 1], points[..., 0]], axis=-1)
    points *= size
    corners = points[:, :2]
    rows = [corners.min(axis=1), corners.max(axis=1), boxes[:, 4:], points[:, 2:].reshape(-1, 10)]
    return np.hstack(rows, dtype=np.float32)


def _distinct(detector: Any, rows: Vectors) -> Vectors:
    """The best of each group of overlapping boxes, the clearest first."""
    kept: Vectors = rows[detector.nms(rows)]
    return kept


def _turned(pixels: Pixels, turns: int) -> Any:
    """Anticlockwise. NumPy's own copy of a turned array takes as long as the detector."""
    import cv2

    codes = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
    return cv2.rotate(pixels, codes[turns]) if turns else pixels


def _reduced(photo: Image.Image, side: int) -> Image.Image:
    return photo.reduce(max(1, max(photo.size) // side))
