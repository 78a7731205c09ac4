"""The rows of a Cox model: their strata, risk sets and deaths, which all its subsets of columns share."""

from dataclasses import dataclass

import numpy as np

from modelpick.arrays import Indices, Mask, Vector
from modelpick.data.groups import dense_codes
from modelpick.data.sample import Sample
from modelpick.data.weights import Weights
from modelpick.errors import Refusal
from modelpick.fitting.cox.risk_sets import RiskSets
from modelpick.fitting.model import Model
from modelpick.fitting.spaces.effects import Effects
from modelpick.lazy import lazy


def strata_of(model: Model, new: Sample | None = None) -> Indices:
    """Each fitted row's stratum, from 0. Or each new row's among those, with -1 for one that no fitted row has."""
    sample = model.sample
    codes, new_codes = np.zeros(sample.rows, np.int64), np.zeros(new.rows if new else 0, np.int64)
    for name in model.plan.formula.strata:
        groups, count = sample.groups(name)
        codes, keys = dense_codes(codes * float(count) + groups)
        if new:
            groups = sample.groups_of(new, name)
            wanted = np.where(groups < 0, -1, new_codes * count + groups)
            places = np.searchsorted(keys, wanted).clip(max=keys.size - 1)
            new_codes = np.where(keys[places] == wanted, places, -1)
    return new_codes if new else codes


@dataclass(frozen=True)
class Cohort:
    times: Vector
    """At which each row died or was censored."""
    died: Mask
    entries: Vector | None
    strata: Indices | None
    weighting: Weights
    efron: bool
    """Whether tied deaths leave their risk set by stages. Under Breslow's rule they all stay to the end."""

    @classmethod
    def of(cls, model: Model) -> "Cohort":
        seen = model.observations
        if seen.bounds is not None and (np.isfinite(seen.bounds[1]) & ~seen.exact).any():
            detail = "A Cox model allows right censoring only, and some rows have an upper bound."
            raise Refusal(f"{detail} The family royston_parmar takes intervals, and gives hazard ratios too.", "family")
        times = seen.y if seen.bounds is None else seen.bounds[0]
        strata = strata_of(model) if model.plan.formula.strata else None
        return cls(times, seen.exact, seen.entry, strata, model.sample.weighting, model.spec.ties != "breslow")

    def take(self, rows: Indices) -> "Cohort":
        entries = None if self.entries is None else self.entries[rows]
        strata = None if self.strata is None else self.strata[rows]
        weighting = Weights(self.weighting.kind, self.weighting.values[rows])
        return Cohort(self.times[rows], self.died[rows], entries, strata, weighting, self.efron)

    @property
    def stratum_codes(self) -> Indices:
        return np.zeros(self.times.size, np.int64) if self.strata is None else self.strata

    @lazy
    def sets(self) -> RiskSets:
        return RiskSets.of(self.times, self.died, self.entries, self.strata)

    @lazy
    def weighted_events(self) -> Vector:
        return self.weighting.counts * self.died

    @lazy
    def deaths(self) -> Vector:
        """Their weight in each set."""
        return np.asarray(self.sets.totals(self.weighting.counts)[1])

    @lazy
    def tied(self) -> Vector:
        """How many die in each set. A frequency stands for so many deaths, and a sampling weight for one."""
        return self.deaths if self.weighting.kind == "weights" else self.sets.totals(np.ones(self.times.size))[1]

    @lazy
    def stages(self) -> Vector:
        """In which each set's deaths leave it."""
        return self.tied if self.efron else np.ones(self.deaths.size)

    @lazy
    def staged(self) -> Indices:
        """The sets that have several stages."""
        return np.flatnonzero(self.stages > 1)

    @lazy
    def never_at_risk(self) -> Indices:
        """The rows that are in no risk set."""
        return np.flatnonzero(self.sets.spells == 2 * self.sets.times.size)

    @lazy
    def metric(self) -> Vector:
        """The rows' weights, and 0 for those that are never at risk."""
        metric = self.weighting.counts.copy()
        metric[self.never_at_risk] = 0.0
        return metric

    @lazy
    def _groups(self) -> Indices:
        return self.sets.linked_groups()

    @property
    def n_groups(self) -> int:
        """Of rows that risk sets link. Without delayed entry they are the strata that have an event."""
        return int(self._groups.max()) + 1

    @lazy
    def constants(self) -> Effects:
        """A constant for each of those groups, which drops out of the partial likelihood."""
        return Effects([self._groups[self.sets.spells]])

    def share_failed(self) -> Vector:
        """One less the Kaplan-Meier estimate of all strata together, just before each set's time."""
        pooled = self.sets if self.strata is None else RiskSets.of(self.times, self.died, self.entries)
        survivors, deaths = pooled.totals(self.weighting.counts)
        survival = np.append(1.0, (survivors / (survivors + deaths)).cumprod())
        before = slice(-1) if pooled is self.sets else np.searchsorted(pooled.times, self.sets.times)
        return np.asarray(1 - survival[before])
