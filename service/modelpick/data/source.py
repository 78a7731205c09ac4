"""A table with what a request says of its rows."""

from collections.abc import Sequence
from dataclasses import dataclass

from modelpick.data.dependence import Rows
from modelpick.data.sample import Sample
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
    serial: bool = False
    lags: int | None = None

    def rows(self, sample: Sample) -> Rows:
        """How the rows of a sample of the table count."""
        labels = [sample.numbers(self.table.resolve(name), "", "groups") for name in self.clusters]
        return Rows(sample.weighting, labels, self.serial, self.lags)
