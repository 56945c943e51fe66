"""What a data set can draw beyond a generated lung under one probe: sickness, real sections and probes.

Each has a random stream of its own, so that adding one leaves the rest of every draw as it was.
"""

from dataclasses import fields, replace
from typing import Annotated, Any

import numpy as np

from lusjax.errors import SettingsError
from lusjax.scan import FINDINGS, SOUND_SPEED_M_S, Probe
from lusjax.settings import Share, between, checked
from lusjax.simulation.acquisition import Acquisition
from lusjax.simulation.anatomy import AnatomySettings
from lusjax.simulation.anatomy.ribs import RibSettings
from lusjax.simulation.noise import Noise

Range = tuple[float, float]

_SAMPLES_A_PERIOD = 4
_LEAST_ELEMENTS = 128


def ranges(settings: Any) -> dict[str, Range]:
    """The fields of a dataclass that are the two ends of a uniform draw."""
    return {each.name: getattr(settings, each.name) for each in fields(settings) if each.type == Range}


def check_draws(settings: Any) -> None:
    """Refuse a range that is not [low, high]."""
    for name, (low, high) in ranges(settings).items():
        SettingsError.unless(
            -np.inf < low <= high < np.inf, f"{name} is [{low:g}, {high:g}]; it must be [low, high]"
        )


@checked
class Sickness:
    """The share of the subjects that has each finding, and the ranges of its sizes.

    A subject may have several, but not both a consolidation and a pneumothorax.

    Ribs lie at a random offset, so a strip may miss them.
    """

    consolidation: Share = 0.0
    pneumothorax: Share = 0.0
    effusion: Share = 0.0
    thick_pleura: Share = 0.0
    broken_pleura: Share = 0.0
    ribs: Share = 0.0
    effusion_m: Range = (1e-3, 12e-3)
    thick_pleura_m: Range = (0.5e-3, 1.5e-3)
    pleura_roughness_m: Range = (0.03e-3, 0.15e-3)  # of a thick pleura
    broken_pleura_share: Range = (0.15, 0.5)
    rib_spacing_m: Range = (0.022, 0.034)
    rib_width_m: Range = (0.009, 0.015)
    rib_thickness_m: Range = (0.004, 0.007)

    def __post_init__(self) -> None:
        check_draws(self)
        SettingsError.unless(
            self.consolidation + self.pneumothorax <= 1, "consolidation and pneumothorax add up to over 1"
        )
        RibSettings(spacing_m=self.rib_spacing_m[0], width_m=self.rib_width_m[1])

    def draw(self, rng: np.random.Generator) -> dict[str, Any]:
        """The values that a subject's findings set. A healthy one has none."""
        sizes = {name: rng.uniform(*ends) for name, ends in ranges(self).items()}
        chances = dict(zip(FINDINGS, rng.random(len(FINDINGS)), strict=True))
        chances["pneumothorax"] = 1 - chances["consolidation"]
        held = [name for name in FINDINGS if chances[name] < getattr(self, name)]
        return _sick_values(held, sizes, rib_place=rng.random())

    def corner(self, side: int) -> dict[str, Any]:
        """Every finding that may be drawn, at the low or the high end of its sizes."""
        sizes = {name: ends[side] for name, ends in ranges(self).items()}
        return _sick_values([name for name in FINDINGS if getattr(self, name)], sizes, rib_place=0.5)


def _sick_values(findings: list[str], sizes: dict[str, float], rib_place: float) -> dict[str, Any]:
    rib_sizes = {name: size for name, size in sizes.items() if name.startswith("rib_")}
    changes: dict[str, dict[str, float]] = {
        "consolidation": {"aeration_percent": 0.0},
        "pneumothorax": {"aeration_percent": 100.0},
        "effusion": {"effusion_m": sizes["effusion_m"]},
        "thick_pleura": {
            "pleura_thickness_m": sizes["thick_pleura_m"],
            "pleura_roughness_m": sizes["pleura_roughness_m"],
        },
        "broken_pleura": {"broken_pleura_share": sizes["broken_pleura_share"]},
        "ribs": {**rib_sizes, "rib_x_m": (rib_place - 0.5) * sizes["rib_spacing_m"]},
    }
    return {name: value for finding in findings for name, value in changes[finding].items()}


def sickened(anatomy: AnatomySettings, values: dict[str, Any]) -> AnatomySettings:
    """`anatomy` with the settings that only `Sickness` draws."""
    ribs = {name.removeprefix("rib_"): value for name, value in values.items() if name.startswith("rib_")}
    return replace(
        anatomy,
        wall=replace(anatomy.wall, pleura_roughness_m=values.get("pleura_roughness_m", 0.0)),
        effusion_m=values.get("effusion_m", 0.0),
        broken_pleura_share=values.get("broken_pleura_share", 0.0),
        ribs=RibSettings(present=bool(ribs), **ribs),
    )


@checked
class Detail:
    """Draws that need smooth air surfaces. The last four apply only to 3-D lungs.

    Attributes:
        flooding: The share of the subjects in which whole alveoli flood, by `flooded_share`.
        even_share: The share of the subjects whose lung surface has no roughness.
        level_share: The share of the subjects with no tilt out of the scan's plane.
        height_m, elevation_focus_m: The ranges for probes whose own height and lens are not known.
    """

    flooding: Share = 0.5
    flooded_share: Range = (0.3, 1.0)
    clumping: Range = (0.5, 2.0)
    even_share: Share = 0.25
    roughness_m: Range = (2e-6, 12e-6)
    level_share: Share = 0.3
    elevation_tilt_deg: Range = (-6, 6)
    height_m: Range = (3e-3, 8e-3)
    elevation_focus_m: Range = (0.012, 0.03)

    def __post_init__(self) -> None:
        check_draws(self)
        for side in (0, 1):
            ends = {name: ends[side] for name, ends in ranges(self).items()}
            detailed(AnatomySettings(), ends)
            Probe(height_m=ends["height_m"], elevation_focus_m=ends["elevation_focus_m"])

    def draw(self, rng: np.random.Generator, dimensions: int) -> dict[str, Any]:
        """The values of one subject."""
        values = {name: rng.uniform(*ends) for name, ends in ranges(self).items()}
        zeros = {
            "flooded_share": 1 - self.flooding,
            "roughness_m": self.even_share,
            "elevation_tilt_deg": self.level_share,
        }
        values |= {name: 0.0 for name, share in zeros.items() if rng.random() < share}
        of_3d = "elevation_tilt_deg", "height_m", "elevation_focus_m"
        return {name: value for name, value in values.items() if dimensions == 3 or name not in of_3d}


def detailed(anatomy: AnatomySettings, values: dict[str, Any]) -> AnatomySettings:
    """`anatomy` with any settings that `Detail` drew."""
    drawn = {
        name: values[name]
        for name in ("flooded_share", "roughness_m", "elevation_tilt_deg")
        if name in values
    }
    foam = replace(anatomy.foam, clumping=values.get("clumping", anatomy.foam.clumping))
    return replace(anatomy, foam=foam, **drawn)


@checked
class Sections:
    """Histology sections, which take the generated foam's place in `share` of the subjects.

    A data set records the files' names, and is not resumed with others. Its splits share the sections, so
    hold some out by name.

    Attributes:
        files: Names or patterns, such as "*.tif", of the pictures in `folder`.
        pixel_m: A range wider than the true size stretches the same shapes to other alveolar sizes.
        depth_m, across_m: Where in its section a lung starts: under the surface, and from the middle. Sound
            meets only the top alveoli, so wide ranges make many lungs of one section.
        folder: Relative to where the command runs.
    """

    share: Share = 0.0
    folder: str = ""
    files: tuple[str, ...] = ("*",)
    pixel_m: Range = (5e-6, 5e-6)
    depth_m: Range = (0, 0)
    across_m: Range = (0, 0)

    def __post_init__(self) -> None:
        check_draws(self)
        SettingsError.unless(self.files, "the sections' files is empty")
        SettingsError.unless(
            bool(self.share) == bool(self.folder), "sections need both a folder and a share above 0"
        )

    def draw(self, rng: np.random.Generator) -> dict[str, Any]:
        """The values that name a subject's section, if it has one."""
        if rng.random() >= self.share:
            return {}
        name = self.files[rng.integers(len(self.files))]
        drawn = {f"section_{key}": rng.uniform(*ends) for key, ends in ranges(self).items()}
        return {"foam_model": "histology", "section": name} | drawn


@checked
class Probes:
    """The probes from which each scan draws one. With none, every scan has the acquisition's own.

    They are a fixed few, since the solver is compiled for each.

    A sector's outer beams meet the pleura late, so their records may last up to 200 µs, unless `whole_record`
    or `acquisition.record_s` is set. A made-up probe is sampled at four times its frequency.

    Attributes:
        names: The named probes to draw from, such as "L7-4".
        linear: How many linear probes are made up. Their frequencies are evenly spaced over the range, each
            has one of `apertures`, and the rest is drawn from the ranges.
        apertures: The numbers of elements that the made-up probes' beams use, in turn.
        cycles: The range of their pulses' lengths, in periods.
    """

    names: tuple[str, ...] = ()
    linear: Annotated[int, between(0, 1000)] = 0
    frequency_hz: Range = (3e6, 8e6)
    pitch_wavelengths: Range = (0.6, 1.25)
    apertures: tuple[int, ...] = (32, 48, 64)
    bandwidth: Range = (0.5, 0.95)
    cycles: Range = (1.5, 3.5)

    def __post_init__(self) -> None:
        check_draws(self)
        SettingsError.unless(self.apertures, "apertures is empty")
        SettingsError.unless(self.frequency_hz[0] > 0, "frequency_hz must be positive")

    def acquisitions(self, usual: Acquisition, noise: Noise) -> dict[str, Acquisition]:
        """`usual` with each probe, under a name that tells them apart."""
        found = {name.upper(): usual.with_probe(name) for name in self.names}
        for number, frequency_hz in enumerate(np.linspace(*self.frequency_hz, self.linear).tolist()):
            rng, aperture = noise.child(str(number)).generator(), self.apertures[number % len(self.apertures)]
            probe = Probe(
                elements=max(_LEAST_ELEMENTS, aperture + usual.events - 1),
                pitch_m=rng.uniform(*self.pitch_wavelengths) * SOUND_SPEED_M_S / frequency_hz,
                center_frequency_hz=frequency_hz,
                bandwidth=rng.uniform(*self.bandwidth),
            )
            found[f"linear {number + 1}, {frequency_hz / 1e6:.2f} MHz"] = replace(
                usual,
                probe=probe,
                aperture=aperture,
                cycles=rng.uniform(*self.cycles),
                sampling_frequency_hz=_SAMPLES_A_PERIOD * frequency_hz,
            )
        return found
