import numpy as np
import pytest

from lusjax import Clip, LusjaxError

FRAME = np.arange(600).astype(np.uint8).reshape(20, 30)


def test_a_clip_takes_lists_and_one_pixel_size():
    clip = Clip([FRAME, FRAME], pixel_spacing_m=3e-4, times_s=range(2))
    assert (clip.frames.shape, clip.pixel_spacing_m, clip.times_s.tolist()) == (
        (2, 20, 30),
        (3e-4, 3e-4),
        [0, 1],
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *(
            ({"pixel_spacing_m": bad}, "in metres")
            for bad in ((0.3, 0.3), (0, 0), (np.nan, 1e-4), -1e-4, "0.3")
        ),
        ({"frames": np.dstack([FRAME] * 3)}, "grey uint8"),
        ({"frames": FRAME / 255}, "grey uint8"),
        ({"frames": [FRAME, FRAME[1:]]}, "differ in size"),
        ({"times_s": [0.1, 0.0]}, "rising order"),
        ({"times_s": [0.0]}, "1 times for 2 frames"),
        ({"pixel_aspect": 0}, "pixel_aspect"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(LusjaxError, match=message):
        Clip(**{"frames": [FRAME, FRAME]} | arguments)
