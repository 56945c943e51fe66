"""The lines of a clip. Points are (x, y) in the input's own pixels, whose centres are whole numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lusjax.sector import Sector

Point = tuple[float, float]
Polyline = tuple[Point, ...]

MOST_LINES = 10  # the highest count of B-lines, which white lung gets
# A rib space is taken to be at least these shares of the widest one in view, and of the sector.
NARROWEST_OF_WIDEST, NARROWEST_OF_SECTOR = 0.5, 0.2
ROOM_FOR_TWO_LINES = 1 / 16  # as a share of the sector: two of the thinnest lines and a gap as wide

AERATED, NO_SCAN = "aerated", "no scan"
FINDINGS = (AERATED, "consolidation", "effusion", "other", NO_SCAN)
AIRLESS = ("consolidation", "effusion")  # tissue or fluid in the place of air

DOUBTS = {
    "part_not_lung": "Part of the clip does not show aerated lung. The figures are of the rest.",
    "unsure_lung": "What was read as aerated lung may be a consolidation, an effusion or another organ.",
    "unsure_pleura": "The line that was taken for the pleura may be skin, a fascia or a rib.",
    "ragged_pleura": "The score is 0, but the pleura looks ragged or broken, as it can in pneumonia.",
    "poor_view": "The lung is seen too poorly, or too briefly, to rule out B-lines.",
    "short_clip": "The clip is too short to rule out B-lines, which come and go with the breath.",
    "assumed_rate": "The file states no frame rate, so one was assumed.",
    "no_sliding": "No lung sliding was seen. A held breath, a deep view or a pneumothorax can look so.",
}
"""The reasons to have a person look at a clip, by their codes, the gravest first."""


@dataclass(frozen=True)
class BLine:
    """A B-line in one frame.

    Attributes:
        origin: Where its axis meets the pleura.
        end: Where its axis leaves the sector or the picture.
        width_px: Its width at the origin. In a fan it widens with depth, as the beams do.
        track: The same number in every frame that shows this line.
        confluent: Whether it is a band of merged lines.
        origin_mm: `origin` in millimetres from the picture's first pixel, where the scale is known.
    """

    origin: Point
    end: Point
    width_px: float
    confidence: float = 1.0
    track: int = 0
    confluent: bool = False
    origin_mm: Point | None = None
    width_mm: float | None = None


@dataclass(frozen=True)
class FrameLines:
    """The lines of one frame. Without a pleura there are no other lines, and the figures are None.

    Attributes:
        pleura: The pleura in the widest rib space.
        b_lines: Those of every rib space.
        b_line_count, percent_pleura: Those of the worst rib space.
        pleura_pieces: The pleura in each rib space, from left to right, where it was looked for between ribs.
    """

    index: int
    time_s: float | None
    pleura: Polyline | None
    a_lines: tuple[Polyline, ...] = ()
    b_lines: tuple[BLine, ...] = ()
    b_line_count: int | None = None
    percent_pleura: float | None = None
    pleura_pieces: tuple[Polyline, ...] = ()

    @property
    def rib_spaces(self) -> tuple[Polyline, ...]:
        """All of the pleura that is in view."""
        return self.pleura_pieces or ((self.pleura,) if self.pleura else ())


@dataclass(frozen=True)
class Part:
    """The frames from `first_frame` to `last_frame`, and which of `FINDINGS` they look like."""

    first_frame: int
    last_frame: int
    finding: str


@dataclass(frozen=True)
class Summary:
    """A clip's figures. A clip that cannot be assessed has a reason, and None for each figure.

    Attributes:
        finding: One of `FINDINGS`, as a hint. A clip with figures is "aerated", unless a part of it shows
            tissue or fluid. Results of 0.2.0 and earlier have None, and were not checked for doubts either.
        finding_probabilities: The probability of each finding. "no scan" has none.
        doubts: Codes of `DOUBTS`. Empty for a clip that was seen well.
        sliding_seen: True if the lung slid all along the pleura in some view, and in every long one.
            None for a single picture, a clip too short to tell, or the paper's detector. It is no diagnosis.
        assumed_rate_hz: The frame rate that was assumed, if the file states none.
        parts_not_lung: The parts that the figures leave out, since they show no aerated lung, or a scan
            that cannot be read.
        worst_frame: The frame with the highest score that lasts for `persistence_s`. Count and percent break
            ties. With no B-line, it is the middle frame.
        b_line_evidence: From 0 to 1, for ranking clips. It is s²/(1 + s²), where s is the greatest lasting
            strength of a B-line and 1 is its threshold. It is no probability.
        confluent_bands: How many bands of merged lines the worst frame has.
        a_lines_present: A-lines were found in at least half of the frames that show the pleura.
        pleura_depth_mm: The median depth along the beams from the sector's top, where the scale is known.
    """

    assessable: bool
    reason: str | None = None
    b_line_evidence: float | None = None
    b_line_count: int | None = None
    percent_pleura: float | None = None
    lus_score: int | None = None
    worst_frame: int | None = None
    confluent_bands: int | None = None
    a_lines_present: bool | None = None
    pleura_depth_mm: float | None = None
    finding: str | None = None
    finding_probabilities: dict[str, float] | None = None
    doubts: tuple[str, ...] = ()
    sliding_seen: bool | None = None
    assumed_rate_hz: float | None = None
    parts_not_lung: tuple[Part, ...] = ()


@dataclass(frozen=True)
class ClipLines:
    """All that was found in a clip. `sector` is None where none was found."""

    frames: tuple[FrameLines, ...]
    summary: Summary
    sector: Sector | None
    shape: tuple[int, int]
    pixel_spacing_m: tuple[float, float] | None = None
    slicer_spacing_m: tuple[float, float] | None = None  # what 3D Slicer takes a DICOM file's pixels to be


class RibSpace(NamedTuple):
    """A rib space's width, and (width, whether it is a band) for each B-line. Widths are in beams."""

    width: float
    lines: Sequence[tuple[float, bool]]


def worst_rib_space(spaces: Sequence[RibSpace], beams: int) -> tuple[int, float]:
    """The count and the percent of pleura covered, in the worst rib space. `beams` is the sector's width.

    The consensus counts B-lines between two ribs (Volpicelli et al. 2012, doi:10.1007/s00134-012-2513-4).
    A band that is too narrow to hold two lines counts once.
    """
    figures = [(0, 0.0, 0)]
    for space, width in zip(spaces, whole_widths([space.width for space in spaces], beams), strict=True):
        percents = [100 * line_width / width for line_width, _ in space.lines]
        bands = sum(band for _, band in space.lines)
        several = [band and across >= ROOM_FOR_TWO_LINES * beams for across, band in space.lines]
        figures.append((count_lines(several, percents), min(100.0, sum(percents, 0.0)), bands))
    return max(figures, key=lambda own: burden(*own))[:2]


def whole_widths(widths: Sequence[float], beams: int) -> list[float]:
    """The widths that rib spaces are judged by, so that one line in a sliver of pleura is not white lung."""
    return [max(width, NARROWEST_OF_WIDEST * max(widths), NARROWEST_OF_SECTOR * beams) for width in widths]


def burden(count: int, percent_pleura: float, bands: int) -> float:
    """Orders rib spaces and frames by their score, and then by their count and percent alike."""
    return 100 * lus_score(count, percent_pleura, bands) + count + percent_pleura / 10


def count_lines(confluent: Sequence[bool], percents: Sequence[float]) -> int:
    """A line counts once, and a band as the percentage of the pleura that it covers, over ten."""
    counts = (max(1, p / 10) if band else 1 for band, p in zip(confluent, percents, strict=True))
    return min(MOST_LINES, round(sum(counts)))


def lus_score(count: int, percent_pleura: float, bands: int) -> int:
    """2 where over half of the pleura is covered; else 1 for a band or three lines; else 0."""
    return 2 if percent_pleura > 50 else int(count > 2 or bands > 0)
