"""The folds that a request asks for, and which of their held-out rows depend on each other."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, ValidationError, WrapValidator

from modelpick.arrays import Indices, Vector
from modelpick.budget import reserve_cells
from modelpick.data.dependence import Rows
from modelpick.data.groups import determines
from modelpick.errors import Refusal
from modelpick.fitting.model import Model
from modelpick.options import WHOLE, Name, Seeded
from modelpick.resampling.metrics import events
from modelpick.resampling.splits import Folds, drawn_folds, forward_folds, joined, labelled_folds, single_row_folds
from modelpick.results import Notice
from modelpick.validation.results import FoldKind

MOST_REFITS = 10_000  # of one model
LEAVE_ONE_OUT = "leave_one_out"
_USUAL_FOLDS = 10
_WHOLE_FOLDS = ("forward", "column")


def _one_message(value: object, validate: Callable[[object], int | str]) -> int | str:
    try:
        return validate(value)
    except ValidationError:
        raise ValueError(f"Send a whole number from 2 to {MOST_REFITS}, leave_one_out, or a column's name") from None


_Folds = Annotated[Annotated[int, Field(ge=2, le=MOST_REFITS), WHOLE] | Name, WrapValidator(_one_message)]


class FoldOptions(Seeded):
    folds: _Folds | None = None
    """A number of folds to draw (by default 10), `leave_one_out`, or a column of fold labels, which `.` leaves out.

    Drawn folds keep clusters whole, and balance a binary response. With `serial`, the later half of the rows is cut
    into stretches, and each is predicted from all the rows before it.
    """
    repeats: Annotated[int, Field(ge=1, le=1000), WHOLE] = 1
    """How many times to draw the folds. More make the scores depend less on the draw."""

    @property
    def fold_column(self) -> str | None:
        return self.folds if isinstance(self.folds, str) and self.folds != LEAVE_ONE_OUT else None


@dataclass(frozen=True)
class FoldPlan:
    kind: FoldKind
    folds: Folds
    """Of all the repeats."""
    clusters: Indices | None
    """Each of the sample's rows' cluster."""
    repeats: int = 1
    warnings: tuple[Notice, ...] = ()

    @property
    def per_repeat(self) -> int:
        return len(self.folds) // self.repeats

    @property
    def single_rows(self) -> bool:
        return self.kind == "leave_one_out" and self.clusters is None

    def units(self) -> Vector | None:
        """A label for each held-out row, shared by those that depend on each other. None if none do.

        A stretch of time or a labelled fold, which may well be a site or a year, counts as one unit.
        """
        folds = self.folds
        if self.clusters is not None:
            repeat = np.arange(folds.rows.size) // folds.sample_rows
            return np.asarray(self.clusters[folds.rows] + repeat * float(folds.sample_rows))
        return np.arange(len(folds), dtype=float).repeat(np.diff(folds.edges)) if self.kind in _WHOLE_FOLDS else None


def _widest_clusters(rows: Rows) -> Indices | None:
    codes = sorted(rows.codes, key=np.max)
    if codes and not determines(codes[-1], codes[0]):
        advice = "Send the one kind of which new data will bring new ones."
        raise Refusal(f"The two kinds of cluster cross, so no folds keep both whole. {advice}", "clusters")
    return codes[0] if codes and rows.clusters != rows.n else None


def _classes(model: Model) -> Vector:
    """What drawn folds balance: the response's categories, or whether it was censored."""
    seen = model.observations
    if model.levels or (model.family.extra == "trials" and ((seen.y == 0) | (seen.y == 1)).all()):
        return seen.y
    return (~events(seen)).astype(np.float64)


def _from_column(labels: Indices, serial: bool, clusters: Indices | None) -> FoldPlan:
    if not labels.any():
        raise Refusal("The column of folds has only one label.", "folds")
    if not serial:
        detail = "Some clusters lie in several folds, so the scores are for new rows of clusters already seen."
        split = clusters is not None and not determines(clusters, labels)
        return FoldPlan("column", labelled_folds(labels), clusters, 1, (Notice("clusters_split", detail),) * split)
    starts = np.flatnonzero(np.diff(labels)) + 1
    if starts.size != labels.max() or starts.size < 2:
        detail = "With serial, the column of folds must mark at least three unbroken stretches of rows."
        raise Refusal(f"{detail} The first is only trained on.", "folds")
    return FoldPlan("forward", forward_folds(labels.size, starts), None)


def _count(asked: int | None, available: int, units: str) -> int:
    count = asked or max(2, min(_USUAL_FOLDS, available))
    if count > available:
        raise Refusal(f"{count} folds need as many {units}, but there are only {available}.", "folds")
    return count


def _drawn(asked: int | None, options: FoldOptions, model: Model, clusters: Indices | None) -> FoldPlan:
    sample, classes, random = model.sample, _classes(model), np.random.default_rng(options.seed)
    units = (sample.n, "observations") if clusters is None else (int(clusters.max()) + 1, "clusters")
    count = _count(asked, *units)
    if count * options.repeats > MOST_REFITS:
        raise Refusal(f"{options.repeats} repeats of {count} folds pass the limit of {MOST_REFITS} in all.", "repeats")
    reserve_cells((2 * options.repeats + 4) * sample.rows, "the folds")
    repeats = [drawn_folds(count, sample.frequencies, classes, clusters, random) for _ in range(options.repeats)]
    kind: FoldKind = "clusters" if clusters is not None else "stratified" if classes.any() else "random"
    return FoldPlan(kind, joined(repeats), clusters, options.repeats)


def plan_folds(options: FoldOptions, model: Model, rows: Rows) -> FoldPlan:
    """All the models get the same folds, so any one of them will do as `model`."""
    sample, clusters, asked = model.sample, _widest_clusters(rows), options.folds
    if options.repeats > 1 and (isinstance(asked, str) or rows.serial):
        raise Refusal("These folds are not drawn at random, so repeats would all be the same.", "repeats")
    if column := options.fold_column:
        return _from_column(sample.groups(sample.table.resolve(column))[0], rows.serial, clusters)
    if isinstance(asked, str):
        if rows.serial:
            raise Refusal("With serial, leave_one_out would train on the future. Send a number of folds.", "folds")
        folds = single_row_folds(sample.frequencies) if clusters is None else labelled_folds(clusters)
        return FoldPlan("leave_one_out", folds, clusters)
    if not rows.serial:
        return _drawn(asked, options, model, clusters)
    later = sample.rows // 2
    count = _count(asked, later, "rows in the later half")
    return FoldPlan(
        "forward", forward_folds(sample.rows, sample.rows - later + np.arange(count) * later // count), None
    )
