import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from jax.test_util import check_grads
from skimage import transform

from lusjax.errors import LusjaxError
from lusjax.physics.radon import backproject, centred, fbp, mean_along_lines, radon

ANGLES = np.arange(-110, 70, 2.0)
BLOBS = [(8.0, -5.0, 4.0), (-10.0, 6.0, 3.0)]  # x, y, σ


def blobs(shape):
    y, x = np.meshgrid(*map(centred, shape), indexing="ij")
    return sum(np.exp(-((x - x0) ** 2 + (y - y0) ** 2) / (2 * s**2)) for x0, y0, s in BLOBS)


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("shape", [(48, 60), (61, 53)])
def test_gaussians_project_to_their_analytic_profiles_and_back(shape):
    sinogram = np.asarray(radon(blobs(shape), ANGLES))
    offset, theta = np.meshgrid(centred(len(sinogram)), np.deg2rad(ANGLES), indexing="ij")
    expected = sum(
        s * np.sqrt(2 * np.pi) * np.exp(-((offset - x * np.cos(theta) + y * np.sin(theta)) ** 2) / (2 * s**2))
        for x, y, s in BLOBS
    )
    assert error(sinogram, expected) < 0.01
    assert error(fbp(expected, ANGLES, shape), blobs(shape)) < 0.02


def test_agrees_with_scikit_image():
    image = blobs((61, 61))
    expected = transform.radon(image, ANGLES, circle=False)
    assert error(radon(image, ANGLES, len(expected)), expected) < 0.005


@settings(max_examples=6)
@example(7, 15, 1, 0)  # at 45°, its line runs through the pixels' centres
@given(st.integers(1, 24), st.integers(1, 24), st.integers(1, 40), st.integers(0, 1000))
def test_backproject_is_the_adjoint(rows, columns, offsets, seed):
    random = np.random.default_rng(seed)
    angles = np.append(random.uniform(-360, 360, 6), [0, 45, -90])
    images, sinograms = random.random((2, rows, columns)), random.random((2, offsets, 9))
    forward = np.vdot(radon(images, angles, offsets), sinograms)
    assert np.vdot(images, backproject(sinograms, angles, (rows, columns))) == pytest.approx(
        forward, rel=1e-5
    )


@pytest.mark.parametrize("count", [1, 20])
def test_every_tile_reaches_the_images_edges_in_a_batch_of_any_size(count):
    """The adjoint visits every pixel, so it shows any step that a tile leaves out."""
    rng = np.random.default_rng(0)
    images = rng.random((count, 70, 230))
    sinograms = radon(images, ANGLES)
    weights = rng.random(sinograms.shape)
    products = np.float64(sinograms) * weights, np.float64(backproject(weights, ANGLES, (70, 230))) * images
    np.testing.assert_allclose(*(each.sum(axis=(1, 2)) for each in products), rtol=1e-5)


def test_a_large_transform_is_the_same_in_threads_as_inside_jit():
    image, angles = np.random.default_rng(0).random((300, 340), np.float32), np.linspace(-90, 90, 101)
    np.testing.assert_allclose(radon(image, angles), jax.jit(radon)(image, angles), atol=0.02)


def test_the_axes_give_column_and_row_sums_of_whole_numbers():
    images = np.random.default_rng(0).integers(0, 256, (2, 3, 6, 6), np.uint8)
    expected = np.stack([images.sum(-2), images.sum(-1)], -1)
    np.testing.assert_allclose(radon(images, [0, -90], 6), expected, rtol=1e-5)


def test_an_even_image_has_the_same_mean_along_every_line():
    np.testing.assert_allclose(mean_along_lines(np.full((2, 20, 30), 0.4), ANGLES, 16), 0.4, rtol=1e-5)


def test_derivatives_and_vmap():
    random = np.random.default_rng(0)
    images, angles = jnp.asarray(random.random((2, 7, 6))), random.uniform(-110, 70, (2, 3))
    check_grads(lambda x: fbp(radon(x, angles[0]), angles[0], (7, 6)), (images,), 1, eps=0.1)
    gradients = jax.vmap(jax.grad(lambda x, a: radon(x, a).sum()))(images, angles)
    np.testing.assert_allclose(gradients[1], backproject(np.ones((10, 3)), angles[1], (7, 6)), rtol=1e-5)


def test_sinograms_and_angles_must_match():
    with pytest.raises(LusjaxError, match="3 angles, but 2"):
        backproject(np.ones((5, 3)), [0, 1], (4, 4))


def test_ranges_lists_and_any_byte_order_are_taken():
    image = np.random.default_rng(0).integers(0, 99, (6, 8))
    expected = radon(jnp.asarray(image, float), jnp.arange(3.0))
    for form in (image.tolist(), image.astype(">f8"), image.astype(">u2")):
        np.testing.assert_array_equal(radon(form, range(3)), expected)
    np.testing.assert_allclose(radon(images=image, angles_deg=2), expected[:, 2:], rtol=1e-5, atol=1e-3)
    for inverse in (backproject, fbp):
        np.testing.assert_array_equal(
            inverse(expected, range(3), [6, 8]), inverse(expected, [0.0, 1, 2], (6, 8))
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: radon("scan.png", [0]), "images must be an array of real"),
        (lambda: radon(np.ones((4, 4), complex), [0]), "images must be an array of real"),
        (lambda: radon(np.ones(4), [0]), "2 axes"),
        (lambda: radon(np.ones((4, 4)), []), "a list of angles"),
        (lambda: radon(np.ones((4, 4)), [0], -3), "offsets must be a number"),
        (lambda: fbp(np.ones((4, 1)), [0], 4), "rows, columns"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(LusjaxError, match=message):
        call()
