import io
import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageColor

from lusjax.clip import Clip, ClipStream
from lusjax.io.clips import read_clip
from lusjax.io.results import format_result, lines_to_record, read_lines
from lusjax.lines import BLine, ClipLines, FrameLines, Summary
from lusjax.report import blines
from lusjax.report.overlay import COLOURS, SectorView, overlay_mp4, overlay_png
from lusjax.sector import Sector

SHAPE, TIMES_S = (100, 160), [0.0, 0.02, 0.1, 0.13, 0.4]
FAN = Sector.fan((80.0, -10.0), (20.0, 100.0), (-35.0, 35.0))
B_LINE = BLine((70.0, 40.0), (70.0, 80.0), 6.0)


def lines_in(sector):
    frames = [
        FrameLines(i, t, ((60.0, 40.0), (100.0, 40.0)), (), (B_LINE,), 1, 15.0) for i, t in enumerate(TIMES_S)
    ]
    return ClipLines(tuple(frames), Summary(True, b_line_count=1, worst_frame=3), sector, SHAPE)


def drawn(draw, frames, sector=FAN, region=None):
    stream, lines = ClipStream.of(Clip(frames, region=region)), lines_in(sector)
    mask = sector.mask(SHAPE)
    mask[: region[0] if region else 0] = False
    return draw(stream, lines, mask)


@pytest.mark.parametrize("draw", [overlay_png, blines.clip_view])
def test_nothing_outside_the_sector_or_the_region_is_drawn(draw):
    y, x = np.indices(SHAPE)
    inside = (np.hypot(x - 80, y + 10) < 100.5) & (np.abs(x - 80) < 0.71 * (y + 10)) & (y >= 20)
    random = np.random.default_rng(0)
    scan = random.integers(0, 256, (5, *SHAPE), np.uint8)
    drawings = []
    for _ in range(2):
        frames = np.where(inside, scan, random.integers(0, 256, scan.shape, np.uint8))
        drawings.append(drawn(draw, frames, region=(20, 0, *SHAPE)))
    assert drawings[0] == drawings[1]


def test_lines_land_on_their_pixels_in_the_worst_frame():
    frames = np.zeros((5, *SHAPE), np.uint8)
    frames[3, 82:88, 69:72] = 255
    sector = replace(Sector.rectangle(40, 10, 119, 89), pixel_aspect=2.0)
    picture = np.asarray(Image.open(io.BytesIO(drawn(overlay_png, frames, sector))))
    assert picture.shape == (480, 240, 3)
    spot, line = (
        np.nonzero((picture == c).all(axis=-1))[1] for c in (255, ImageColor.getrgb(COLOURS["b_lines"]))
    )
    assert line.mean() == pytest.approx(spot.mean(), abs=0.75)


def test_the_video_keeps_each_frames_time_and_shows_only_the_sector(tmp_path):
    white_outside = np.stack([np.where(FAN.mask(SHAPE), 0, 255).astype(np.uint8)] * 5)
    (tmp_path / "video").write_bytes(drawn(overlay_mp4, white_outside))
    clip = read_clip(tmp_path / "video")
    np.testing.assert_allclose(clip.times_s, TIMES_S, atol=1e-3)
    assert 0 < (clip.frames > 100).mean() < 0.01  # the lines


def test_a_long_clip_is_thinned_but_keeps_its_worst_frame(monkeypatch):
    monkeypatch.setattr(blines, "MAX_PLAYED_FRAMES", 3)
    script = drawn(blines.clip_view, np.zeros((5, *SHAPE), np.uint8))
    view = json.loads(script[script.index(b"{") : script.rindex(b")")])
    assert ([frame["index"] for frame in view["frames"]], view["first"], len(view["counts"])) == (
        [1, 3],
        1,
        5,
    )


def test_a_result_is_read_back_as_it_was_written(tmp_path):
    lines = lines_in(Sector.rectangle(40, 10, 119, 89))
    (tmp_path / "r.json").write_text(format_result("é/IM1", lines_to_record(lines)))
    assert read_lines(tmp_path / "r.json") == ("é/IM1", lines)


def test_a_band_is_drawn_as_wide_as_it_is_and_widens_with_the_beams():
    band = BLine((80.0, 40.0), (80.0, 88.0), 30.0, confluent=True)
    lines = lines_in(FAN)
    lines = replace(lines, frames=tuple(replace(frame, b_lines=(band,)) for frame in lines.frames))
    view = SectorView(ClipStream.of(Clip(np.zeros((5, *SHAPE), np.uint8))), lines, FAN.mask(SHAPE), (1, 512))
    red, _, blue = np.asarray(view.annotate(next(view.pictures({0})), lines.frames[0])).transpose(2, 0, 1)
    top = FAN.mask(SHAPE).any(axis=1).argmax()
    widths = [(red[row - top] > blue[row - top]).sum() for row in (50, 75)]
    assert widths == pytest.approx([30 * 60 / 50, 30 * 85 / 50], abs=4)  # The apex is at row -10.
