"""Throughput, reach, memory and start-up: the measurements that are not one request beside one call."""

import re
import shutil
import subprocess
import tempfile
import threading
import time
from dataclasses import replace
from http.client import HTTPConnection

import numpy as np
import orjson
import psutil

from benchmarks.cases import DESIGNS, encode, fit_cases, regression, search_case, vector_case
from benchmarks.client import send
from benchmarks.peers import InR, best_of, rscript_with
from modelpick.numerics.weighted_chi_square import log_tails
from modelpick.server.schemas.examples import HALD
from tests.support.serving import free_port, serving, wait_until_ready

_PLUMBER = """
library(plumber); library(leaps)
pr() |> pr_get("/ready", function() "yes") |> pr_post("/v1/subsets", function(req) {
  d <- as.data.frame(req$body$data$columns)
  summary(regsubsets(y ~ ., d, nbest = 6))[c("which", "rss", "cp", "bic", "adjr2")]
}) |> pr_run(host = "127.0.0.1", port = as.integer(commandArgs(TRUE)), docs = FALSE)
"""


def _requests_per_second(url):
    """The best of a few runs, since one worker may happen to accept all the connections."""
    return max(_one_run(url) for _ in range(4))


def _one_run(url):
    body = orjson.dumps({"data": HALD, "formula": "y ~ ."}).decode()
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(f'wrk.method = "POST"\nwrk.headers["Content-Type"] = "application/json"\nwrk.body = [[{body}]]\n')
        script.flush()
        command = ["wrk", "-t1", "-c16", "-d3s", "-s", script.name, f"{url}/v1/subsets"]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    if "Non-2xx" in report:
        raise RuntimeError(report)
    return float(re.search(r"Requests/sec:\s*([\d.]+)", report)[1])


def throughput(server, random):
    if not shutil.which("wrk"):
        yield "Hald's subsets: wrk is missing"
        return
    ours, workers = _requests_per_second(server.url), psutil.cpu_count()
    with serving(workers=workers) as several:
        together = _requests_per_second(several.url)
    line = f"Hald's subsets: {ours:.0f} requests/s, or {together:.0f} with {workers} workers"
    if not rscript_with("plumber,leaps"):
        yield f"{line}; plumber or leaps is missing"
        return
    with tempfile.NamedTemporaryFile("w", suffix=".R") as script:
        script.write(_PLUMBER)
        script.flush()
        port = free_port()
        with subprocess.Popen(
            [rscript_with("plumber,leaps"), script.name, str(port)], stderr=subprocess.DEVNULL
        ) as process:
            try:
                wait_until_ready(f"http://127.0.0.1:{port}", process, 30)
                theirs = _requests_per_second(f"http://127.0.0.1:{port}")
            finally:
                process.kill()
    yield f"{line}; one process of plumber with leaps {theirs:.0f}; {ours / theirs:.1f}x, or {together / theirs:.1f}x"


def chi_square(server, random):
    weights = random.uniform(0.1, 2, 20)
    x = float(1.5 * weights.sum())
    seconds, (log_tail, _) = best_of(lambda: log_tails(weights, x))
    line = f"Weighted chi-square, 20 weights, compute only: {1e6 * seconds:.0f} us"
    # A hundred calls, since one is near the resolution of R's clock.
    call = f"sapply(1:100, function(i) imhof({x!r}, y)$Qq)"
    if (peer := InR("imhof", "CompQuadForm", call, "result[1]").time({"y": weights})) is None:
        yield f"{line}; CompQuadForm is missing"
    else:
        difference = abs(peer.values[0] / np.exp(log_tail) - 1)
        theirs = peer.seconds / 100
        yield f"{line}; imhof {1e6 * theirs:.0f} us; {theirs / seconds:.1f}x; they differ by {difference:.0e}"


def _solved(server, case):
    seconds, answer = send(server, case.path, encode(case.body | {"time_limit_s": 10}))
    return seconds if answer["exact"] else None


def _peer_solved(case):
    timing = replace(case.peers[0], timeout=10).time(case.columns)
    return timing.seconds if timing and timing.values and timing.seconds <= 10 else None


def reach(server, random):
    for design in DESIGNS[:2]:
        for goal in ("each size", "bic"):
            most = {"modelpick": 0, "lmSubsets": 0}
            solvers = {"modelpick": lambda case: _solved(server, case), "lmSubsets": _peer_solved}
            for terms in (40, 50, 60, 70, 80, 90, 100, 120, 150, 200, 300, 400):
                case = search_case(design, regression(random, design, 1000, terms), goal)
                solvers = {name: solve for name, solve in solvers.items() if solve(case)}
                most |= dict.fromkeys(solvers, terms)
            yield f"Terms solved in 10 s, {design}, 1000 rows, {goal}: " + ", ".join(
                f"{n} {t or 'missing'}" for n, t in most.items()
            )


def _peak_above_idle(case):
    with serving() as server:
        process, text, peak, done = psutil.Process(server.process.pid), encode(case.body), 0, threading.Event()
        idle = process.memory_info().rss

        def watch():
            nonlocal peak
            while not done.wait(0.001):
                peak = max(peak, process.memory_info().rss)

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            send(server, case.path, text)
        finally:
            done.set()
            watcher.join()
        return send(server, case.path, text)[0], peak - idle, len(text)


def memory(server, random):
    for rows in (100_000, 1_000_000):
        tall = search_case(f"subsets, {rows} x 10", regression(random, "dense", rows, 10), "aic")
        for case in (tall, next(fit_cases(random, rows)), vector_case(random, rows)):
            seconds, peak, size = _peak_above_idle(case)
            yield f"{case.name}: {seconds:.2f} s, {peak / 1e6:.0f} MB above idle, {peak / size:.1f}x the body"
    start = time.perf_counter()
    with serving():
        yield f"Warm start to /ready: {time.perf_counter() - start:.1f} s"


def overload(server, random):
    hopeless = encode(search_case("", regression(random, "noise", 130, 110), "each size").body)
    connections = [HTTPConnection("127.0.0.1", server.port) for _ in range(8 * psutil.cpu_count())]
    for connection in connections:
        connection.request("POST", "/v1/subsets", hopeless)
    time.sleep(2)
    for path, text in (("/health", None), ("/v1/subsets", encode({"data": HALD, "formula": "y ~ ."}))):
        slowest = max(send(server, path, text)[0] for _ in range(300))
        yield f"Beside {len(connections)} hopeless searches, the slowest of 300 {path}: {1000 * slowest:.0f} ms"
    start = time.perf_counter()
    for connection in connections:
        connection.close()
    while b"modelpick_requests_in_flight 1.0" not in send(server, "/metrics", None)[1]:
        time.sleep(0.002)
    yield f"All have stopped {1000 * (time.perf_counter() - start):.0f} ms after their callers hang up"


MEASUREMENTS = {
    "throughput": throughput,
    "chi_square": chi_square,
    "memory": memory,
    "overload": overload,
    "reach": reach,
}
