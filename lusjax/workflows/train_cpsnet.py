"""Train CPSNet on unlabelled clips."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

import flax.linen as nn

from lusjax.blines.baselines.dubline import Dubline, DublineSettings
from lusjax.blines.cpsnet import CPSNet, CPSNetSettings
from lusjax.blines.rnr import RNRLoss
from lusjax.blines.training.cpsnet_task import SinogramLoss, cpsnet_task
from lusjax.errors import SettingsError
from lusjax.io.progress import console
from lusjax.training.prepared import content_hash
from lusjax.training.sinogram_pairs import PairSettings
from lusjax.training.task import OnFailure, Request, Run, Task, TrainingSettings
from lusjax.workflows.train_clips import ClipSettings, gather_clips


@dataclass(frozen=True)
class Recipe:
    """Everything that `--config` can set."""

    network: CPSNetSettings = field(default_factory=CPSNetSettings)
    loss: RNRLoss = field(default_factory=RNRLoss)
    clips: ClipSettings = field(default_factory=ClipSettings)
    pairs: PairSettings = field(default_factory=PairSettings)
    training: TrainingSettings = field(default_factory=TrainingSettings)
    validation_examples: int = 120  # how many examples each validation scores

    def __post_init__(self) -> None:
        SettingsError.unless(self.validation_examples >= 1, "validation_examples must be at least 1")


@dataclass(frozen=True)
class DublineRecipe(Recipe):
    """DUBLINE learns from the same pairs as CPSNet. Its prior is in its layers, so the loss has none."""

    network: DublineSettings = field(default_factory=DublineSettings)
    loss: RNRLoss = field(default_factory=lambda: RNRLoss(cauchy_weight=0))


def plan_run(network: CPSNet, recipe: Recipe, request: Request) -> Run:
    """Training on the clips in a folder, or on phantoms."""
    return Run(
        make_task(recipe, request.data, request.on_failure, proximal=network.proximal, run=request.out),
        recipe,
        request.init,
    )


def make_task(
    recipe: Recipe,
    data: Path | None = None,
    on_failure: OnFailure = console.print,
    *,
    proximal: nn.Module | None = None,
    loss: SinogramLoss | None = None,
    run: Path | None = None,
) -> Task:
    """The task for `lusjax.training.loop.train`.

    Args:
        data: A folder of clips. Without one, phantoms are generated.
        on_failure: Told of each clip that cannot be used, which is left out.
        proximal, loss: Your own backward block or loss, in place of the paper's.
        run: The run's folder, in which the frames that were read are kept. Several hosts need it.
    """
    training, validation, content = gather_clips(data, recipe.clips, on_failure, run)
    return cpsnet_task(
        (Dubline if isinstance(recipe, DublineRecipe) else CPSNet)(recipe.network, proximal),
        loss or recipe.loss,
        training,
        validation,
        recipe.pairs,
        validation_examples=recipe.validation_examples,
        seed=recipe.training.seed,
        content=content_hash([content, asdict(loss)]) if isinstance(loss, RNRLoss) else content,
    )
