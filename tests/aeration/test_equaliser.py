"""Dividing the system out, on a surface whose own answer is known exactly."""

import numpy as np
import pytest
from scipy import signal

from lusjax.aeration.equaliser import PULSE, equalise
from lusjax.aeration.window import FREQUENCIES

LEAD = 8
SHORT_PULSE = np.exp(-(((FREQUENCIES - 1) / 0.3) ** 2))


def band_pass(low, high):
    above, below = signal.butter(2, (low, high), "bandpass", analog=True)
    return np.polyval(above, 1j * FREQUENCIES) / np.polyval(below, 1j * FREQUENCIES)


def heard(answer, system):
    """`answer` is [event, frequency, channel], and its echo comes at the end of the lead."""
    spectra = answer * (system * np.exp(-2j * np.pi * LEAD * FREQUENCIES))[:, None]
    return np.fft.ifft(spectra, axis=1).astype(np.complex64)


@pytest.mark.parametrize(
    "chain",
    [1, -1e6j, band_pass(0.77, 1.25), band_pass(0.96, 2.3), np.exp(-2j * np.pi * 1.3 * FREQUENCIES)],
    ids=["none", "gain", "narrow", "high", "late"],
)
def test_a_surface_and_its_ringing_come_out_the_same_through_any_chain(chain):
    strengths = np.random.default_rng(0).standard_normal((2, 16, 1, 4, 2)).view(complex)[..., 0]
    answer = strengths[0] + 0.1 * strengths[1] * np.exp(-2j * np.pi * 30 * FREQUENCIES)[:, None]
    found, expected = (
        np.abs(equalise(heard(answer, chain * SHORT_PULSE), LEAD)[0]),
        np.abs(heard(answer, PULSE)),
    )
    np.testing.assert_allclose(found / found.max(), expected / expected.max(), atol=0.06)


def test_a_band_that_the_chain_removed_is_reported_and_not_made_up():
    echoes, held = equalise(heard(np.ones((16, 64, 4)), np.exp(-(((FREQUENCIES - 1) / 0.1) ** 2))), LEAD)
    spectrum, far = np.abs(np.fft.fft(echoes[0, :, 0])), np.abs(FREQUENCIES - 1) > 0.3
    assert held[0] > 0.99 and held[far].mean() < 0.3 and spectrum[far].max() < 0.01 * spectrum.max()
