"""The Radon-based neighbour reconstruction (RNR) loss, which needs no clean picture and no label."""

from dataclasses import dataclass

import jax.numpy as jnp
from jaxtyping import Array, Float

from lusjax.errors import SettingsError


@dataclass(frozen=True)
class RNRLoss:
    """Eq. 8, summed over the estimates: squared error plus `cauchy_weight` (λ) times the mean of Eq. 7.

    Attributes:
        cauchy_weight: λ, the weight of the Cauchy prior.
        gamma: γ, which scales the squared samples in that prior.
    """

    cauchy_weight: float = 0.01
    gamma: float = 0.5

    def __post_init__(self) -> None:
        SettingsError.unless(
            self.cauchy_weight >= 0 and self.gamma >= 0, "cauchy_weight and gamma must not be negative"
        )

    def __call__(
        self,
        estimates: Float[Array, "layer *batch offset angle"],
        target: Float[Array, "*batch offset angle"],
    ) -> Float[Array, ""]:
        cauchy = jnp.log1p(self.gamma * estimates**2)
        return len(estimates) * jnp.mean((estimates - target[None]) ** 2 + self.cauchy_weight * cauchy)
