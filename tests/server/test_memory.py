"""Resident memory, on a real process: it stays flat over time, and under its setting in a burst."""

import json
from contextlib import suppress

import httpx
import numpy as np
import psutil

from tests.support.reference import HALD
from tests.support.serving import serving

MIB = 2**20


def test_memory_stays_flat_whether_requests_succeed_fail_or_are_abandoned():
    random, rows = np.random.default_rng(0), 30_000  # enough for the fits to be shared between threads
    columns = {"y": random.poisson(2, rows), "x": random.integers(9, size=rows), "g": np.arange(rows) % 30}
    data = {"columns": {name: values.tolist() for name, values in columns.items()}}
    a, b = ({"formula": f"y ~ C(g) + {term}", "family": "poisson"} for term in ("x", "I(x^2)"))
    requests = [
        ("vuong", {"a": a, "b": b}, 200),
        ("vuong", {"a": a, "b": b | {"formula": "y ~ absent"}}, 422),
        ("vuong", {"a": a, "b": b, "time_limit_s": 0.015}, 422),
        ("rankings", {"models": [a, b] * 20, "time_limit_s": 0.1}, 422),
    ]
    requests = [(f"/v1/{path}", json.dumps({"data": data} | body), status) for path, body, status in requests]
    abandoned = json.dumps({"data": data, "models": [a, b] * 100})
    with serving(cores=2) as server, server.client() as client:
        process, sizes = psutil.Process(server.process.pid), []
        for _ in range(16):
            with suppress(httpx.TimeoutException):
                client.post("/v1/rankings", content=abandoned, timeout=0.05)
            for path, text, status in requests:
                assert client.post(path, content=text).status_code in (200, status)
            assert client.post("/v1/subsets", json={"data": HALD, "formula": "y ~ ."}).status_code == 200
            sizes.append(process.memory_info().rss)
    assert min(sizes[-4:]) - max(sizes[:4]) < 50 * MIB  # keeping the failures' arrays would add several hundred
