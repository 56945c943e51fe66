import gc
import weakref

import lusjax
from lusjax.blines.screen import framing
from lusjax.simulation.phantom import PhantomSettings
from tests.clip_files import video


def test_a_study_holds_one_clips_frames_at_a_time(tmp_path, monkeypatch):
    frames = lusjax.make_phantom(0, PhantomSettings(shape=(192, 256), frames=9)).clip.frames
    for first in range(2):
        (tmp_path / f"{first}.mp4").write_bytes(video(frames[first:], "mp4", "h264", crf="18"))
    kept, held, framed_survey = [], [], framing._framed_survey

    def watched(clip):
        held.append(sum(frames() is not None for frames in kept))
        survey = framed_survey(clip)
        kept.append(weakref.ref(next(iter(survey.clip)).frames))
        return survey

    monkeypatch.setattr(framing, "_framed_survey", watched)
    gc.disable()  # A cycle of references would hold them until the next collection.
    try:
        lusjax.analyse_study(sorted(tmp_path.glob("*.mp4")), tmp_path / "out", lusjax.Detector())
    finally:
        gc.enable()
    assert held == [0, 0]
