"""Which subsets of the terms are candidates."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from modelpick.arrays import IndexRows, Indices, Mask, Masks, inlined, kernel
from modelpick.data.table import Table
from modelpick.errors import Refusal, quote, quote_all
from modelpick.formula.design import Design
from modelpick.formula.terms import read_formula
from modelpick.options import Names, Schema

_MOST_MARGIN_SETS = 1 << 17
_MOST_MARGIN_CELLS = 100_000_000


class CoreOptions(Schema):
    keep: Names = Field(default_factory=list)
    """The core terms, which every model holds."""


@inlined
def _allowed(parents: Indices, present: Mask) -> bool:
    for parent in parents:
        if parent < 0:
            break
        if not present[parent]:
            return False
    return True


@kernel
def _list_subsets(first: Mask, free: Mask, parents: IndexRows, fewest: int, most: int, capacity: int) -> Masks:
    """Up to `capacity` candidates from the subset `first` on, in an order in which neighbours share leading terms."""
    masks, count = np.empty((capacity, first.size), np.bool_), 0
    current, added, depth, size, term = first.copy(), np.empty(first.size + 1, np.int64), 0, first.sum(), 0
    for held in np.flatnonzero(first & free):
        added[depth], depth, term = held, depth + 1, int(held) + 1
    is_new = True
    while count < capacity:  # no turn leads into a dead end, so there are at most two for each term of each candidate
        if is_new and fewest <= size <= most:
            for j in range(first.size):
                masks[count, j] = current[j]
            count += 1
        term = term if size < most else first.size
        while term < first.size and not (free[term] and _allowed(parents[term], current)):
            term += 1
        is_new = term < first.size
        if is_new and size < fewest:
            reachable = current.copy()
            for later in range(term, first.size):
                reachable[later] |= free[later] and _allowed(parents[later], reachable)
            is_new = reachable.sum() >= fewest
        if is_new:
            current[term], added[depth], depth, size = True, term, depth + 1, size + 1
        elif depth == 0:
            break
        else:
            depth, size = depth - 1, size - 1
            term = added[depth]
            current[term] = False
        term += 1
    return masks[:count]


@dataclass(frozen=True)
class Space:
    """The subsets that hold every `fixed` term, any of the `free` ones with their parents, and a size in range."""

    fixed: Mask
    free: Mask
    parents: IndexRows
    """For each term, padded with -1, all the terms that it needs. They come before it."""
    fewest: int
    most: int

    def listed(self, capacity: int) -> Masks | None:
        """All the candidates, unless there are more than `capacity`."""
        masks = _list_subsets(self.fixed, self.free, self.parents, self.fewest, self.most, capacity + 1)
        return masks if len(masks) <= capacity else None

    def runs(self, length: int) -> Iterator[Masks]:
        """All the candidates, so many at a time."""
        masks = self.fixed[None]
        while len(masks):
            masks = _list_subsets(masks[-1], self.free, self.parents, self.fewest, self.most, length + 1)
            yield masks[:length]
            masks = masks[length:]

    def smallest(self) -> Masks:
        return _list_subsets(self.fixed, self.free, self.parents, self.fewest, self.most, 1)

    def count_at_most(self) -> int:
        """The number of candidates if no term needed another."""
        return self._ways(int(np.count_nonzero(self.fixed)), int(np.count_nonzero(self.free)))

    def _ways(self, chosen: int, open_terms: int) -> int:
        low, high = max(self.fewest - chosen, 0), min(self.most - chosen, open_terms)
        if (low, high) == (0, open_terms):
            return 1 << open_terms
        return sum(math.comb(open_terms, size) for size in range(low, high + 1))

    def count(self) -> int | None:
        """Null when there are too many ways to choose the terms that others need."""
        if not self.parents.size:
            return self.count_at_most()
        margins = self.free & self._needed_by(self.free)
        capacity = min(_MOST_MARGIN_SETS, _MOST_MARGIN_CELLS // self.parents.size)
        choices = Space(self.fixed, margins, self.parents, 0, self.most).listed(capacity)
        if choices is None:
            return None
        open_terms = (self.entrants(choices) & ~margins).sum(axis=1)
        tally = Counter(zip(choices.sum(axis=1).tolist(), open_terms.tolist(), strict=True))
        return sum(times * self._ways(*shape) for shape, times in tally.items())

    def entrants(self, masks: Masks) -> Masks:
        """The terms that may be added to a model, or to each of several."""
        entrants: Masks = self.free & ~masks & self.supported(masks)
        return entrants

    def admits(self, masks: Masks) -> Mask:
        """Which of some models that differ only in free terms are candidates."""
        sizes, unsupported = masks.sum(axis=1), self.free & masks & ~self.supported(masks)
        admitted: Mask = (self.fewest <= sizes) & (sizes <= self.most) & ~unsupported.any(axis=1)
        return admitted

    def supported(self, masks: Masks) -> Masks:
        """The terms that have all that they need."""
        if not self.parents.size:
            return np.ones_like(masks)
        return np.asarray((masks[..., self.parents] | (self.parents < 0)).all(axis=-1))

    def leavers(self, mask: Mask) -> Mask:
        return self.free & mask & ~self._needed_by(mask)

    def _needed_by(self, mask: Mask) -> Mask:
        needed = np.zeros(mask.size + 1, np.bool_)  # the padding lands in the spare entry
        needed[self.parents[mask]] = True
        return needed[:-1]

    def completed(self, choices: Masks) -> Masks:
        """Whole masks from choices among the free terms."""
        masks = np.tile(self.fixed, (len(choices), 1))
        masks[:, self.free] = choices
        return masks

    def with_term(self, term: int) -> "Space":
        fixed = self.fixed.copy()
        fixed[term] = fixed[self.parents[term][self.parents[term] >= 0]] = True
        return Space(fixed, self.free & ~fixed, self.parents, self.fewest, self.most)

    def without_term(self, term: int) -> "Space":
        free = self.free & ~(self.parents == term).any(axis=1)
        free[term] = False
        return Space(self.fixed, free, self.parents, self.fewest, self.most)


def _parents(design: Design, marginality: bool) -> IndexRows:
    terms = design.formula.terms
    if not marginality or not terms or len(terms[-1]) == 1:
        return np.empty((len(terms), 0), np.int64)
    bit = {variable: 1 << index for index, variable in enumerate({v: None for term in terms for v in term})}
    sets = [sum(bit[variable] for variable in term) for term in terms]
    lists = [
        [earlier for earlier in range(index) if sets[earlier] & own == sets[earlier]] if own & (own - 1) else []
        for index, own in enumerate(sets)
    ]
    width = max(map(len, lists))
    return np.array([found + [-1] * (width - len(found)) for found in lists], np.int64)


def _find_term(text: str, design: Design, table: Table, position: int) -> int:
    """By its label, or by any other way to write it, such as b:a."""
    if text in design.labels:
        return design.labels.index(text)
    for written in (text, "`" + text.replace("\\", "\\\\").replace("`", "\\`") + "`"):
        try:
            terms = read_formula(f"~ {written}", table).terms
        except Refusal:
            continue
        for index, term in enumerate(design.formula.terms if len(terms) == 1 else []):
            if set(term) == set(terms[0]):
                return index
    detail = f"{quote(text)} in keep is not a term of the formula. The terms are {quote_all(design.labels) or 'none'}."
    raise Refusal(detail, "keep", position)


def candidate_space(
    design: Design,
    table: Table,
    keep: Sequence[str] = (),
    marginality: bool = True,
    min_terms: int = 0,
    max_terms: int | None = None,
) -> Space:
    count = len(design.labels)
    most = count if max_terms is None else min(max_terms, count)
    space = Space(np.zeros(count, np.bool_), np.ones(count, np.bool_), _parents(design, marginality), min_terms, most)
    for position, text in enumerate(keep):
        if text != design.constant_column and (text != "(Intercept)" or not design.formula.intercept):
            space = space.with_term(_find_term(text, design, table, position))
    if min_terms > most:
        raise Refusal(f"min_terms is {min_terms}, but no model has more than {most} terms.", "min_terms")
    if keep and (core := int(space.fixed.sum())) > most:
        raise Refusal(f"max_terms is {most}, but keep needs {core} terms, and they count too.", "max_terms")
    return space
