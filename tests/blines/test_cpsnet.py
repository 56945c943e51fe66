import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import ndimage

from lusjax.blines.convolution import convolve
from lusjax.blines.cpsnet import CPSNet, CPSNetSettings, Denoiser
from lusjax.blines.rnr import RNRLoss
from lusjax.errors import SettingsError
from lusjax.training.sinogram_pairs import NEIGHBOURS, neighbour_pair
from lusjax.workflows.networks import load_cpsnet

PAPER = {"forward_channels": 32, "backward_channels": 64, "contrast_gain": 1.0, "padding": "zeros"}


def correlate(x, kernel, mode="constant"):
    """[offset, angle, channel] by SciPy."""
    planes = [
        sum(ndimage.correlate(x[..., c], kernel[..., c, o], mode=mode) for c in range(x.shape[-1]))
        for o in range(kernel.shape[-1])
    ]
    return np.stack(planes, axis=-1)


@pytest.mark.parametrize(
    ("channels", "padding", "mode"),
    [(3, "zeros", "constant"), (2, "edge", "nearest"), (17, "edge", "nearest"), (33, "edge", "nearest")],
)
def test_convolution_agrees_with_scipy(channels, padding, mode):
    random = np.random.default_rng(0)
    x, kernel = random.normal(size=(2, 6, 3, channels)), random.normal(size=(3, 3, channels, 4))
    results = [jax.jit(convolve, static_argnums=2)(x, kernel, padding)]
    halves = x / 2, kernel / 2  # the convolution is linear in each
    results += jax.jit(lambda: jax.jvp(lambda *both: convolve(*both, padding), (x, kernel), halves))()
    for result in results:
        np.testing.assert_allclose(result[1], correlate(x[1], kernel, mode), atol=1e-4)


@pytest.mark.parametrize(("padding", "outs"), [("zeros", 18), ("edge", 18), ("edge", 1)])
def test_a_wide_convolutions_gradients_are_its_adjoints(padding, outs):
    random = np.random.default_rng(0)
    x, other_x = random.normal(size=(2, 2, 9, 500, 33)).astype("f4")
    kernel, other_kernel = random.normal(size=(2, 3, 3, 33, outs)).astype("f4")
    weights = random.normal(size=(2, 9, 500, outs)).astype("f4")
    total = jax.jit(lambda x, kernel: (convolve(x, kernel, padding) * weights).sum())
    by_x, by_kernel = jax.jit(jax.grad(total, (0, 1)))(x, kernel)
    assert np.vdot(by_x, other_x) == pytest.approx(float(total(other_x, kernel)), rel=1e-3)
    assert np.vdot(by_kernel, other_kernel) == pytest.approx(float(total(x, other_kernel)), rel=1e-3)


@pytest.mark.parametrize("layers", [1, 10])
def test_the_papers_network_has_the_papers_size(layers):
    settings = CPSNetSettings(**PAPER, layers=layers)
    shapes = jax.eval_shape(CPSNet(settings).init, jax.random.key(0), jnp.zeros((1, 4, 4)))
    leaves = jax.tree.leaves(shapes)
    assert settings.macs == sum(leaf.size for leaf in leaves if leaf.ndim == 4) == 121_536
    assert sum(leaf.size for leaf in leaves) == 121_923


def test_the_layers_follow_the_papers_equations():
    random = np.random.default_rng(0)
    network = CPSNet(CPSNetSettings(**PAPER | {"forward_channels": 2, "backward_channels": 3}, layers=2))
    variables = jax.tree.map(
        lambda x: random.normal(0.05, 0.2, x.shape), jax.eval_shape(network.initial_variables)
    )
    params = variables["params"]

    def convs(block, x, *indices, relu=True):
        for index in indices:
            conv = params[block][f"Conv_{index}"]
            x = correlate(x, conv["kernel"]) + conv["bias"]
            x = np.maximum(x, 0) if relu else x
        return x

    x = y = random.random((7, 5, 1))
    for _ in range(2):
        x = x + convs("forward", x, 0, 2, 3)
        x = x + convs("forward", x, 1, 4, 5)
        z = (1 - params["mu"]) * convs("forward", x, 6, relu=False) + params["mu"] * y
        x = z + convs("backward", convs("backward", z, 0, 1, 2), 3, relu=False)
    np.testing.assert_allclose(Denoiser(network, variables)(y[..., 0]), x[..., 0], atol=1e-4)


def test_a_fresh_network_is_the_identity():
    network, sinograms = CPSNet(), np.random.default_rng(0).random((2, 9, 4))
    np.testing.assert_allclose(
        Denoiser(network, network.initial_variables())(sinograms), sinograms, atol=1e-5
    )


def test_grouping_and_precision_do_not_change_the_result():
    denoiser = load_cpsnet()[0]
    sinograms = np.random.default_rng(0).normal(0.3, 0.02, (3, 25, 96, 5))
    together = jax.jit(lambda net, x: net(x, 2))(denoiser, sinograms)
    np.testing.assert_allclose(together[2, 24], denoiser(sinograms[2, 24], 2), atol=1e-5)
    np.testing.assert_allclose(
        together[0, 0], load_cpsnet(precision="bfloat16")[0](sinograms[0, 0], 2), atol=0.01
    )
    with pytest.raises(SettingsError, match="1 to 10 layers, not 11"):
        denoiser(sinograms, 11)


def test_the_papers_network_trains_and_serves_only_its_last_layer():
    shipped = load_cpsnet()[0]
    last_only = Denoiser(CPSNet(CPSNetSettings(layers=2, every_depth=False)), shipped.variables)
    sinograms = np.random.default_rng(0).normal(0.3, 0.02, (1, 96, 5))
    (estimate,) = jax.jit(last_only.network.apply)(last_only.variables, sinograms)
    np.testing.assert_allclose(estimate[0], shipped(sinograms[0], 2), atol=1e-5)
    with pytest.raises(SettingsError, match="only 2 layers, not 1"):
        last_only(sinograms, 1)


def test_the_sub_sampler_draws_every_pair_of_edge_neighbours_evenly():
    rows, columns = np.indices((81, 100))
    first, second = neighbour_pair(1000 * rows + columns, np.random.default_rng(0))
    assert set(np.unique(abs(first - second))) == {1, 1000}
    for picture in (first, second):
        np.testing.assert_array_equal([picture // 2000, picture % 1000 // 2], np.indices((40, 50)))
    places = [(2 * (picture // 1000 % 2) + picture % 2).ravel() for picture in (first, second)]
    counts = np.unique(places, axis=1, return_counts=True)[1]
    np.testing.assert_allclose(counts, [2000 / len(NEIGHBOURS)] * 8, rtol=0.2)


def test_the_loss_sums_over_layers_and_averages_over_pixels():
    estimates = jnp.stack([jnp.full((3, 4), 1.0), jnp.full((3, 4), 2.0)])
    expected = 0.5**2 + 1.5**2 + 0.01 * (np.log(1.5) + np.log(3))
    assert RNRLoss()(estimates, jnp.full((3, 4), 0.5)) == pytest.approx(expected)
