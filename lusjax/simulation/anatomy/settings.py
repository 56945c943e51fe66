"""What a user can say about an anatomy."""

from dataclasses import field
from functools import partial
from typing import Annotated

from lusjax.errors import SettingsError
from lusjax.settings import Share, between, checked
from lusjax.simulation.anatomy.foam import FoamSettings
from lusjax.simulation.anatomy.pockets import Patch
from lusjax.simulation.anatomy.ribs import RibSettings
from lusjax.simulation.anatomy.tissues import Tissues
from lusjax.simulation.anatomy.wall import WallSettings

OPAQUE_PERCENT = 10  # a lung with less air may let sound through


@checked
class AnatomySettings:
    """Everything about an anatomy but its seed.

    Attributes:
        flooded_share: The share of the lost air that goes by flooding whole alveoli. The rest goes by
            thickening their walls. It needs smooth air surfaces.
        roughness_m: The root mean square of the bumps, an alveolus wide, on the lung's smooth surface. Real
            lung's is not known, and the default is our choice.
        elevation_tilt_deg: The tilt of a 3-D lung's surface, out of the scan's plane.
        aeration_percent: The mean air in the mapped band under the pleura: 0, or 1 to 100. None leaves the
            foam healthy. A value between 0 and 1 is refused, as it is probably a fraction. So is one that
            `patches` put out of reach.
        patchy: Adds random de-aerated pockets, 1 to 5 mm wide and 1.5 to 6 mm deep.
        patches: Pockets that you place, each with `x_m` (0), `width_m` (0.002), `depth_m` (0.002) and
            `aeration_percent` (15).
        tissue_spread: 0 keeps `tissues`. At 1, as in a data set, each seed scales each soft tissue's speed by
            ±1.5%, density by ±2%, attenuation by 0.35 to 1.3, exponent by 1 to 1.1, B/A by 0.8 to 1.15 and
            speckle by 0.5 to 1.6.
        broken_pleura_share: The share of the pleura's length that has gaps, over airless pockets 1 to 3 mm
            wide and 0.8 to 2.2 mm deep. `aeration_percent` is then that of the lung between them, and the
            truth's percent is lower.
    """

    aeration_percent: float | None = None
    patchy: bool = False
    patches: tuple[Patch, ...] = ()
    wall: WallSettings = field(default_factory=WallSettings)
    foam: FoamSettings = field(default_factory=FoamSettings)
    tissues: Tissues = field(default_factory=Tissues)
    tissue_spread: float = 0.0
    # fluid under the wall, so that the lung starts this much deeper
    effusion_m: Annotated[float, between(0, 0.06)] = 0.0
    broken_pleura_share: Annotated[float, between(0, 0.7)] = 0.0
    ribs: RibSettings = field(default_factory=RibSettings)
    flooded_share: Share = 0.0
    roughness_m: Annotated[float, between(0, 40e-6)] = 5e-6
    elevation_tilt_deg: Annotated[float, between(-10, 10)] = 0.0

    def __post_init__(self) -> None:
        percent, spread = self.aeration_percent, self.tissue_spread
        SettingsError.unless(
            percent in (None, 0) or 1 <= (percent or 0) <= 100,
            f"the aeration is {percent}%; it must be 0, or from 1 to 100: a percent, not a fraction",
        )
        SettingsError.unless(0 <= spread <= 2, f"tissue_spread is {spread:g}; it must be from 0 to 2")
        for place in (0, 1):  # no seed may take a tissue out of its limits
            self.tissues.varied(spread, partial(float, place))

    @property
    def lets_sound_through(self) -> bool:
        return self.aeration_percent is not None and self.aeration_percent < OPAQUE_PERCENT
