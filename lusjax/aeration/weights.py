"""LUNA and its chest wall network, rebuilt from the one file of weights that holds both."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import flax.linen as nn
import jax

from lusjax.aeration.calibration import Calibration
from lusjax.aeration.chestwall import ChestWallNet, ChestWallSettings
from lusjax.aeration.domain import Domain, Kind, UsualEchoes
from lusjax.aeration.estimator import Estimator, WallFinder
from lusjax.aeration.luna import Luna, LunaSettings
from lusjax.errors import LusjaxError
from lusjax.io.weights import Weights
from lusjax.settings import parse_settings, stored_settings


def estimator_of(bundle: Weights, own: nn.Module | None = None) -> Estimator:
    """The pipeline of weights that `bundled` made. `own` is the network, if it was not LUNA's."""
    luna, wall = unbundled(bundle)
    LusjaxError.unless(
        own is not None or "own" not in luna.variables["params"],
        "these weights are of a network of your own: pass it to lusjax.load_estimator(weights, network=...)",
    )
    network = Luna(stored_settings(LunaSettings(), luna.architecture), own)
    calibrations = {
        kind: Calibration.from_record(each) for kind, each in by_kind(luna, "calibration").items()
    }
    domain = parse_settings(Domain, luna.metadata["domain"])
    variables = _variables(
        replace(luna, shipped=luna.shipped and own is None),
        partial(network.initial_variables, channels=domain.sequence.aperture_elements),
    )
    usual = usual_echoes_of(bundle)
    knows_ribs = bool(usual) and not luna.metadata.get("met_no_ribs")
    finder = wall_finder_of(wall)
    return Estimator(finder, network, variables, calibrations, domain, bundle.hash, usual, knows_ribs)


def by_kind(weights: Weights, name: str) -> dict[Kind, Any]:
    """An entry of the header, for each kind of scan. Weights before 0.3.0 have one for all kinds."""
    return weights.metadata.get(f"{name}_by_kind") or {"any": weights.metadata[name]}


def wall_finder_of(weights: Weights) -> WallFinder:
    network = ChestWallNet(stored_settings(ChestWallSettings(), weights.architecture))
    return WallFinder(
        network, _variables(weights, network.initial_variables), tuple(weights.metadata["depth_line"])
    )


def bundled(luna: Weights, wall: Weights, usual: Mapping[Kind, UsualEchoes], **metadata: Any) -> Weights:
    """The whole pipeline's weights: LUNA's, and those of the chest wall network that it trained with."""
    inner: Mapping[str, Any] = {"architecture": wall.architecture, "metadata": wall.metadata}
    variables = {**luna.variables, "chestwall": wall.variables}
    if usual:
        variables["usual"] = {kind: each._asdict() for kind, each in usual.items()}
    return replace(luna, variables=variables, metadata={**luna.metadata, **metadata, "chestwall": inner})


def unbundled(bundle: Weights) -> tuple[Weights, Weights]:
    """LUNA's own weights, and the chest wall network's."""
    variables = {name: values for name, values in bundle.variables.items() if name != "usual"}
    wall = Weights(
        "chestwall",
        variables=variables.pop("chestwall"),
        shipped=bundle.shipped,
        **bundle.metadata["chestwall"],
    )
    return replace(bundle, variables=variables), wall


def usual_echoes_of(bundle: Weights) -> dict[Kind, UsualEchoes]:
    """The training echoes' distribution for each kind of scan, if the weights store it."""
    stored = bundle.variables.get("usual", {})
    kinds: dict[Kind, Any] = {"any": stored} if "mean" in stored else stored  # as in `by_kind`
    return {kind: UsualEchoes(**each) for kind, each in kinds.items()}


def _variables(weights: Weights, initial: Callable[[jax.Array], dict]) -> dict[str, Any]:
    return weights.on_device(lambda: initial(jax.random.key(0)))
