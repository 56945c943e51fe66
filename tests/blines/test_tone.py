import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lusjax.blines.tone import standard_tone


@given(st.floats(0.3, 1.2), st.floats(0.6, 1.6))
def test_gain_and_gamma_drop_out(gain, gamma):
    grids = np.random.default_rng(0).beta(2, 5, (3, 60, 48)).astype(np.float32)
    valid = np.ones(grids.shape[1:], bool)
    np.testing.assert_allclose(
        standard_tone(gain * grids**gamma, valid), standard_tone(grids, valid), atol=2e-3
    )
