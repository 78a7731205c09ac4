"""One request's budget: its deadline, its turns on the cores, its memory, and its end when the caller hangs up."""

import contextvars
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from modelpick.budget import Budget
from modelpick.errors import OutOfTime, Refusal
from modelpick.server.runtime.cores import Cores
from modelpick.server.runtime.memory import Claim, Memory
from modelpick.server.settings import Settings

_SHORT_S = 0.1  # of processor time; a job that needs more is long, and takes turns
_SHORT_WHEN_FULL_S = 0.03  # or a flood of long jobs would swamp the cores while each waits to be refused
_TURN_S = 0.1
_HELP_AFTER_S = 0.004
_OVERTIME_S = 1.0
_UNCLAIMED_BYTES = 1 << 15  # in all; a tiny request is spared the bookkeeping
_WAITING_SHARE = 0.5  # of the time left; a request that has no memory by then is better tried again

_SCRATCH: contextvars.ContextVar[list[int]] = contextvars.ContextVar("scratch")  # the sizes reserved within it


class Abandoned(Exception):
    """The caller has hung up."""


class TooLongForLoop(BaseException):
    """A small request turned out not to be quick. It is no error, so nothing on the way up may catch it."""


class Job(Budget):
    def __init__(self, settings: Settings, cores: Cores, arrival: float, claim: Claim | None = None) -> None:
        self.max_design_columns, self.max_design_cells = settings.max_design_columns, settings.max_design_cells
        self.max_models, self.max_top, self.max_points = settings.max_models, settings.max_top, settings.max_points
        self.cores, self.abandoned = cores.count, False
        self.leave_loop_at = math.inf
        self._settings, self._cores, self._arrival = settings, cores, arrival
        self._claim = claim or Claim(Memory(settings.max_memory_bytes))
        self._memory = self._claim.memory
        self._limit = self._deadline = arrival + settings.default_time_limit_s
        self._owner, self._started, self._processor_start = 0, 0.0, 0.0
        self._long, self._allowance = False, _UNCLAIMED_BYTES
        self._on_cores: set[int] = set()  # the threads that hold one
        self._turn_started = 0.0

    def set_time_limit(self, seconds: float | None) -> None:
        if seconds is not None:
            if seconds > (limit := self._settings.max_time_limit_s):
                raise Refusal(f"time_limit_s is {seconds:g}; the limit is {limit:g}.", "time_limit_s")
            self._limit = self._deadline = self._arrival + seconds

    def __enter__(self) -> None:
        self._owner, self._started = threading.get_ident(), time.monotonic()
        if self.leave_loop_at == math.inf:  # this clock is a system call, which a tiny job can do without
            self._processor_start = time.thread_time()
        self._take_core_if_free()

    def __exit__(self, *_: object) -> None:
        self._give_core_back()
        if self._long:
            self._cores.dismiss()

    def _take_core_if_free(self) -> None:
        if threading.get_ident() not in self._on_cores and self._cores.take_if_free():
            self._on_cores.add(threading.get_ident())

    def _give_core_back(self) -> None:
        if threading.get_ident() in self._on_cores:
            self._on_cores.remove(threading.get_ident())
            self._cores.give_back()

    def _check_alive(self) -> None:
        if self.abandoned:
            raise Abandoned
        if time.monotonic() > self._deadline:
            raise OutOfTime

    def checkpoint(self) -> None:
        now = time.monotonic()
        if now > self.leave_loop_at:
            raise TooLongForLoop
        if self.abandoned or now > self._deadline:
            self._check_alive()
        if now - self._started > _SHORT_WHEN_FULL_S and threading.get_ident() == self._owner and now < self._limit:
            self._memory.check_resident(self._claim)
            self._take_turns(now)

    def _take_turns(self, now: float) -> None:
        if not self._long:
            if time.thread_time() - self._processor_start < (_SHORT_WHEN_FULL_S if self._cores.full else _SHORT_S):
                return
            self._cores.admit()
            self._long = True
        if self._cores.wanted and now - self._turn_started > _TURN_S:
            self._give_core_back()
        if self._owner not in self._on_cores:
            self._cores.take(self._check_alive)
            self._on_cores.add(self._owner)
            self._turn_started = time.monotonic()

    def reserve(self, size: int, what: str) -> None:
        if size <= self._allowance:
            self._allowance -= size
            return
        if not self._memory.take_if_free(self._claim, size, what):
            if self.leave_loop_at < math.inf:
                raise TooLongForLoop
            self._give_core_back()  # those that hold the memory need it to finish
            until = (now := time.monotonic()) + _WAITING_SHARE * (self._limit - now)
            self._memory.take(self._claim, size, what, until, self._check_alive)
            self._take_core_if_free()
        _SCRATCH.get([]).append(size)

    def spare_cells(self) -> float:
        return (self._memory.largest_claim - self._claim.held) / 8

    @contextmanager
    def scratch(self) -> Iterator[None]:
        token = _SCRATCH.set(sizes := list[int]())
        try:
            yield
        finally:
            _SCRATCH.reset(token)
            if sizes:
                self._memory.give_back(self._claim, sum(sizes))

    def allow_overtime(self) -> None:
        self._deadline = self._limit + _OVERTIME_S

    @contextmanager
    def share_of_time(self, share: float) -> Iterator[None]:
        deadline, now = self._deadline, time.monotonic()
        self._deadline = now + share * (self._limit - now)
        try:
            yield
        finally:
            self._deadline = deadline

    def share(self, step: Callable[[], bool], at_once: bool = False) -> None:
        helpers: list[threading.Thread] = []
        failures: list[BaseException] = []
        stopped = threading.Event()

        def help_out() -> None:
            self._on_cores.add(threading.get_ident())
            try:
                while not (stopped.is_set() or self._cores.wanted) and step():
                    self.checkpoint()
            except BaseException as failure:
                failures.append(failure)
            finally:
                self._give_core_back()
                self._memory.count_threads(self._claim, -1)

        def recruit() -> None:
            self._take_core_if_free()
            helpers[:] = [helper for helper in helpers if helper.is_alive()]
            while len(helpers) < self.cores - 1 and self._cores.take_if_free():
                self._memory.count_threads(self._claim, 1)
                helpers.append(threading.Thread(target=contextvars.copy_context().run, args=(help_out,)))
                helpers[-1].start()

        recruit_at = time.monotonic() + (0 if at_once else _HELP_AFTER_S)
        try:
            try:
                while not failures:
                    self.checkpoint()
                    if time.monotonic() >= recruit_at and self.leave_loop_at == math.inf:
                        recruit()
                    if not step():
                        break
            finally:
                stopped.set()
                self._memory.count_threads(self._claim, -1)
                if helpers:
                    self._give_core_back()  # a helper's last step may have work of its own to share
                for helper in helpers:
                    helper.join()
                self._take_core_if_free()
                self._memory.count_threads(self._claim, 1)
            if failures:
                raise failures[0]
        finally:
            failures.clear()  # their tracebacks lead back here, and that cycle would keep the request's arrays
