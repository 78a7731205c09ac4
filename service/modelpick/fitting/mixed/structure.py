"""A model's random terms at its rows: their groupings, and their design in standard units."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from modelpick.arrays import Indices, Matrix
from modelpick.budget import checkpoint, reserve_cells
from modelpick.data.sample import Sample
from modelpick.errors import Refusal, quote, quote_all
from modelpick.fitting.mixed.layout import Grouping, Layout, cross, representatives
from modelpick.fitting.mixed.roots import Roots
from modelpick.fitting.model import Model
from modelpick.fitting.new_rows import NewRows
from modelpick.fitting.spaces.spans import span_of
from modelpick.formula.design import Design, build_design
from modelpick.formula.terms import RandomTerm
from modelpick.lazy import lazy

MOST_COLUMNS = 20  # of all the random terms together
_SAME_VARIANCE = 1e-12  # an eigenvalue of the cosines between what the parameters add to the covariance


@dataclass(frozen=True)
class Term:
    written: RandomTerm
    design: Design
    grouping: int
    """Its place among the structure's groupings."""
    columns: slice
    """Its lines of the structure's `z`."""
    to_effects: Matrix
    """From the effects of those lines to the effects of the design's own columns."""

    @property
    def blocks(self) -> list[slice]:
        """The sets of columns whose effects are correlated."""
        start, stop = self.columns.start, self.columns.stop
        return (
            [self.columns] if self.written.correlated else [slice(*ends) for ends in pairwise(range(start, stop + 1))]
        )


def is_binary(model: Model) -> bool:
    return model.family.extra == "trials" and bool(model.observations.extra.max() <= 1)


def _same_groups(a: Grouping, b: Grouping) -> bool:
    return a.levels == b.levels and np.array_equal(b.codes[representatives(a.codes, a.levels)][a.codes], b.codes)


def _standardised(term: RandomTerm, design: Design, model: Model) -> tuple[Matrix, Matrix]:
    """Correlated effects may be mixed at will, so their columns are made orthonormal. Others can only be scaled."""
    columns, metric, intercept = design.columns, model.sample.weighting.metric, design.formula.intercept
    if intercept and len(columns) == 1:
        return columns, np.ones((1, 1))
    basis = span_of(columns, metric, intercept).basis()
    if basis.kept.size < len(columns):
        names = quote_all(np.delete(design.names, basis.kept))
        detail = f"Among the effects of {quote(term.group)}, these are constant or sums of the others: {names}."
        raise Refusal(f"{detail} Leave them out of the random term.", "formula")
    if term.correlated:
        return basis.regressors.rows(slice(None)), basis.to_coefficients
    peaks = abs(columns).max(axis=1)
    scales = peaks * np.sqrt((columns / peaks[:, None]) ** 2 @ metric / metric.sum())
    return columns / scales[:, None], np.diag(1 / scales)


def _copies(sample: Sample) -> list[Indices]:
    """If rows were taken more than once, how often each was taken before. A group drawn twice is then two groups."""
    if not sample.taken_from or (counts := np.bincount(rows := sample.taken_from[1])).max() == 1:
        return []
    copies = np.empty_like(rows)
    copies[np.argsort(rows, kind="stable")] = np.arange(rows.size) - (counts.cumsum() - counts).repeat(counts)
    return [copies]


def _grouping(term: RandomTerm, design: Design, model: Model) -> Grouping:
    sample, name = model.sample, quote(term.group)
    codes, count = cross(*(sample.groups(column)[0] for column in term.grouping), *_copies(sample))
    if count == 1:
        raise Refusal(f"The grouping {name} has one level, so it has no variance to estimate.", "formula")
    if count == sample.n and (model.normal_errors or is_binary(model)):
        detail = (
            f"The grouping {name} has a level for each row, so its effects cannot be told from the rows' own noise."
        )
        raise Refusal(f"{detail} Group by what the rows have in common.", "formula")
    if model.normal_errors and term.correlated and (effects := count * len(design.names)) >= sample.n:
        detail = f"The term for {name} has {effects} effects for {sample.n} rows, which leaves no residual variance."
        raise Refusal(f"{detail} Give it fewer slopes.", "formula")
    return Grouping(codes, count, len(design.names))


class Structure:
    """Terms with the same groups share one grouping, and the grouping with most effects comes first."""

    def __init__(self, model: Model) -> None:
        self._model, written = model, model.plan.formula.random_terms
        designs = [build_design(term.varying, model.sample) for term in written]
        if (width := sum(len(design.names) for design in designs)) > MOST_COLUMNS:
            detail = f"The random terms have {width} columns; the limit is {MOST_COLUMNS}."
            raise Refusal(f"{detail} For a factor f with many levels, write (1 | g/f) instead of (f | g).", "formula")
        reserve_cells((width + 3 * len(written)) * model.sample.rows, "the random terms")
        merged: list[tuple[Grouping, list[int]]] = []
        for place, term in enumerate(written):
            checkpoint()
            grouping = _grouping(term, designs[place], model)
            if (places := next((own for other, own in merged if _same_groups(other, grouping)), None)) is None:
                merged.append((grouping, places := []))
            places.append(place)
        merged = [(own._replace(width=sum(len(designs[j].names) for j in places)), places) for own, places in merged]
        merged.sort(key=lambda pair: -pair[0].levels * pair[0].width)
        self.groupings, self.z = [grouping for grouping, _ in merged], np.empty((width, model.sample.rows))
        terms, start = {}, 0
        for number, (_, places) in enumerate(merged):
            for place in places:
                columns = slice(start, start := start + len(designs[place].names))
                self.z[columns], to_effects = _standardised(written[place], designs[place], model)
                terms[place] = Term(written[place], designs[place], number, columns, to_effects)
        self.terms = [terms[place] for place in range(len(written))]
        """In the formula's order."""
        self._check_identified()

    def _check_identified(self) -> None:
        for number in range(len(self.groupings)):
            if len(terms := [term for term in self.terms if term.grouping == number]) > 1:
                blocks, width = [block for term in terms for block in term.blocks], len(self.z)
                images = Roots(blocks, np.ones(width), self.z @ self.z.T).derivatives
                products = np.einsum("aij,bji->ab", images, images)
                lengths = np.sqrt(products.diagonal())
                if np.linalg.eigvalsh(products / lengths / lengths[:, None])[0] < _SAME_VARIANCE:
                    names = quote_all(dict.fromkeys(term.written.group for term in terms))
                    raise Refusal(
                        f"The random terms for {names} have the same groups and give one effect two variances. Note "
                        "that (x | g) has an intercept already, and that (0 + x | g) has none.",
                        "formula",
                    )

    @property
    def scalar(self) -> bool:
        return len(self.z) == 1

    @lazy
    def layout(self) -> Layout:
        return Layout(self.groupings)

    @property
    def work(self) -> float:
        """Of one evaluation of the likelihood outside the normal family, in rows."""
        return self.z.size if self.scalar else self.layout.work

    def roots(self, information: float, widest: float = np.inf) -> Roots:
        """With a scale of 1. `information` is what all the rows have on a shift of the predictor."""
        counts = np.array([grouping.levels for grouping in self.groupings for _ in range(grouping.width)])
        blocks = [block for term in self.terms for block in term.blocks]
        return Roots(blocks, np.minimum(counts / information, widest), np.eye(counts.size))

    def z_at(self, new: NewRows) -> Matrix:
        z = np.empty((len(self.z), new.sample.rows))
        for term in self.terms:
            z[term.columns] = term.to_effects.T @ term.design.columns_at(new.sample)
        return z

    def levels_at(self, term: Term, new: NewRows) -> Indices:
        """Each new row's level in the term's grouping, or -1 if the fit never saw it."""
        grouping, sample = self.groupings[term.grouping], self._model.sample
        rows = representatives(grouping.codes, grouping.levels)
        both = [np.append(sample.groups(name)[0][rows], new.groups(name)) + 1 for name in term.written.grouping]
        codes, count = cross(*both)
        levels = np.full(count, -1)
        levels[codes[: rows.size]] = np.arange(rows.size)
        return levels[codes[rows.size :]]
