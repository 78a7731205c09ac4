"""Who is at risk at each event time, and sums over those sets that never subtract.

A running sum that drops the rows that leave would lose a small risk beside a large one that has gone.
"""

from dataclasses import dataclass

import numpy as np

from modelpick.arrays import Indices, Mask, Matrix, Vector, kernel
from modelpick.budget import reserve_cells
from modelpick.data.groups import dense_codes
from modelpick.lazy import lazy
from modelpick.numerics.columns import Codes, Columns

SAME_TIME = 1e-10  # as a share of a time; durations that were worked out as differences are off by less
_ONES = Columns([None])


@kernel
def _sum_by_set(first: Indices, last: Indices, died: Mask, opens: Mask, table: Matrix) -> None:
    """In place. A spell from its stratum's start is carried back from its end. A later one goes into a segment tree."""
    count = opens.size - 1
    for values in table:
        carried = 0.0
        for k in range(count - 1, -1, -1):
            values[2 * k + 1] += 0.0 if opens[k + 1] else carried
            carried = values[2 * k + 1] + values[2 * k]
        if first.size == 2 * count + 1:
            continue
        tree = np.zeros(2 * count + 1)
        for spell in range(2 * count + 1, first.size):
            low, high, value = first[spell] + count, last[spell] + count, values[spell]
            values[2 * last[spell]] += value if died[spell] else 0.0
            while low < high:
                tree[np.uint64(low)] += value if low & 1 else 0.0
                tree[np.uint64(high - 1)] += value if high & 1 else 0.0
                low, high = (low + 1) >> 1, high >> 1
        for node in range(2, 2 * count):
            tree[node] += tree[node >> 1]
        for k in range(count):
            values[2 * k + 1] += tree[count + k]


@kernel
def _sum_by_spell(
    first: Indices, last: Indices, died: Mask, opens: Mask, survived: Matrix, fatal: Matrix, table: Matrix
) -> None:
    """The transpose of `_sum_by_set`."""
    count = opens.size - 1
    for j, sums in enumerate(table):
        carried = sums[2 * count] = 0.0
        for k in range(count):
            carried = 0.0 if opens[k] else carried
            sums[2 * k] = carried + fatal[j, k]
            sums[2 * k + 1] = carried = carried + survived[j, k]
        if first.size == 2 * count + 1:
            continue
        tree = np.zeros(2 * count + 1)
        for k in range(count):
            tree[count + k] = survived[j, k]
        for node in range(2 * count - 1, 1, -1):
            tree[node >> 1] += tree[node]
        for spell in range(2 * count + 1, first.size):
            low, high = first[spell] + count, last[spell] + count
            total = fatal[j, last[spell]] if died[spell] else 0.0
            while low < high:
                total += tree[np.uint64(low * (low & 1))] + tree[np.uint64((high - 1) * (high & 1))]  # node 0 is 0
                low, high = (low + 1) >> 1, high >> 1
            sums[spell] = total


def _time_codes(times: Vector) -> tuple[Indices, Vector]:
    """Each time's rank, and the distinct times. Those that differ only by rounding are tied."""
    codes, distinct = dense_codes(times)
    apart = np.append(True, np.diff(distinct) > np.minimum(SAME_TIME * abs(distinct[1:]), 0.5))
    return (codes, distinct) if apart.all() else ((apart.cumsum() - 1)[codes], distinct[apart])


@dataclass(frozen=True)
class RiskSets:
    """One set for each event time of each stratum, in order of stratum and then of time.

    Rows that survive the same sets, and die in the same one or in none, share a spell. Rows at risk from their
    stratum's start have spell 2 k if they die in set k, and 2 k + 1 if it is the last that they survive. The next
    spell is that of the rows that are never at risk, and those of late entries follow.
    """

    times: Vector
    """The event time of each set."""
    strata: Indices
    """The stratum of each set."""
    spells: Indices
    """The spell of each row."""
    first: Indices
    """Of each spell: it survives the sets from this one to the one before `last`."""
    last: Indices
    died: Mask
    """Of each spell: whether it ends in an event, which is then in the set `last`."""

    @classmethod
    def of(cls, times: Vector, died: Mask, entries: Vector | None = None, strata: Indices | None = None) -> "RiskSets":
        """A row is at risk after its entry and up to its time. An event at its very entry is at risk then."""
        rows = times.size
        reserve_cells((8 if entries is None else 14) * rows, "the risk sets")
        if entries is not None:
            times = np.append(times, entries.clip(np.floor(times.min()) - 1))
        moments, clock = _time_codes(times)
        stratum_at = np.zeros(clock.size, np.int64)
        if strata is not None:
            moments, keys = dense_codes(np.resize(strata, times.size) * float(clock.size) + moments)
            stratum_at, places = np.divmod(keys.astype(np.int64), clock.size)
            clock = clock[places]
        eventful = np.zeros(clock.size, np.bool_)
        eventful[moments[:rows].compress(died)] = True
        passed, set_strata = eventful.cumsum(), stratum_at.compress(eventful)
        count, starts = set_strata.size, np.searchsorted(set_strata, np.arange(stratum_at[-1] + 1))
        last, start = passed.take(moments[:rows]) - died, 0 if strata is None else starts.take(strata)
        first = start if entries is None else np.minimum(passed.take(moments[rows:]), last)
        at_risk = (first < last) | died
        spells = np.where(at_risk, 2 * last - 1 + died, 2 * count)
        # Each spell's ending is twice its `last`, plus 1 for a death.
        firsts, endings = np.append(starts[set_strata].repeat(2), 0), np.append(np.arange(1, 2 * count + 1), 0)
        if entries is not None and (late := at_risk & (first > start)).any():
            distinct, codes = np.unique(((2 * last + died) * (count + 1) + first)[late], return_inverse=True)
            spells[late] = endings.size + codes
            endings, firsts = np.append([endings, firsts], np.divmod(distinct, count + 1), axis=1)
        return cls(clock.compress(eventful), set_strata, spells, firsts, endings >> 1, endings & 1 == 1)

    @lazy
    def _structure(self) -> tuple[Indices, Indices, Mask, Mask]:
        """The last says whether each set is the first of its stratum, and is True after the final set."""
        return self.first, self.last, self.died, np.diff(self.strata, prepend=-1, append=-2).astype(np.bool_)

    @lazy
    def _spell_codes(self) -> Codes:
        return self.spells.astype(np.uint32)[None]

    def sum_by_set(self, columns: Columns, values: Vector) -> Matrix:
        """X'v over set k's deaths at 2 k, and over its survivors at 2 k + 1. Later entries mean nothing."""
        _sum_by_set(*self._structure, table := columns.sums_by_code(values, self._spell_codes, self.first.size))
        return table

    def totals(self, values: Vector) -> Matrix:
        """Of one value for each row, over each set's survivors and then over its deaths."""
        return self.sum_by_set(_ONES, values)[0, : 2 * self.times.size].reshape(-1, 2).T[::-1].copy()

    def sum_by_spell(self, survived: Matrix, fatal: Matrix) -> Matrix:
        """Each spell's sum of `survived` over the sets that it survives, and of `fatal` at the one where it dies.

        They are vectors with a value for each set, or matrices of such rows.
        """
        sums = np.empty((*survived.shape[:-1], self.first.size))
        _sum_by_spell(*self._structure, *np.atleast_2d(survived, fatal, sums))
        return sums

    @lazy
    def fatal_sets(self) -> Indices:
        """Of each row, the set in which it dies; any set if it does not."""
        return np.minimum(self.last.take(self.spells), self.times.size - 1)

    def linked_groups(self) -> Indices:
        """Each spell's group, where two are in one if a chain of shared sets links them; 0 if it is in no set."""
        if self.first.size == 2 * (count := self.times.size) + 1:  # without late entries they are the strata
            return np.append(self._structure[-1][:-1].cumsum().repeat(2) - 1, 0)
        final = self.last - 1 + self.died
        at_risk = (final >= self.first) & (np.bincount(self.spells, minlength=final.size) > 0)
        bridging = np.bincount(self.first[at_risk], minlength=count) - np.bincount(final[at_risk], minlength=count)
        groups = np.append(0, bridging.cumsum() == 0).cumsum()
        return np.asarray(groups[self.first])
