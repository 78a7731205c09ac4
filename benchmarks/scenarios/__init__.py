"""The designs of the calibration study. At strength 0 neither model is closer to the truth; above it `a` is."""

from benchmarks.scenarios import absorbing, dependent, families, plain, questions, uneven

SCENARIOS = [
    scenario for kind in (plain, absorbing, uneven, dependent, families, questions) for scenario in kind.SCENARIOS
]
