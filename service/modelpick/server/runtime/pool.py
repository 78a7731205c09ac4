"""Admission, and the threads that keep computation off the event loop."""

import asyncio
import contextvars
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

import numpy as np

from modelpick.budget import BUDGET
from modelpick.server.runtime.cores import Cores, Overloaded
from modelpick.server.runtime.job import Job, TooLongForLoop
from modelpick.server.settings import Settings

Answer = TypeVar("Answer")

SMALL_BODY_BYTES = 16_384
_ON_LOOP_S = 0.0015  # handing a job to a thread costs more than a tiny job does
_HEAD_START_S = 0.05


class Pool:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        count = settings.cores_per_worker
        self.cores = Cores(count, count * settings.max_long_jobs_per_core)
        self.ready = asyncio.Event()
        self.requests = self.bytes = 0
        self._threads = ThreadPoolExecutor(settings.max_requests_in_flight, "compute")
        # New jobs start a few at a time, since a crowd of threads mostly fights over the interpreter.
        # Small bodies have their own line, so that large ones cannot hold them up.
        self._starting = {small: asyncio.Semaphore(count) for small in (True, False)}

    def close(self) -> None:
        self._threads.shutdown()

    @contextmanager
    def admission(self) -> Iterator[Callable[[int], None]]:
        """A place for one request. It reports its body's size as that grows."""
        if self.requests >= self.settings.max_requests_in_flight:
            raise Overloaded("The service has as many requests in flight as it admits.")
        reserved = 0

        def reserve(size: int) -> None:
            nonlocal reserved
            others = self.bytes - reserved
            if size > SMALL_BODY_BYTES:
                if others and others + size > self.settings.max_bytes_in_flight:
                    raise Overloaded("The service holds as many bytes of requests as it admits.")
                self.bytes, reserved = others + size, size

        self.requests += 1
        try:
            yield reserve
        finally:
            self.requests -= 1
            self.bytes -= reserved

    async def run(
        self, work: Callable[[Job], Answer], arrival: float, small: bool, hung_up: Callable[[], Awaitable[object]]
    ) -> Answer:
        if not self.ready.is_set():  # an early request waits for the kernels, and its time starts then
            await self.ready.wait()
            arrival = time.monotonic()
        if small:
            job = Job(self.settings, self.cores, arrival)
            job.leave_loop_at = time.monotonic() + _ON_LOOP_S
            with suppress(TooLongForLoop):
                return _perform(work, job)
        job, loop = Job(self.settings, self.cores, arrival), asyncio.get_running_loop()
        async with self._starting[small]:
            answer = loop.run_in_executor(self._threads, contextvars.copy_context().run, _perform, work, job)
            await asyncio.wait([answer], timeout=_HEAD_START_S)
        if answer.done():
            return answer.result()
        watcher = asyncio.ensure_future(hung_up())
        watcher.add_done_callback(lambda _: setattr(job, "abandoned", True))
        try:
            return await answer
        finally:
            watcher.cancel()


def _perform(work: Callable[[Job], Answer], job: Job) -> Answer:
    token = BUDGET.set(job)
    try:
        # Undefined values are NaN by design, and none reaches the wire: see `encode`.
        with job, np.errstate(all="ignore"):
            return work(job)
    finally:
        BUDGET.reset(token)
