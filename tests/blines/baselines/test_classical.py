import numpy as np
import pytest

from lusjax.blines.baselines.classical import cauchy_proximal, cauchy_splitting, lp_admm, lp_proximal
from lusjax.physics.radon import mean_along_lines

VALUES = np.linspace(-1.5, 1.5, 41)


def by_search(prior, step):
    u = np.linspace(-2, 2, 40_001)[:, None]
    return u[np.argmin((u - VALUES[None]) ** 2 / (2 * step) + prior(u), axis=0), 0]


@pytest.mark.parametrize(("gamma", "step"), [(0.1, 0.002), (0.5, 0.9), (0.2, 0.1)])
def test_the_cauchy_step_is_the_minimiser(gamma, step):
    expected = by_search(lambda u: np.log(gamma**2 + u**2), step)
    np.testing.assert_allclose(cauchy_proximal(VALUES, gamma, step), expected, atol=5e-4)


@pytest.mark.parametrize(("p", "step"), [(0.5, 0.2), (0.2, 0.05), (1.0, 0.31)])
def test_the_lp_step_is_the_minimiser(p, step):
    expected = by_search(lambda u: np.abs(u) ** p, step)
    np.testing.assert_allclose(lp_proximal(VALUES, p, step), expected, atol=5e-4)


@pytest.mark.parametrize("restore", [cauchy_splitting, lp_admm])
def test_a_line_gathers_at_its_own_angle_and_the_background_keeps_its_level(restore):
    images = 0.3 + 0.03 * np.random.default_rng(0).standard_normal((2, 40, 32))
    images[0, :, 19:22] += 0.3
    angles = np.linspace(-12, 12, 7)
    plain, restored = (
        np.asarray(mean_along_lines(images, angles, 32)),
        np.asarray(restore(images, angles, 32)),
    )
    offset, angle = np.unravel_index(restored[0].argmax(), plain[0].shape)
    assert abs(offset - 20) <= 1
    assert angle == 3
    assert restored[0, 20, 3] - restored[0, 20, 0] > 1.5 * (plain[0, 20, 3] - plain[0, 20, 0])
    assert restored[1].mean() == pytest.approx(0.3, abs=0.02)
