"""How often the default verdict is wrong at a nominal 5%, and its power, beside the classical procedure's."""

import argparse
import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.scenarios import SCENARIOS
from modelpick.comparison.pair import fit_pair, judge_fits
from modelpick.comparison.vuong import VuongOptions
from modelpick.data.source import Source
from modelpick.data.table import Table
from modelpick.errors import Refusal
from modelpick.fitting.specification import ModelSpec
from modelpick.server.app import warm_up

BOUND = 0.065


def verdicts(scenario, random, strength):
    """The default and the classical verdict on one sample; None if it is refused, as for separation."""
    table = Table.of_columns(scenario.draw(random, strength))
    a, b = ModelSpec(**scenario.a, name="a"), ModelSpec(**scenario.b, name="b")
    try:
        fits, evidence = fit_pair(Source(table, clusters=scenario.clusters), a, b)
    except Refusal:
        return None
    if not scenario.derivatives:
        evidence = replace(
            evidence, a=replace(evidence.a, whitened_scores=None), b=replace(evidence.b, whitened_scores=None)
        )
    comparison = judge_fits(fits, evidence, VuongOptions())[0]
    return comparison.verdict, comparison.classical_verdict


def rates(index, strength, replications, counted, seed):
    random = np.random.default_rng([seed, index, strength > 0])
    with np.errstate(all="ignore"):
        found = [verdicts(SCENARIOS[index], random, strength) for _ in range(replications)]
    return np.isin([pair for pair in found if pair], counted).mean(axis=0)


def study(index, replications, seed):
    """False verdicts, default and classical, and then power."""
    scenario = SCENARIOS[index]
    replications //= 4 if scenario.a.get("zero_formula") else 1  # each of these runs a bootstrap
    power = rates(index, scenario.strength, replications // 4, ["a"], seed)
    return [*rates(index, 0, replications, ["a", "b"], seed), *power]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=4000)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--only", default="", help="a regular expression that a scenario's group and name must match")
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    options = parser.parse_args()
    chosen = [index for index, s in enumerate(SCENARIOS) if re.search(options.only, f"{s.group}: {s.name}")]
    print("| Kind | Design | False verdicts | Classical | Power | Classical |\n|---|---|--:|--:|--:|--:|")
    worst = 0.0
    with ProcessPoolExecutor(options.processes, initializer=warm_up) as pool:
        results = pool.map(partial(study, replications=options.replications, seed=options.seed), chosen)
        for index, (wrong, classical_wrong, power, classical_power) in zip(chosen, results, strict=True):
            scenario, worst = SCENARIOS[index], max(worst, wrong)
            figures = f"{wrong:.1%} | {classical_wrong:.1%} | {power:.0%} | {classical_power:.0%}"
            print(f"| {scenario.group} | {scenario.name} | {figures} |", flush=True)
    print(f"\nThe worst rate of false verdicts is {worst:.1%}; the bound is {BOUND:.1%}.")
    return int(worst > BOUND)


if __name__ == "__main__":
    sys.exit(main())
