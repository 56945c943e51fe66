"""The named parameters of the cues, with their shipped values."""

from dataclasses import asdict
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import struct


@struct.dataclass
class CueParameters:
    """All are positive. Levels are shares of the pleura's echo, on the standard grey scale of `blines.tone`.

    Times are in seconds, and widths in beams of a grid of 96. A `min_` is where a smooth gate is half open. A
    `_floor` is added to a measurement, so that noise does not decide a ratio. A `_weight` scales one cue.
    """

    # Every cue
    steadying_s: float = 0.04  # over which the frames are averaged
    min_echo: float = 0.38  # of the pleura that a line starts on
    min_side_beams: float = 9.0  # from the sector's side, whose own edge passes for a line's
    min_lung_depth: float = 0.38  # share of the beams' length; over less, the pleura's glow looks like a band
    # Ridges and edges
    min_reach: float = 0.12  # the level in the far half over that near the pleura
    coherence_power: float = 1.0  # how much stripes that run on sideways, as A-lines do, count against a line
    side_height: float = 0.35  # of a line, at which its sides are drawn
    # Ridges
    stripe_discount: float = 2.7  # in a picture, the troughs between stripes are compared
    line_beams: float = 1.0  # a thin line's standard deviation
    broad_weight: float = 0.35  # a broad ridge counts for less, being more like the column between ribs
    contrast_floor: float = 0.02  # of a ridge's height over its flanks
    stripe_floor: float = 0.005  # of the stripes along a ridge
    ridge_floor: float = 0.002  # of a ridge's height near the pleura
    min_ridge: float = 0.005  # the height of the crest
    min_deep_ridge: float = 0.15  # the deep part's height over the upper part's
    min_echo_beside: float = 0.6  # of the pleura, on one side at least
    still_weight: float = 0.44  # of a ridge that stays put in a clip, as in a held breath
    picture_weight: float = 0.93  # of a ridge in a single picture
    # Moving ridges
    flicker_weight: float = 0.0138  # of a ridge that comes and goes
    flicker_s: float = 0.2  # a quicker change is flicker
    flicker_floor: float = 0.002  # of a ridge's change with time
    flicker_power: float = 0.8  # how much that change counts
    still_s: float = 2.0  # what lasts this long counts as always there
    usual_spread: float = 0.6  # what is always there lies so many mean deviations under the mean
    # Edges
    edge_weight: float = 1.25  # of a pair of edges
    edge_floor: float = 0.008  # of the stripes between them
    min_wall_depth: float = 0.12  # as a share of the beams' length
    min_moving_ridge: float = 0.8  # the strength of one nearby, at which edges count in full
    still_edge_weight: float = 0.58  # of edges with none
    # White lung
    white_weight: float = 0.8  # of merged lines
    band_beams: float = 1.5  # over which the level is averaged
    band_s: float = 0.1  # over which the signs are averaged
    white_over_echo: float = 0.45  # the least level at mid-depth
    white_over_wall: float = 1.12  # the same, over the wall's
    white_reach: float = 0.55  # the least level in the deep third, over the upper third's
    white_layering: float = 0.044  # the most layering, over the level
    white_slack: float = 0.12  # how far three good signs make up for a poor one
    white_power: float = 3.0  # how steeply the strength rises with the weakest sign

    def variables(self) -> dict[str, Any]:
        """As they are trained and stored: logarithms, so that each stays positive and moves by a ratio."""
        return {"params": {name: np.log(np.array(value, np.float32)) for name, value in asdict(self).items()}}

    @classmethod
    def from_variables(cls, variables: dict[str, Any]) -> "CueParameters":
        """The inverse of `variables`."""
        values: dict[str, Any] = {name: jnp.exp(value) for name, value in variables["params"].items()}
        return cls(**values)
