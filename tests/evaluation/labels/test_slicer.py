"""Folders as SlicerUltrasound's Annotate and Adjudicate modules leave them."""

import json
from dataclasses import replace

import pytest

from lusjax.errors import LusjaxError
from lusjax.evaluation.labels import read_labels
from lusjax.evaluation.labels.slicer import slicer_annotations
from lusjax.lines import BLine, ClipLines, FrameLines, Summary


def line(rater, x, status=None):
    drawn = {"rater": rater, "line": {"points": [[x - 2, 30, 0], [x + 2, 30, 0]]}}
    return drawn | ({"validation": {"status": status}} if status else {})


@pytest.fixture
def marks(tmp_path):
    """Writes files of frames of B-lines, and gives the middle of each that is read, by clip and frame."""

    def marks(files, rater=None):
        for name, frames in files.items():
            frames = [
                {"frame_number": n, "coordinate_space": "LPS", "b_lines": b} for n, b in enumerate(frames)
            ]
            (tmp_path / f"{name}.json").write_text(json.dumps({"frame_annotations": frames}))
        labels = read_labels(tmp_path, rater=rater)
        return {(label.name, label.frame): [a[0] + 2 for a, _ in label.spans] for label in labels}

    return marks


def test_an_adjudication_outranks_its_raters(marks):
    judged = [line("ann", 10, "validated"), line("bo", 11, "validated"), line("bo", 30, "validated")]
    struck = [line("ann", 50, "invalidated"), line("bo", 70, "unadjudicated")]
    files = {
        "1.2.ann": [[line("ann", 10), line("ann", 50)]],
        "1.2.bo": [[line("bo", 11), line("bo", 30)]],
        "1.2.adjudication": [judged + struck, struck[:1], struck[1:]],
    }
    adjudicated = {("1.2", 0): [10, 30], ("1.2", 1): []}
    assert marks(files) == marks({}, "adjudication") == adjudicated
    assert marks({}, "Ann") == {("1.2", 0): [10, 50]}
    assert marks({"b.bo": [[line("bo", 5)]]}) == adjudicated | {("b", 0): [5]}
    with pytest.raises(LusjaxError, match="by 'ann', 'bo'; choose one"):
        marks({"b.adjudication": [[line("ann", 7), line("bo", 5)]]})  # opened, and never judged


@pytest.mark.parametrize("signed", ["ann", ""])
def test_a_raters_file_outranks_the_clips(marks, signed):
    files = {"a": [[line(signed, 10)], [line(signed, 40)]], "a.ann": [[line(signed, 20)]]}
    assert marks(files) == marks({}, "ann") == {("a", 0): [20]}


def test_points_are_at_slicers_pixel_size_both_ways(tmp_path):
    frame = FrameLines(0, None, ((0, 20), (99, 20)), b_lines=(BLine((40, 20), (40, 80), 6),))
    clip = ClipLines((frame,), Summary(True), None, (90, 100), (3e-4, 3e-4), slicer_spacing_m=(1e-3, 2e-3))
    content = slicer_annotations(clip, [frame], "ann")
    assert [point[0] for point in content["frame_annotations"][0]["b_lines"][0]["line"]["points"]] == [74, 86]
    (tmp_path / "a.ann.json").write_text(json.dumps(content))
    (box,), _ = read_labels(tmp_path)[0].in_pixels(replace(clip, pixel_spacing_m=None))
    assert (box.centre[0], box.width_px) == pytest.approx((40, 6))
