"""Prometheus metrics. With several workers, each writes to files in a shared folder and any can report all."""

import os
from functools import cache

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Gauge, Histogram, multiprocess

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_REQUESTS = Counter("modelpick_requests", "Requests answered.", ["route", "status"])
_DURATION = Histogram(
    "modelpick_request_duration_seconds",
    "From arrival to the end of the answer.",
    ["route"],
    buckets=(0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300),
)
IN_FLIGHT = Gauge("modelpick_requests_in_flight", "Requests being read or computed.", multiprocess_mode="livesum")


@cache
def _series(route: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(route, str(status)), _DURATION.labels(route)


def record(route: str, status: int, seconds: float) -> None:
    requests, duration = _series(route, status)
    requests.inc()
    duration.observe(seconds)


def registry() -> CollectorRegistry:
    if SHARED_FOLDER not in os.environ:
        return REGISTRY
    of_all_workers = CollectorRegistry()
    multiprocess.MultiProcessCollector(of_all_workers)  # type: ignore[no-untyped-call]
    return of_all_workers
