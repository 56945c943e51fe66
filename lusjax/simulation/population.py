"""The ranges from which a data set's anatomies are drawn."""

from dataclasses import field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lusjax.errors import SettingsError
from lusjax.settings import Share, checked
from lusjax.simulation.anatomy import AnatomySettings
from lusjax.simulation.anatomy.foam import FoamModel, FoamSettings
from lusjax.simulation.anatomy.tile import Place
from lusjax.simulation.anatomy.tissues import Tissues
from lusjax.simulation.anatomy.wall import WallSettings
from lusjax.simulation.noise import Noise
from lusjax.simulation.variety import (
    Detail,
    Range,
    Sections,
    Sickness,
    check_draws,
    detailed,
    ranges,
    sickened,
)

_GOLDEN_RATIO = (5**0.5 - 1) / 2
_SHAPE = ("tilt_deg", "curvature_per_m", "undulation_m")
_LAYERS = ("pleura_depth_m", "pleura_thickness_m", "skin_m", "fat_share")
_SIZES = ("alveolus_m", "septum_m", "elongation")
_IRREGULARITIES = ("vessels", "ducts", "thick_septa")
_OF_THE_LUNG = (
    *_SIZES,
    *_IRREGULARITIES,
    "aeration_percent",
    "foam_model",
    "patchy",
    "broken_pleura_share",
    "flooded_share",
    "clumping",
    "roughness_m",
)


class Subject(NamedTuple):
    """One draw. `parameters` is the same draw as flat names and values, by which results can be grouped."""

    anatomy: AnatomySettings
    seed: int
    focus_error_m: float
    parameters: dict[str, Any]
    place: Place | None = None  # on a lung that other subjects have too


@checked
class Population:
    """The anatomies of a data set. Each pair is the range of a uniform draw, for the setting of that name.

    Give both ends the same value to fix it. Aerations are spread evenly over their range, so that a small set
    covers it too; a draw under 1 becomes 0. A strip takes the slope of a random part of its curved pleura, so
    strips meet the same slopes as whole scans. Adding sickness or sections leaves the rest of each scan's
    draw as it was.

    Attributes:
        patchy_share: The share of the lungs that are patchy.
    """

    aeration_percent: Range = (10, 90)
    patchy_share: Share = 0.5
    pleura_depth_m: Range = (0.01, 0.03)
    pleura_thickness_m: Range = (0.05e-3, 0.35e-3)
    skin_m: Range = (0.8e-3, 2.2e-3)
    fat_share: Range = (0.1, 0.6)
    flat_share: Share = 0.2  # the share of pleuras with no tilt, curvature or undulation
    tilt_deg: Range = (-8, 8)
    curvature_per_m: Range = (0, 15)
    undulation_m: Range = (0, 0.15e-3)
    foam_models: tuple[FoamModel, ...] = ("voronoi", "field", "bubbles")
    alveolus_m: Range = (65e-6, 140e-6)
    septum_m: Range = (8e-6, 35e-6)
    elongation: Range = (0.7, 1.4)
    regular_share: Share = 0.3  # the share of foams with no vessels, ducts or thick septa
    vessels: Range = (0, 0.04)
    ducts: Range = (0, 0.15)
    thick_septa: Range = (0, 0.04)
    tissues: Tissues = field(default_factory=Tissues)
    tissue_spread: float = 1.0
    focus_error_m: Range = (-3e-3, 3e-3)  # the focus's depth less the pleura's
    sickness: Sickness = field(default_factory=Sickness)
    sections: Sections = field(default_factory=Sections)
    detail: Detail = field(default_factory=Detail)

    def __post_init__(self) -> None:
        SettingsError.unless(self.foam_models, "foam_models is empty")
        check_draws(self)
        # Refuse now what would otherwise stop a run at some later index.
        self.corners()
        for model in self.foam_models:
            FoamSettings(model, self.alveolus_m[0], self.septum_m[1])
        focus_m = self.pleura_depth_m[0] + self.focus_error_m[0]
        SettingsError.unless(
            focus_m >= 1e-3, f"focus_error_m could put the focus at {focus_m:g} m; the least is 0.001"
        )

    def draw(self, noise: Noise, index: int, slide_m: float = 0.0, dimensions: int | None = None) -> Subject:
        """Subject number `index`. A strip may lie up to `slide_m` from the middle of its curved pleura.

        Args:
            dimensions: 2 or 3 for smooth air. None is for the staircase, which has no `detail`.
        """
        rng = noise.child(str(index)).generator()
        values: dict[str, Any] = {name: rng.uniform(*ends) for name, ends in ranges(self).items()}
        # Steps of the golden ratio cover the aeration's range evenly, however few the scans.
        place = (noise.generator().random() + index * _GOLDEN_RATIO) % 1
        percent = float(np.interp(place, (0, 1), self.aeration_percent))
        values["aeration_percent"] = percent if percent >= 1 else 0.0
        values["foam_model"] = self.foam_models[rng.integers(len(self.foam_models))]
        values["patchy"] = rng.random() < self.patchy_share
        slope = np.tan(np.radians(values["tilt_deg"])) + values["curvature_per_m"] * slide_m * rng.uniform(
            -1, 1
        )
        values["tilt_deg"] = float(np.clip(np.degrees(np.arctan(slope)), -30, 30))
        for names, share in ((_SHAPE, self.flat_share), (_IRREGULARITIES, self.regular_share)):
            if rng.random() < share:
                values |= dict.fromkeys(names, 0.0)
        values["anatomy_seed"] = int(rng.integers(2**53))
        values |= self.sickness.draw(noise.child(f"{index}/sickness").generator())
        if dimensions:
            values |= self.detail.draw(noise.child(f"{index}/detail").generator(), dimensions)
        anatomy = self._anatomy(values)
        values |= self.sections.draw(noise.child(f"{index}/section").generator())
        return Subject(anatomy, values["anatomy_seed"], values["focus_error_m"], values)

    def over_lung(self, subject: Subject, donor: Subject) -> Subject:
        """`subject`, whose lung is a random part of the `donor`'s."""

        def is_lung(name: str) -> bool:
            return name in _OF_THE_LUNG or name.startswith("section")

        values = {name: value for name, value in subject.parameters.items() if not is_lung(name)}
        values |= {name: value for name, value in donor.parameters.items() if is_lung(name)}
        generated = values | {"foam_model": donor.anatomy.foam.model}
        y, x = Noise(subject.seed, "place").generator().random(2)
        return subject._replace(
            anatomy=self._anatomy(generated),
            parameters=values | {"lung_seed": donor.seed},
            place=Place(donor.seed, y, x),
        )

    def corners(self) -> list[AnatomySettings]:
        """The low end of every range with the slowest tissues, and the high end with the fastest."""
        corners = []
        for side in (0, 1):
            values: dict[str, Any] = {name: ends[side] for name, ends in ranges(self).items()}
            values |= {"foam_model": self.foam_models[0], "patchy": True}
            self._anatomy(values)  # also as it is when healthy
            anatomy = self._anatomy(values | self.sickness.corner(side))
            tissues = self.tissues.varied(self.tissue_spread, partial(float, side))
            corners.append(replace(anatomy, tissues=tissues, tissue_spread=0))
        return corners

    def _anatomy(self, values: dict[str, Any]) -> AnatomySettings:
        anatomy = AnatomySettings(
            values["aeration_percent"],
            values["patchy"],
            wall=WallSettings(**{name: values[name] for name in _LAYERS + _SHAPE}),
            foam=FoamSettings(
                values["foam_model"], **{name: values[name] for name in _SIZES + _IRREGULARITIES}
            ),
            tissues=self.tissues,
            tissue_spread=self.tissue_spread,
        )
        return detailed(sickened(anatomy, values), values)
