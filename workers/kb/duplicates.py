"""Finds notes that share most of their wording."""

from collections import defaultdict
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from schemas.kb import DuplicateGroup, Note, NoteLabel
from workers.kb.terms import terms

# MinHash: the share of equal places in two sketches estimates the share of common word pairs.
BANDS, BAND_WIDTH = 32, 4
_SCRAMBLERS = np.random.default_rng(0).integers(0, 2**63, BANDS * BAND_WIDTH, np.uint64) * 2 + 1
_MAX_PAIRS = 20_000


class Sketches:
    def __init__(self) -> None:
        self._notes: list[tuple[int, NoteLabel]] = []
        self._sketches: list[NDArray[np.uint32]] = []

    def add(self, note: Note) -> None:
        found = terms(f"{note.title} {note.text}")
        # Our own reports resemble each other, and each is a record of its day.
        if note.kind != "text" or note.generated or len(found) < 3:
            return
        shingles = np.unique([hash(shingle) for shingle in zip(found, found[1:], found[2:], strict=False)])
        scrambled = shingles[:_MAX_PAIRS, None].astype(np.uint64) * _SCRAMBLERS
        self._sketches.append((scrambled.min(axis=0) >> 24).astype(np.uint32))
        self._notes.append((len(note.text), NoteLabel(id=note.id, title=note.title, source=note.source)))

    def groups(self, threshold: float) -> list[DuplicateGroup]:
        """Each group is the longest note with those that are like it, so no chain joins unlike notes."""
        neighbours: dict[int, set[int]] = defaultdict(set)
        for band in range(0, BANDS * BAND_WIDTH, BAND_WIDTH):
            buckets: dict[bytes, list[int]] = defaultdict(list)
            for number, sketch in enumerate(self._sketches):
                buckets[sketch[band : band + BAND_WIDTH].tobytes()].append(number)
            # Notes from one template fill a bucket, and comparing them all would take for ever.
            for first, second in (
                pair for bucket in buckets.values() for pair in combinations(bucket[:50], 2)
            ):
                neighbours[first].add(second)
                neighbours[second].add(first)
        groups, taken = [], set[int]()
        for head in sorted(neighbours, key=lambda number: -self._notes[number][0]):
            likeness = {
                other: float(np.mean(self._sketches[head] == self._sketches[other]))
                for other in sorted(neighbours[head] - taken)
            }
            alike = {other: share for other, share in likeness.items() if share >= threshold}
            if alike and head not in taken:
                taken |= {head, *alike}
                labels = [self._notes[number][1] for number in [head, *alike]]
                groups.append(DuplicateGroup(notes=labels, similarity=round(min(alike.values()), 2)))
        return groups
