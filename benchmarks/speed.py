"""Times each endpoint as a whole HTTP request beside its peers, and checks that their answers agree."""

import argparse
import re
import secrets
import statistics
import sys
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from benchmarks import cases, large_fits, mixed, survival, validation
from benchmarks.capacity import MEASUREMENTS
from benchmarks.client import send
from benchmarks.growth import cost_of_errors, growth
from benchmarks.peers import best_of, shown
from tests.support.serving import serving

GROUPS = {
    "glm": large_fits.glm_cases,
    "panels": large_fits.panel_cases,
    "workers": large_fits.worker_cases,
    "families": large_fits.family_cases,
    "mixed": mixed.mixed_cases,
    "survival": survival.survival_cases,
    "validation": validation.validation_cases,
    "json": large_fits.json_cases,
    "averaging": cases.averaging_cases,
    "diabetes": cases.diabetes_cases,
    "search": cases.search_cases,
    "leaps": cases.leaps_cases,
    "factors": cases.factor_cases,
    "fits": cases.fit_cases,
    "other": cases.other_cases,
}
TABLES = {"growth": growth, "errors": cost_of_errors}
EVERYTHING = [*GROUPS, *TABLES, *MEASUREMENTS]
DISAGREE = "THE ANSWERS DIFFER"
SLOWEST = ["search", "reach"]


class Race(NamedTuple):
    seconds: float
    peers: dict
    """Each one's `Timing`, or None if it is missing."""
    notes: list


def race(server, case):
    content, runs = case.content(), []
    best_of(lambda: runs.append(send(server, case.path, *content)))
    seconds, answer = min(runs, key=lambda run: run[0])
    timings = {peer.name: peer.time(case.columns) for peer in case.peers}
    finished = [timing.values for timing in timings.values() if timing and timing.values]
    agree = all(np.allclose(case.answer(answer), values, case.tolerance, 0) for values in finished)
    notes = [f"{name} is missing" for name, timing in timings.items() if not timing] + [DISAGREE] * (not agree)
    return Race(seconds, timings, notes + ["not exact"] * (isinstance(answer, dict) and answer.get("exact") is False))


def print_row(name, races):
    """Medians over the seeds. Returns the ratio of the fastest peer's time to ours, if there is a peer."""
    present = [peer for peer, timing in races[0].peers.items() if timing]
    times = {peer: statistics.median(one.peers[peer].seconds for one in races) for peer in present}
    stopped = {peer: "> " * any(not one.peers[peer].values for one in races) for peer in present}
    present.sort(key=times.get)
    ratio = statistics.median(one.peers[present[0]].seconds / one.seconds for one in races) if present else None
    cells = [
        "; ".join([name, *dict.fromkeys(note for one in races for note in one.notes)]),
        shown(statistics.median(one.seconds for one in races)),
        "; ".join(f"{peer} {stopped[peer]}{shown(times[peer])}" for peer in present),
        f"{stopped[present[0]]}{ratio:.1f}x" if present else "",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return ratio


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(EVERYTHING)}; by default all")
    parser.add_argument("--quick", action="store_true", help=f"leave out {' and '.join(SLOWEST)}")
    parser.add_argument("--only", default="", help="a regular expression that a case's name must match")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="by default a fresh one")
    parser.add_argument("--seeds", type=int, default=3, help="how many seeds, from that one on, to take the median of")
    options = parser.parse_args()
    print(f"Seed {options.seed}")
    if unknown := set(options.groups).difference(EVERYTHING):
        parser.error(f"there is no group {unknown.pop()}")
    all_agree = True

    def wanted(case):
        return re.search(options.only, case.name)

    with serving() as server:
        for group in options.groups or [name for name in EVERYTHING if not (options.quick and name in SLOWEST)]:
            random = np.random.default_rng(options.seed)
            print(f"\n## {group}\n")
            if group in TABLES:
                for line in TABLES[group](server, random, wanted):
                    print(line, flush=True)
                continue
            if group in MEASUREMENTS:
                for line in MEASUREMENTS[group](server, random):
                    print(f"- {line}", flush=True)
                continue
            print("| Work | modelpick | Peers, fastest first | Ratio |\n|---|--:|---|--:|")
            races = defaultdict(list)
            for seed in range(options.seed, options.seed + options.seeds):
                for case in filter(wanted, GROUPS[group](np.random.default_rng(seed))):
                    races[case.name].append(race(server, case))
            all_agree &= not any(DISAGREE in one.notes for several in races.values() for one in several)
            if ratios := [ratio for name, several in races.items() if (ratio := print_row(name, several))]:
                print(f"\nGeometric mean {statistics.geometric_mean(ratios):.1f}x; the least is {min(ratios):.1f}x.")
    return int(not all_agree)


if __name__ == "__main__":
    sys.exit(main())
