import jax.numpy as jnp
import numpy as np

from lusjax.blines.baselines.dubline import FIRST_THRESHOLD, Dubline, DublineSettings


def test_untrained_it_is_admm_and_converges_to_the_soft_threshold():
    network = Dubline(DublineSettings(backward_channels=2, backward_convs=1, layers=9))
    sinograms = np.random.default_rng(0).normal(0, 2 * FIRST_THRESHOLD, (1, 8, 3)).astype(np.float32)
    estimates = network.apply(network.initial_variables(), jnp.asarray(sinograms))
    minimiser = np.sign(sinograms) * np.maximum(np.abs(sinograms) - FIRST_THRESHOLD, 0)
    np.testing.assert_allclose(estimates[-1], minimiser, atol=FIRST_THRESHOLD / 50)
