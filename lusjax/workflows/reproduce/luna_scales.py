"""The LUNA paper at three scales: its data, its network and ours, and the arms of the trial between them."""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import jax

from lusjax.aeration.luna import Luna, LunaSettings
from lusjax.errors import SettingsError
from lusjax.settings import merge_settings
from lusjax.simulation.recipe import DatasetSettings
from lusjax.training.arithmetic import xla_macs
from lusjax.workflows.reproduce.costs import duration, training_cost
from lusjax.workflows.train_luna import PAPER, FineTuning, LunaTraining, Recipe

PAPER_DATASET = merge_settings(
    DatasetSettings(),
    {
        "seed": 2025,
        "whole_record": True,
        "split": {"training": 7, "validation": 1, "test": 2},
        "population": {"patchy_share": 0, "flat_share": 0.5, "tissue_spread": 0, "focus_error_m": (0, 0)},
        "acquisition": {"numerics": {"air_surfaces": "staircase"}},
    },
)
"""The paper's population, as in configs/datasets/luna-paper.toml."""
PAPER_SCANS = 14_500

OPERATOR, NO_OPERATOR, FEATURES = "The paper's LUNA", "No operator", "lusjax's features"
NO_SEGMENTATION, NO_MASKS = "No segmentation", "No masks"
SECONDS_A_RECORD_S = 1300  # to simulate and store a second of record by the hybrid solver, on two cores
MOST_STEPS_FACTOR = 16  # beyond which a cheap network's time goes on loading its examples, not on arithmetic


class Arm(NamedTuple):
    """One run of the trial, on a `share` of the training scans."""

    name: str
    share: float
    recipe: Recipe

    @property
    def stem(self) -> str:
        """The name of its folder."""
        words = self.name.lower().replace("'", "").split()
        return "-".join([*words, f"share{self.share:g}", f"seed{self.recipe.training.seed}"])


@dataclass(frozen=True)
class Scale:
    """The size of a reproduction.

    Attributes:
        dataset, scans: What is simulated, where no data set is given.
        whole_scans: So many more, of the paper's 128 events, where those are only strips. Three in four are
            for the test, and the others for validation.
        paper, ours: The recipes of the paper's network and of lusjax's own. The first's `chestwall` is
            trained for both, unless it names `chestwall_weights`.
        trial_steps: Of the paper's network in each run of the trial. Cheaper networks take more, for as much
            arithmetic.
        trial_shares: Of the training scans. The ablations use the largest.
    """

    dataset: DatasetSettings
    scans: int
    paper: Recipe
    ours: Recipe
    trial_steps: int
    trial_seeds: tuple[int, ...] = (0, 1, 2)
    trial_shares: tuple[float, ...] = (0.1, 0.3, 1.0)
    whole_scans: int = 0

    def __post_init__(self) -> None:
        SettingsError.unless(self.whole_scans >= 0, "whole_scans must not be negative")
        SettingsError.unless(self.scans >= 10, "scans must be at least 10")
        SettingsError.unless(self.trial_steps >= 1, "trial_steps must be at least 1")
        SettingsError.unless(self.trial_seeds, "trial_seeds must not be empty")
        SettingsError.unless(
            self.trial_shares and all(0 < share <= 1 for share in self.trial_shares),
            "trial_shares must be above 0, and at most 1",
        )

    @property
    def datasets(self) -> dict[str, tuple[DatasetSettings, int]]:
        """The settings and the size of each, by its folder."""
        if not self.whole_scans:
            return {"data": (self.dataset, self.scans)}
        whole = {
            "seed": self.dataset.seed + 1,
            "scans_a_setup": 1,
            "split": {"training": 0, "validation": 1, "test": 3},
            "acquisition": {"events": PAPER_DATASET.acquisition.events},
        }
        return {
            "data/strips": (self.dataset, self.scans),
            "data/whole": (merge_settings(self.dataset, whole), self.whole_scans),
        }

    def arms(self, training_scans: int) -> list[Arm]:
        """The trial's runs. Those in a row share their compiled code."""
        paper, largest = self.paper, [max(self.trial_shares)]
        unsegmented = {"segmentation": False, "lead_periods": 32}
        variants = {
            OPERATOR: (paper, self.trial_shares),
            NO_OPERATOR: (merge_settings(paper, {"network": {"layers": 0}}), self.trial_shares),
            FEATURES: (self.ours, self.trial_shares),
            NO_SEGMENTATION: (merge_settings(paper, {"network": unsegmented}), largest),
            NO_MASKS: (
                merge_settings(paper, {"augmentation": {"masked_time": 0, "masked_traces": 0}}),
                largest,
            ),
        }
        return [
            Arm(name, share, self._in_trial(recipe, seed, max(1, round(share * training_scans))))
            for name, (recipe, shares) in variants.items()
            for seed in self.trial_seeds
            for share in sorted(set(shares))
        ]

    def _in_trial(self, recipe: Recipe, seed: int, scans: int) -> Recipe:
        cheaper = step_macs(self.paper) / step_macs(recipe)
        steps = max(1, round(self.trial_steps * min(float(f"{cheaper:.2g}"), MOST_STEPS_FACTOR)))
        training = {"epochs": 1, "steps_per_epoch": steps, "seed": seed}
        return merge_settings(recipe, {"training": training, "scans": {"most_training": scans}})


def step_macs(recipe: Recipe) -> float:
    """The multiply-accumulates of one step's forward passes."""
    return recipe.training.batch_size * _example_macs(recipe.network)


@cache
def _example_macs(settings: LunaSettings) -> float:
    network = Luna(settings)
    window = network.blank_window(PAPER_DATASET.acquisition.aperture)
    return xla_macs(network.apply, jax.eval_shape(network.init, jax.random.key(0), window), window)


def needs(scale: Scale, *, simulates: bool) -> str:
    """What the run will take, from counts of its arithmetic."""
    recipes = [scale.paper, scale.ours, *(arm.recipe for arm in scale.arms(scale.scans))]
    macs = sum(step_macs(recipe) * recipe.training.steps for recipe in recipes)
    training = f"It trains {len(recipes)} networks. {training_cost(macs)}"
    if not simulates:
        return training
    acquisition = scale.dataset.acquisition
    events = sum(scans * each.acquisition.events for each, scans in scale.datasets.values())
    samples = events * acquisition.aperture * acquisition.record_s * acquisition.sampling_frequency_hz
    return (
        f"It simulates {scale.scans + scale.whole_scans:,} scans, of {events:,} events in all: about "
        f"{duration(events * acquisition.record_s * SECONDS_A_RECORD_S)} on two CPU cores. They take up to "
        f"{2 * samples / 1e9:,.2f} GB of disk, and their prepared examples up to five times that. {training}"
    )


def _small(network: dict, training: LunaTraining, fine_tuning: FineTuning) -> Recipe:
    """The paper's layers at a smaller size, behind the shipped wall network."""
    sizes = {"events": 16, "rows": 4, "narrowing": False, **network}
    recipe = replace(PAPER, training=training, fine_tuning=fine_tuning, chestwall_weights="chestwall")
    return merge_settings(recipe, {"network": sizes})


_STRIPS = merge_settings(PAPER_DATASET, {"acquisition": {"events": 16}})
# The paper's scans all come through one faultless scanner. So ours meets the same noise, and no other change.
_OURS = merge_settings(
    Recipe(),
    {"augmentation": {"snr_db": PAPER.augmentation.snr_db, "share": 0, "receive_chains": {"share": 0}}},
)
_BRIEF = LunaTraining(epochs=1, steps_per_epoch=100, batch_size=4, warmup_steps=0, learning_rate=2e-2)
_TINY = Scale(
    dataset=merge_settings(
        _STRIPS,
        {
            "population": {"pleura_depth_m": (0.009, 0.009), "flat_share": 1, "foam_models": ("voronoi",)},
            "acquisition": {
                "aperture": 32,
                "record_s": 26e-6,
                "numerics": {
                    "points_per_wavelength": 8,
                    "slab_width_wavelengths": 8,
                    "slab_depth_wavelengths": 3,
                },
            },
        },
    ),
    scans=20,
    paper=_small(
        {
            "record_samples": 384,
            "receivers": 2,
            "channels": 4,
            "modes": 8,
            "layers": 1,
            "down": (4, 4),
            "up": (4,),
        },
        _BRIEF,
        FineTuning(epochs=1, steps_per_epoch=2),
    ),
    ours=merge_settings(
        Recipe(training=_BRIEF),
        {
            "network": {
                "features": {"beams": (0.0,), "differences": ((1, 1),), "bands": 1, "equalise": False},
                "channels": 4,
                "layers": 0,
                "filters": 0,
                "down": (4, 4),
                "up": (4,),
                "doubt": False,
                "members": 1,
            }
        },
    ),
    trial_steps=10,
    trial_seeds=(0,),
    trial_shares=(1.0,),
)
_LAPTOP = Scale(
    dataset=merge_settings(
        _STRIPS,
        {
            "scans_a_setup": 8,
            "split": {"training": 7, "validation": 1, "test": 0},
            "acquisition": {"record_s": 56e-6},  # which ends 12 µs after the deepest pleura's echo
        },
    ),
    scans=560,
    whole_scans=48,
    paper=_small(
        {"record_samples": 1088, "receivers": 4, "channels": 8, "modes": 32, "down": (16, 16), "up": (16,)},
        LunaTraining(epochs=5, steps_per_epoch=800, batch_size=8, weight_decay=0.0),
        FineTuning(),
    ),
    ours=_OURS,
    trial_steps=300,
)
_PAPER = Scale(
    dataset=PAPER_DATASET,
    scans=PAPER_SCANS,
    paper=PAPER,
    ours=replace(_OURS, training=LunaTraining(epochs=30, steps_per_epoch=1000, batch_size=64)),
    trial_steps=PAPER.training.steps // 10,
)
SCALES = {"tiny": _TINY, "laptop": _LAPTOP, "paper": _PAPER}
