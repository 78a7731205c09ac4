"""Times each endpoint as a whole HTTP request beside its peers, and checks that their answers agree."""

import argparse
import re
import secrets
import statistics
import sys

import numpy as np

from benchmarks import cases, large_fits
from benchmarks.capacity import MEASUREMENTS
from benchmarks.client import send
from benchmarks.growth import growth
from benchmarks.peers import best_of, shown
from tests.support.serving import serving

GROUPS = {
    "glm": large_fits.glm_cases,
    "panels": large_fits.panel_cases,
    "workers": large_fits.worker_cases,
    "families": large_fits.family_cases,
    "json": large_fits.json_cases,
    "averaging": cases.averaging_cases,
    "diabetes": cases.diabetes_cases,
    "search": cases.search_cases,
    "leaps": cases.leaps_cases,
    "factors": cases.factor_cases,
    "fits": cases.fit_cases,
    "other": cases.other_cases,
}
EVERYTHING = [*GROUPS, "growth", *MEASUREMENTS]
SLOWEST = ["search", "reach"]


def race(server, case):
    """Prints the case's row. Returns the fastest peer's time and its ratio to ours, and whether all agree."""
    content = case.content()
    runs = []
    best_of(lambda: runs.append(send(server, case.path, *content)))
    seconds, answer = min(runs, key=lambda run: run[0])
    timings = {peer.name: peer.time(case.columns) for peer in case.peers}
    present = {name: timing for name, timing in timings.items() if timing}
    finished = [timing.values for timing in present.values() if timing.values]
    agree = all(np.allclose(case.answer(answer), values, case.tolerance, 0) for values in finished)
    notes = [f"{name} is missing" for name in timings if name not in present] + ["THE ANSWERS DIFFER"] * (not agree)
    notes += ["not exact"] * (isinstance(answer, dict) and answer.get("exact") is False)
    cells, outcome = ["", "", ""], None
    if present:
        name, fastest = min(present.items(), key=lambda item: item[1].seconds)
        over, outcome = "" if fastest.values else "> ", (fastest.seconds, fastest.seconds / seconds)
        cells = [name, over + shown(fastest.seconds), f"{over}{outcome[1]:.1f}x"]
    print(f"| {'; '.join([case.name, *notes])} | {shown(seconds)} | {' | '.join(cells)} |", flush=True)
    return outcome, agree


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(EVERYTHING)}; by default all")
    parser.add_argument("--quick", action="store_true", help=f"leave out {' and '.join(SLOWEST)}")
    parser.add_argument("--only", default="", help="a regular expression that a case's name must match")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="by default a fresh one")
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
            if group == "growth":
                for line in growth(server, random, wanted):
                    print(line, flush=True)
                continue
            if group in MEASUREMENTS:
                for line in MEASUREMENTS[group](server, random):
                    print(f"- {line}", flush=True)
                continue
            print("| Work | modelpick | Fastest peer | Its time | Ratio |\n|---|--:|---|--:|--:|")
            results = [race(server, case) for case in GROUPS[group](random) if wanted(case)]
            all_agree &= all(agree for _, agree in results)
            if outcomes := [outcome for outcome, _ in results if outcome]:
                mean = statistics.geometric_mean(ratio for _, ratio in outcomes)
                print(f"\nGeometric mean {mean:.1f}x.")
                if slow := [ratio for seconds, ratio in outcomes if seconds >= 0.2]:
                    print(f"The least ratio where the peer takes 0.2 s or more is {min(slow):.1f}x.")
    return int(not all_agree)


if __name__ == "__main__":
    sys.exit(main())
