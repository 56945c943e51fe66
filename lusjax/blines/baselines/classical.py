"""The classical restorations that CPSNet is compared with: iterations with a sparse prior on the sinogram.

Both fit the model of Eq. 1, image = C·x + noise, where x is the sinogram and C draws it as an image. A search
window has too few angles for C to be the inverse transform, so C gives each pixel the mean of the lines
through it. A smooth background then keeps the level that `mean_along_lines` gives it, while a line's energy
gathers at its own angle, where it stands higher than in the plain transform.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from lusjax.physics.radon import Angles, backproject, mean_along_lines

Images = Float[ArrayLike, "*batch row column"]
Sinograms = Float[Array, "*batch offset angle"]


def cauchy_proximal(values: ArrayLike, gamma: float, step: ArrayLike) -> Array:
    """The u that minimises (u − value)² / (2·step) + log(γ² + u²), by Cardano's formula.

    It is the cubic's only real root while step ≤ 4γ², where the problem is convex.
    """
    x = jnp.asarray(values, float)
    p = gamma**2 + 2 * step - x**2 / 3
    q = x * gamma**2 + 2 * x**3 / 27 - x * (gamma**2 + 2 * step) / 3
    root = jnp.sqrt(jnp.maximum(p**3 / 27 + q**2 / 4, 0))
    return x / 3 + jnp.cbrt(q / 2 + root) + jnp.cbrt(q / 2 - root)


def lp_proximal(values: ArrayLike, p: float, step: float) -> Array:
    """The u that minimises (u − value)² / (2·step) + |u|ᵖ for 0 < p ≤ 1, by generalised soft thresholding."""
    size = jnp.abs(jnp.asarray(values, float))
    smallest = (2 * step * (1 - p)) ** (1 / (2 - p))  # of the results that are not zero
    threshold = smallest + step * p * smallest ** (p - 1)
    shrunk = target = jnp.maximum(size, threshold)
    for _ in range(8):
        shrunk = target - step * p * shrunk ** (p - 1)
    return jnp.where(size > threshold, jnp.sign(values) * shrunk, 0)


@partial(jax.jit, static_argnames=("offsets", "iterations", "gamma", "weight"))
def cauchy_splitting(
    images: Images,
    angles_deg: Angles,
    offsets: int | None = None,
    *,
    iterations: int = 20,
    gamma: float = 0.1,
    weight: float = 0.002,
) -> Sinograms:
    """Forward-backward splitting (Karakuş et al. 2020) with the prior `weight` · log(γ² + x²).

    `weight` must not exceed 4γ².
    """
    if weight > 4 * gamma**2:
        raise ValueError("weight must not exceed 4·gamma², or the proximal step is not convex")
    start, gradient = _data_term(images, angles_deg, offsets)
    return jax.lax.fori_loop(
        0, iterations, lambda _, x: cauchy_proximal(x - gradient(x), gamma, weight), start
    )


@partial(jax.jit, static_argnames=("offsets", "iterations", "p", "weight", "penalty"))
def lp_admm(
    images: Images,
    angles_deg: Angles,
    offsets: int | None = None,
    *,
    iterations: int = 20,
    p: float = 0.5,
    weight: float = 0.005,
    penalty: float = 0.5,
) -> Sinograms:
    """ADMM with the prior `weight` · |x|ᵖ (Anantrasirichai et al. 2017).

    The least-squares step is two gradient steps from the last solution.
    """
    start, gradient = _data_term(images, angles_deg, offsets)

    def iterate(_: int, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        x, sparse, dual = state
        for _ in range(2):
            x -= (gradient(x) + penalty * (x - sparse + dual)) / (1 + penalty)
        sparse = lp_proximal(x + dual, p, weight / penalty)
        return x, sparse, dual + x - sparse

    return jax.lax.fori_loop(0, iterations, iterate, (start, start, jnp.zeros_like(start)))[1]


def _data_term(
    images: Images, angles_deg: Angles, offsets: int | None
) -> tuple[Array, Callable[[Array], Array]]:
    """The plain transform, and the gradient of ½‖C·x − image‖² per unit length of each line.

    Rows and columns of the operator are normalised to sum to 1, so a step of 1 always converges.
    """
    images = jnp.asarray(images, float)
    shape = images.shape[-2:]
    start = mean_along_lines(images, angles_deg, offsets)
    crossings = backproject(jnp.ones(start.shape[-2:]), angles_deg, shape)

    def gradient(x: Array) -> Array:
        drawn = backproject(x, angles_deg, shape) / jnp.broadcast_to(
            jnp.maximum(crossings, 1e-6), images.shape
        )
        return mean_along_lines(drawn - images, angles_deg, offsets)

    return start, gradient
