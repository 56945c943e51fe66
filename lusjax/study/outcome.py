"""What became of each input of a batch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from lusjax.study.inputs import Input

RESULT = "{}.json"


@dataclass(frozen=True)
class Outcome:
    """What became of an input.

    Attributes:
        status: "ok", "not assessable" or "failed"; or "skipped".
        files: The name in the output folder of each pattern that was written.
        reused: Whether an earlier run had done the analysis.
    """

    input: Input
    status: str
    reason: str | None = None
    figures: Mapping[str, Any] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    reused: bool = False

    @property
    def row(self) -> dict[str, Any]:
        """Its cells in `summary.csv`."""
        cells = {"source": self.input.source, "status": self.status, "reason": self.reason}
        return {**self.figures, **cells, "result": self.files.get(RESULT)}
