"""How two models relate, from their families and the spaces that their designs span, never from names."""

from dataclasses import dataclass

import numpy as np

from modelpick.arrays import Matrix, Vector
from modelpick.comparison.verdict import Relation
from modelpick.errors import Refusal, quote
from modelpick.families.family import Family
from modelpick.fitting.fit import Fit
from modelpick.fitting.peaks import reaches_constant
from modelpick.fitting.specification import Model

_OUTSIDE_SPAN = 1e-7  # the share of a unit vector that may lie outside a span by rounding
_PROBE_ROWS = 2000


def check_comparable(first: Model, second: Model) -> None:
    """Likelihoods can be compared only as probabilities of the same events."""
    names = f"{quote(first.spec.name)} and {quote(second.spec.name)}"
    if not np.array_equal(first.response, second.response):
        raise Refusal(f"{names} have different responses. Both must explain the same column.", "formula")
    if first.family.discrete != second.family.discrete:
        families = f"{first.spec.family} and {second.spec.family}"
        raise Refusal(
            f"Of {families}, one gives a probability mass and one a density: they cannot be compared.", "family"
        )
    if not first.family.discrete and not np.array_equal(first.extra, second.extra):
        raise Refusal(f"{names} have different censoring. Give both the same event column.", "event")
    if first.family.extra == second.family.extra == "trials" and not np.array_equal(first.extra, second.extra):
        raise Refusal(f"{names} have different trials. Give both the same column.", "trials")


def _inside(vectors: Matrix, basis: Matrix, weights: Vector, sizes: Vector | float = 1.0) -> bool:
    """Whether vectors of the given root mean square lie in an orthonormal basis's span."""
    loadings = (vectors if weights.max() == 1 else vectors * weights) @ basis.T / weights.sum()
    for rows in (slice(_PROBE_ROWS), slice(None)):  # the first rows mostly settle it
        residuals = vectors[:, rows] - loadings @ basis[:, rows]
        if (np.einsum("ij,ij->i", residuals, residuals) > (_OUTSIDE_SPAN * sizes) ** 2 * weights.sum()).any():
            return False
    return True


@dataclass(frozen=True)
class Flat:
    """The values that a linear predictor can take: an offset plus a span."""

    basis: Matrix
    offset: Vector

    def holds(self, other: "Flat", weights: Vector) -> bool:
        if len(other.basis) > len(self.basis):
            return False
        # A generic combination lies in a span only if every vector does.
        mixed = np.random.default_rng(0).uniform(1, 2, len(other.basis)) @ other.basis
        return _inside(mixed[None], self.basis, weights, 1.0 + len(other.basis) ** 0.5) and self._reaches(
            other, weights
        )

    def _reaches(self, other: "Flat", weights: Vector) -> bool:
        shift = other.offset - self.offset
        return not shift.any() or _inside(shift[None], self.basis, weights, float(abs(shift).max()))

    def meets(self, other: "Flat", weights: Vector) -> bool:
        if np.array_equal(self.offset, other.offset):
            return True
        return Flat(span_of_both(self.basis, other.basis, weights), self.offset)._reaches(other, weights)

    def fits_any_function_of(self, flats: list["Flat"], weights: Vector) -> bool:
        """Whether it is saturated in the cells that those predictors distinguish, so that no link constrains it."""
        random = np.random.default_rng(0)
        labels = sum((random.normal(size=len(flat.basis)) @ flat.basis + flat.offset for flat in flats), 0 * weights)
        for rows in (slice(_PROBE_ROWS), slice(None)):
            ordered = np.sort(labels[rows])
            edges = ordered[1:][np.diff(ordered) > 1e-9]
            if edges.size >= len(self.basis):
                return False
        arbitrary = random.normal(size=edges.size + 1)[np.searchsorted(edges, labels + 1e-10)]
        return _inside(arbitrary[None], self.basis, weights) and self._reaches(Flat(self.basis, 0 * weights), weights)


def _outside_parts(basis: Matrix, other: Matrix, weights: Vector) -> tuple[Matrix, Vector, Matrix]:
    """Rotations of `other`, the squared sines of their angles with `basis`, and what lies outside it."""
    outside = other - ((other * weights) @ basis.T / weights.sum()) @ basis
    sines, rotations = np.linalg.eigh((outside * weights) @ outside.T / weights.sum())
    return rotations.T, sines, outside


def span_of_both(basis: Matrix, other: Matrix, weights: Vector) -> Matrix:
    rotations, sines, outside = _outside_parts(basis, other, weights)
    new = sines > _OUTSIDE_SPAN**2
    return np.vstack([basis, rotations[new] @ outside / np.sqrt(sines[new, None])])


def shared_span(basis: Matrix, other: Matrix, weights: Vector) -> Matrix:
    rotations, sines, _ = _outside_parts(basis, other, weights)
    shared: Matrix = rotations[sines <= _OUTSIDE_SPAN**2] @ other
    return shared


def sub_families(family: Family) -> dict[Family, int]:
    """The family and those within it, each with the number of parameters that it puts on a boundary."""
    steps = [
        (family.at_unit_dispersion, 0),
        (family.at_zero_dispersion, 1),
        (family.count_part if family.zero_part == "inflation" else None, 1),
    ]
    found = {family: 0}
    for smaller, on_boundary in steps:
        if smaller:
            found |= {
                inner: count + on_boundary for inner, count in sub_families(smaller).items() if inner not in found
            }
    return found


def _flats(fit: Fit) -> tuple[Flat, Flat]:
    return Flat(fit.basis.vectors, fit.model.offset), Flat(fit.zero_basis.vectors, fit.model.zero_offset)


def _containment(large: Fit, small: Fit) -> int | None:
    """None unless every distribution of `small` is one of `large`; then how many parameters are on a boundary."""
    weights, outer, inner = large.model.sample.weights, large.model.family, small.model.family
    (large_mean, large_zero), (small_mean, small_zero) = _flats(large), _flats(small)
    if outer.support == inner.support == "successes" and outer is not inner:
        return 0 if large_mean.fits_any_function_of([small_mean], weights) else None
    through_hurdle = outer.zero_part == "hurdle" and inner.zero_part != "hurdle" and outer.count_part
    if through_hurdle:
        boundary = sub_families(through_hurdle).get(inner.count_part or inner)
    else:
        boundary = sub_families(outer).get(inner)
    if boundary is None or not large_mean.holds(small_mean, weights):
        return None
    if through_hurdle:
        zero_part_fits = large_zero.fits_any_function_of([small_mean, small_zero], weights)
    elif inner.zero_part:
        zero_part_fits = large_zero.holds(small_zero, weights)
    else:
        zero_part_fits = not outer.zero_part or reaches_constant(large_zero.basis, weights)
    return boundary if zero_part_fits else None


@dataclass(frozen=True)
class Kinship:
    relation: Relation
    boundary_parameters: int = 0
    common_family: Family | None = None
    """For an overlapping pair, the largest family within both."""


def relate(a: Fit, b: Fit) -> Kinship:
    if a.model.logged != b.model.logged:
        return Kinship("non_nested")
    large, small = (a, b) if a.n_parameters >= b.n_parameters else (b, a)
    boundary = _containment(large, small)
    if a.n_parameters != b.n_parameters:
        if boundary is not None:
            return Kinship("nested", boundary)
    elif boundary is not None and _containment(small, large) is not None:
        return Kinship("equivalent")
    first, second = a.model.family, b.model.family
    common = next((family for family in sub_families(first) if family in sub_families(second)), None)
    # A hurdle model shares at least its constant-mean members with any count model of the same kind.
    kin = common or (first.support == second.support == "count")
    if kin and _flats(a)[0].meets(_flats(b)[0], a.model.sample.weights):
        return Kinship("overlapping", common_family=common)
    return Kinship("non_nested")
