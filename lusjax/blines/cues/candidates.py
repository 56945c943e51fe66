"""Places in single frames that look like B-lines."""

from collections.abc import Sequence
from typing import NamedTuple

from lusjax.blines.cues.lung import BEAMS

FAINTEST = 0.6  # of the threshold: a weaker candidate cannot even continue a track
BORDER = 2 / BEAMS  # of the beams, at each side: there the sector's own edge passes for a line's
CONFLUENT_SHARE = 10 / BEAMS  # of the beams: anything wider is a band of merged lines


class Candidate(NamedTuple):
    """`beam` (at the lung's mid-depth) and `width` are in beams. A `strength` of 1 is the threshold."""

    frame: int
    beam: float
    width: float
    strength: float

    def overlaps(self, other: "Candidate") -> bool:
        """Whether the two are mostly in one place."""
        narrow, wide = sorted((self.width, other.width))
        return abs(self.beam - other.beam) < wide / 2 + narrow / 4


def merge_candidates(
    spans: Sequence[Candidate], ridges: Sequence[Candidate], frames: int
) -> list[list[Candidate]]:
    """Each frame's candidates, one in a place, with the strength of the best there.

    Edges give the better outline, and a band that is strong enough absorbs the lines within it.
    """
    merged: list[list[Candidate]] = [[] for _ in range(frames)]
    strong, weak = ([c for c in spans if (c.strength >= 1) == side] for side in (True, False))
    others = sorted([*weak, *ridges], key=lambda c: -c.strength)
    for candidate in [*sorted(strong, key=lambda c: -c.width), *others]:
        kept = merged[candidate.frame]
        for index, other in enumerate(kept):
            if candidate.overlaps(other):
                kept[index] = other._replace(strength=max(other.strength, candidate.strength))
                break
        else:
            kept.append(candidate)
    return merged
