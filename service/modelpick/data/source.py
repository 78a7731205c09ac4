"""A table with what a request says of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from modelpick.data.table import Table
from modelpick.data.weights import WeightKind


@dataclass(frozen=True)
class Source:
    table: Table
    weights: str | None = None
    """A column."""
    kind: WeightKind = "weights"
    clusters: Sequence[str] = ()
    """Columns that identify groups of dependent rows."""
