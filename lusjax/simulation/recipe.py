"""A data set's settings, which decide each of its scans from the index alone."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from lusjax.errors import SettingsError
from lusjax.scan import Probe
from lusjax.simulation.acquisition import LUNA_WINDOW_S, Acquisition
from lusjax.simulation.noise import Noise
from lusjax.simulation.population import Population, Subject
from lusjax.simulation.variety import Probes

_LONGEST_RECORD_S = 200e-6  # a sector's outer beams meet the pleura far later than the paper's record ends


@dataclass(frozen=True)
class SplitSettings:
    """How many of each run of consecutive scans go to each split."""

    training: int = 8
    validation: int = 1
    test: int = 1

    def __post_init__(self) -> None:
        counts = tuple(vars(self).values())
        SettingsError.unless(
            min(counts) >= 0 and 0 < sum(counts) <= 1000,
            f"the split is {counts}; it must be whole numbers from 0, which add up to between 1 and 1000",
        )


@dataclass(frozen=True)
class DatasetSettings:
    """Everything about a data set but its size, which can grow.

    With many probes, give `scans_a_setup` 40 or more. It must be 1, or a multiple of `scans_a_lung`.

    Attributes:
        scans_a_setup: This many scans in a row share their probe and their wall's thickness. They then share
            the solver's compiled code too, which takes longer to compile than five strips take to solve.
        scans_a_lung: In 3-D, this many scans in a row share one lung, which is solved once. Each has its own
            wall, focus and tilt, and its own place on that lung. They are all in one split.
        dimensions: 2 or 3.
        seed: With its split and its number, this decides each scan.
    """

    seed: int = 0
    solver: Literal["hybrid", "full"] = "hybrid"
    whole_record: bool = False  # keep the whole record. Otherwise it ends with LUNA's window
    split: SplitSettings = field(default_factory=SplitSettings)
    population: Population = field(default_factory=Population)
    acquisition: Acquisition = field(default_factory=Acquisition)
    probes: Probes = field(default_factory=Probes)
    scans_a_setup: int = 1
    dimensions: int = 2
    scans_a_lung: int = 1

    def __post_init__(self) -> None:
        SettingsError.unless(self.seed >= 0, f"the seed is {self.seed}; it must not be negative")
        SettingsError.unless(self.scans_a_setup >= 1, "scans_a_setup must be at least 1")
        SettingsError.unless(self.dimensions in (2, 3), f"dimensions is {self.dimensions}; it must be 2 or 3")
        SettingsError.unless(
            self.scans_a_lung == 1 or (self.scans_a_lung > 1 and self.dimensions == 3),
            f"scans_a_lung is {self.scans_a_lung}; it must be 1, or more in 3-D",
        )
        SettingsError.unless(
            self.scans_a_setup == 1 or self.scans_a_setup % self.scans_a_lung == 0,
            "scans_a_setup must be a multiple of scans_a_lung",
        )
        SettingsError.unless(
            self.solver in ("hybrid", "full"), f"the solver is {self.solver!r}; it must be hybrid or full"
        )
        SettingsError.unless(
            not self.acquisition.focus_error_m,
            "acquisition.focus_error_m is drawn for each scan; give its range as population.focus_error_m",
        )
        SettingsError.unless(
            not self.whole_record or self.acquisition.after_pleura_s is None,
            "whole_record and acquisition.after_pleura_s contradict each other; give one",
        )
        for focus_error_m in self.population.focus_error_m:
            for probe in self.probe_names:
                self.acquisition_with(focus_error_m, probe)

    @property
    def probe_names(self) -> list[str | None]:
        """The names of the probes that are drawn. None stands for the acquisition's own."""
        return list(self._acquisitions) or [None]

    def split_of(self, index: int) -> str:
        """The splits take turns, so that even three scans fill all three."""
        return self._turns[index // self.scans_a_lung % len(self._turns)]

    def probe_of(self, index: int) -> str | None:
        """One of `probe_names`."""
        names = self.probe_names
        if len(names) == 1:
            return names[0]
        if self.scans_a_setup > 1:  # few draws would leave some probes out, so they take turns
            order = Noise(self.seed, "probe order").generator().permutation(len(names))
            return names[order[index // self.scans_a_setup % len(names)]]
        return names[Noise(self.seed, f"probe/{index // self.scans_a_lung}").generator().integers(len(names))]

    def subject(self, index: int) -> Subject:
        """The split is part of the seed, so no test anatomy is a training one in any other data set."""
        split, acquisition = self.split_of(index), self.acquisition
        slide_m = max(Acquisition.events - acquisition.events, 0) * acquisition.probe.pitch_m / 2
        rounds, turn = divmod(index // self.scans_a_lung, len(self._turns))
        number_in_split = rounds * self._turns.count(split) + self._turns[:turn].count(split)
        population = self._setup_population(index // self.scans_a_setup)
        dimensions = self.dimensions if acquisition.numerics.air_surfaces == "smooth" else None
        subject = population.draw(Noise(self.seed, split), number_in_split, slide_m, dimensions)
        if self.scans_a_lung > 1:
            own = population.draw(Noise(self.seed, f"{split}/walls"), index, slide_m, dimensions)
            subject = population.over_lung(own, donor=subject)
        parameters = {"index": index, "split": split} | subject.parameters
        if probe := self.probe_of(index):
            parameters["probe"] = probe
        return subject._replace(parameters=parameters)

    def acquisition_with(self, focus_error_m: float, probe: str | None = None) -> Acquisition:
        """One scan's acquisition. At another frequency, LUNA's window keeps its number of periods."""
        acquisition = self._acquisitions[probe] if probe else self.acquisition
        after_s = acquisition.after_pleura_s
        if after_s is None and not self.whole_record:
            after_s = LUNA_WINDOW_S * (Probe.center_frequency_hz / acquisition.probe.center_frequency_hz)
        return replace(acquisition, focus_error_m=focus_error_m, after_pleura_s=after_s)

    def _setup_population(self, setup: int) -> Population:
        if self.scans_a_setup == 1:
            return self.population
        depth_m = Noise(self.seed, f"depth/{setup}").generator().uniform(*self.population.pleura_depth_m)
        return replace(self.population, pleura_depth_m=(depth_m, depth_m))

    @cached_property
    def _acquisitions(self) -> dict[str, Acquisition]:
        usual = self.acquisition
        if usual.record_s == Acquisition.record_s and not self.whole_record:
            usual = replace(usual, record_s=_LONGEST_RECORD_S)  # a limit: each ends with LUNA's window
        return self.probes.acquisitions(usual, Noise(self.seed, "probes"))

    @cached_property
    def _turns(self) -> list[str]:
        turns = [(turn / count, name) for name, count in vars(self.split).items() for turn in range(count)]
        return [name for _, name in sorted(turns, key=lambda turn: turn[0])]
