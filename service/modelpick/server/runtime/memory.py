"""A worker's memory, which requests claim before they spend it.

A claim is granted if it fits beside both the other claims and what is resident now, which also covers the
allocator's leftovers and a claim that was too modest. Requests claim in stages, so all those that hold memory may come
to wait for more. The youngest of them is then refused, which lets the oldest finish.
"""

import itertools
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import psutil

from modelpick.budget import NoRoom, TooLarge
from modelpick.server.runtime.machine import return_freed_memory

MIB = 2**20
_SMALL_CLAIM = 8 * MIB
_LARGE_SHARE = 0.9  # of the capacity; the rest is kept for small claims, so that large ones cannot crowd them out
_LOOK_EVERY_S = 0.01
_TRIM_EVERY_S = 0.1
_SHED_EVERY_S = 0.25  # time for a refused request to let go
_FULL = "The service has no memory free for this request now."


@dataclass(eq=False)
class Claim:
    """What one request holds."""

    memory: "Memory"
    number: int = field(default_factory=itertools.count().__next__)
    held: int = 0
    wanted: int = 0


class Memory:
    def __init__(self, limit: int) -> None:
        self.limit, self.held = limit, 0
        self._process = psutil.Process()
        self._waiting: list[Claim] = []
        self._changed = threading.Condition()
        self._spent, self._looked_at, self._trimmed_at, self._shed_at = 0, -math.inf, -math.inf, -math.inf
        self.settle()

    def settle(self) -> None:
        """Set aside what the process takes without any request."""
        return_freed_memory()
        self._idle = self._process.memory_info().rss
        self.capacity = self.limit - self._idle
        self.largest_claim = max(0, int(_LARGE_SHARE * self.capacity))

    def _spent_exceeds(self, size: float) -> bool:
        """Whether more than this is resident beyond the idle size, once the allocator has returned what it can."""
        now = time.monotonic()
        if now - self._looked_at > _LOOK_EVERY_S:
            self._spent, self._looked_at = self._process.memory_info().rss - self._idle, now
        if self._spent > size and now - self._trimmed_at > _TRIM_EVERY_S:
            self._trimmed_at = now
            return_freed_memory()
            self._spent = self._process.memory_info().rss - self._idle
        return self._spent > size

    def _fits(self, claim: Claim, size: int) -> bool:
        if claim.held + size <= _SMALL_CLAIM:
            return self.held + size <= self.capacity
        if self.held == claim.held and not self._spent_exceeds(self.capacity - size):
            return True
        # A request that holds little leaves room for those before it, or a stream of newcomers would starve them.
        before = [other.wanted for other in self._waiting if other.number < claim.number and other.held >= claim.held]
        room = self.largest_claim - size - max(before, default=0)
        return self.held <= room and not self._spent_exceeds(room)

    def take_if_free(self, claim: Claim, size: int, what: str) -> bool:
        if claim.held + size > self.largest_claim:
            raise TooLarge(
                f"The request needs at least {math.ceil((claim.held + size) / MIB):,} MiB of memory, "
                f"{math.ceil(size / MIB):,} of them for {what}; this deployment gives one request at most "
                f"{self.largest_claim // MIB:,} (see max_memory_bytes). Send or ask for less."
            )
        with self._changed:
            if fits := self._fits(claim, size):
                claim.held += size
                self.held += size
            return fits

    def take(self, claim: Claim, size: int, what: str, until: float, check: Callable[[], None]) -> None:
        """Wait for room. `check` is called meanwhile, and may raise to give up."""
        with self._changed:
            claim.wanted += size
            self._waiting.append(claim)
            try:
                while not self.take_if_free(claim, size, what):
                    if time.monotonic() >= until or self._blocks_the_oldest(claim):
                        raise NoRoom(_FULL, "memory_full")
                    check()
                    self._changed.wait(0.02)
            finally:
                claim.wanted -= size
                self._waiting.remove(claim)

    def _blocks_the_oldest(self, claim: Claim) -> bool:
        """Whether the oldest in line could not go on even if all that are running ended, because of this one."""
        oldest = min(self._waiting, key=lambda other: other.number)
        ahead = {other for other in self._waiting if other.number <= claim.number}
        return claim is not oldest and sum(other.held for other in ahead) + oldest.wanted > self.largest_claim

    def give_back(self, claim: Claim, size: int) -> None:
        with self._changed:
            claim.held -= size
            self.held -= size
            if self._waiting:
                self._changed.notify_all()

    def check_resident(self) -> None:
        """The last resort, for work that spends more than it has claimed: end one request at a time."""
        brink = (self.capacity + self.largest_claim) / 2
        if self._spent_exceeds(brink) and (now := time.monotonic()) - self._shed_at > _SHED_EVERY_S:
            self._shed_at = now
            raise NoRoom(_FULL, "memory_overrun")
