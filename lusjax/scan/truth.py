"""What a simulated scan was made from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from lusjax.errors import LusjaxError

MAP_WAVELENGTHS = 2.6  # how far under the pleura an aeration map reaches
FINDINGS = ("consolidation", "pneumothorax", "effusion", "thick_pleura", "broken_pleura", "ribs")


@dataclass(frozen=True, eq=False)
class Truth:
    """What a simulated scan was made from, across its scanned width.

    Attributes:
        percent_aeration: The mean of `aeration_map`, 0-100.
        pleura_depth_m: The pleura's nominal depth; `pleura_z_m` is its depth at each of `x_m`.
        aeration_map: The share of air, 0-1, in the band under the flattened pleura.
        below_pleura_m: How far under the pleura each row of the map lies.
        wall_mask: True above the lung, at each of `z_m` and `x_m`.
        findings: Those of `FINDINGS` that the scan holds, each with the depths of its top and its bottom at
            each of `x_m`. Both are 0 where it is absent.
    """

    percent_aeration: float
    pleura_depth_m: float
    x_m: Float[np.ndarray, " x"]
    pleura_z_m: Float[np.ndarray, " x"]
    aeration_map: Float[np.ndarray, "below x"]
    below_pleura_m: Float[np.ndarray, " below"]
    wall_mask: Bool[np.ndarray, "z x"]
    z_m: Float[np.ndarray, " z"]
    findings: Mapping[str, Float[np.ndarray, "2 x"]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        LusjaxError.unless(
            0 <= self.percent_aeration <= 100, f"percent_aeration is {self.percent_aeration}, not 0-100"
        )
        LusjaxError.unless(
            self.pleura_z_m.shape == self.x_m.shape
            and self.aeration_map.shape == (*self.below_pleura_m.shape, *self.x_m.shape)
            and self.wall_mask.shape == (*self.z_m.shape, *self.x_m.shape)
            and all(depths_m.shape == (2, *self.x_m.shape) for depths_m in self.findings.values()),
            "the truth's maps do not match their coordinates",
        )

    def where(self, finding: str) -> Bool[np.ndarray, " x"]:
        """The places of `x_m` at which the scan holds one of `FINDINGS`."""
        LusjaxError.unless(finding in FINDINGS, f"{finding!r} is not one of {', '.join(FINDINGS)}")
        top_m, bottom_m = self.findings.get(finding, np.zeros((2, len(self.x_m))))
        return bottom_m > top_m

    def arrays(self) -> dict[str, Any]:
        """Every field and finding under its own name, as a file stores them."""
        return {name: value for name, value in vars(self).items() if name != "findings"} | dict(self.findings)
