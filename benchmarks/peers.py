"""The same work in other packages, timed in-process with the data already in memory."""

import os
import shutil
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Timing:
    seconds: float
    values: list | None
    """None if the peer was stopped, so that `seconds` is a lower bound."""


def shown(seconds):
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def best_of(work, seconds=1.0):
    """The least time of as many runs as fit in that time, or of three if they fit in thrice that, and the result."""
    times = []
    while len(times) < 200 and sum(times) < seconds * (1 if len(times) >= 3 else 3):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


@cache
def rscript_with(packages):
    """The first program in BENCH_RSCRIPTS, a list like PATH, that has the packages. By default the one on the PATH."""
    check = f"quit(status = !all(strsplit('{packages}', ',')[[1]] %in% .packages(TRUE)))"
    programs = filter(shutil.which, os.environ.get("BENCH_RSCRIPTS", "Rscript").split(os.pathsep))
    return next((program for program in programs if subprocess.run([program, "-e", check]).returncode == 0), None)


@dataclass(frozen=True)
class InR:
    name: str
    packages: str
    call: str
    """It sees the data frame d, the matrix x of its columns x1, x2, ..., the vector y and the number of cores."""
    answer: str
    """The numbers to compare, from `result`."""
    timeout: float = 20

    def time(self, columns):
        """None if R or a package is missing."""
        if not (program := rscript_with(self.packages)):
            return None
        with tempfile.NamedTemporaryFile() as file:
            np.array(list(columns.values()), np.float64).tofile(file.name)
            script = Path(__file__).with_name("peer.R")
            command = [program, script, file.name, ",".join(columns), self.packages, self.call, self.answer]
            try:
                done = subprocess.run(command, capture_output=True, text=True, timeout=self.timeout + 2)
            except subprocess.TimeoutExpired:
                return Timing(self.timeout, None)
        if done.returncode:
            raise RuntimeError(done.stderr)
        seconds, *values = map(float, done.stdout.splitlines()[-1].split())
        return Timing(seconds, values)


@dataclass(frozen=True)
class InPython:
    name: str
    prepare: Callable
    """From the columns to a function that does the work and returns the numbers to compare."""

    def time(self, columns):
        with warnings.catch_warnings(action="ignore"):
            try:
                work = self.prepare(columns)
            except ModuleNotFoundError:
                return None
            return Timing(*best_of(work))
