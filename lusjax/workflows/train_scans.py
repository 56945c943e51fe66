"""The simulated scans that the chest wall network and LUNA are trained on."""

from dataclasses import dataclass, replace
from pathlib import Path

import jax

from lusjax.errors import SettingsError
from lusjax.io.progress import slow_progress
from lusjax.settings import changed_default, stored_settings
from lusjax.simulation.acquisition import Acquisition
from lusjax.simulation.recipe import DatasetSettings, SplitSettings
from lusjax.workflows.dataset import make_dataset

_STRIPS = DatasetSettings(split=SplitSettings(4, 1, 1), acquisition=Acquisition(events=16))
_QUICK_STRIPS = replace(_STRIPS, scans_a_setup=12)  # Each new depth of wall costs a compilation.


@dataclass(frozen=True)
class ScanSettings:
    """Where examples come from.

    Attributes:
        generated, dataset: The size and the settings of the set that is made when there is no `--data`.
        most_training: LUNA is trained on only this many training scans, from the first. 0 takes them all.
    """

    generated: int = 120
    dataset: DatasetSettings = changed_default(_QUICK_STRIPS, formerly=stored_settings(_STRIPS, {}))
    most_training: int = 0

    def __post_init__(self) -> None:
        SettingsError.unless(self.generated >= 3, "generated must be at least 3")
        SettingsError.unless(self.most_training >= 0, "most_training must not be negative")


def generate(folder: Path, settings: ScanSettings) -> Path:
    """Make the small set, or what `folder` lacks of it."""
    SettingsError.unless(jax.process_count() == 1, "several hosts need --data; make it with lusjax dataset")
    with slow_progress("simulating events") as update:
        make_dataset(
            folder,
            settings.generated,
            settings.dataset,
            progress=lambda n, total: update(advance=n, total=total),
        )
    return folder
