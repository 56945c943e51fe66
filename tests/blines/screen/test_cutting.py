from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from lusjax.blines.screen.cutting import LONGEST_VIEW_FRAMES, cut_views


def place(seed, frames):
    """Frames of one coarse pattern, under fresh speckle."""
    rng = np.random.default_rng(seed)
    pattern = ndimage.gaussian_filter(rng.normal(size=(80, 48)), 4)
    return 0.4 + 0.1 * pattern[None] / pattern.std() + rng.normal(0, 0.05, (frames, 80, 48))


@pytest.mark.parametrize("rate_hz", [10, 25, 50])
def test_a_cut_falls_where_the_place_changes_at_any_rate(rate_hz):
    lengths = [3 * rate_hz, rate_hz, 2 * rate_hz]
    grids = np.concatenate([place(seed, frames) for seed, frames in enumerate(lengths)])
    assert [view.stop - view.start for view in cut_views(grids, rate_hz)] == lengths


def test_a_dissolve_leaves_each_place_a_view_of_its_own():
    share = np.clip((np.arange(150) - 60) / 30, 0, 1)[:, None, None]
    first, *_, last = cut_views((1 - share) * place(0, 150) + share * place(1, 150), 25)
    assert 55 <= first.stop <= last.start <= 95


@given(st.integers(1, 500), st.sampled_from([1, 8, 25, 200]), st.booleans())
def test_every_frame_is_in_one_view_of_bounded_length(frames, rate_hz, blank):
    views = cut_views(np.zeros((frames, 48, 48)) if blank else place(0, 1).repeat(frames, 0), rate_hz)
    assert (views[0].start, views[-1].stop) == (0, frames)
    assert all(before.stop == after.start for before, after in pairwise(views))
    assert all(0 < view.stop - view.start <= LONGEST_VIEW_FRAMES[1] for view in views)
    assert len(views) == 1 or frames > LONGEST_VIEW_FRAMES[0]
