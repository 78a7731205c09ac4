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
from modelpick.server.runtime.allocator import keep_freed_memory, return_freed_memory

MIB = 2**20
_SMALL_CLAIM = 8 * MIB
_LARGE_SHARE = 0.9  # of the capacity; the rest is kept for small claims, so that large ones cannot crowd them out
_LOADED_LATER = 64 * MIB  # matplotlib, and the other libraries' code and buffers, once they are used
_TIGHT_SHARE = 0.25  # of the capacity; beyond it, freed memory is worth more than the time saved by reusing it
_TRIM_SHARE = 0.05  # of the capacity; smaller leftovers are not worth returning
_LOOK_EVERY_S = 0.01
_TRIM_EVERY_S = 0.1
_LETTING_GO_S = 0.25  # time for a request that has ended to free its arrays
_FULL = "The service has no memory free for this request now."


@dataclass(eq=False)
class Claim:
    """What one request holds."""

    memory: "Memory"
    number: int = field(default_factory=itertools.count().__next__)
    held: int = 0
    wanted: int = 0
    running: int = 1
    """Its threads that are not waiting, and so may yet give some back."""


class Memory:
    def __init__(self, limit: int) -> None:
        self.limit, self.held = limit, 0
        self._process = psutil.Process()
        self._waiting: list[Claim] = []
        self._changed = threading.Condition()
        self._spent = self._left_over = 0
        self._tight = False
        self._looked_at = self._trimmed_at = self._shed_at = self._freed_at = -math.inf
        self.settle()

    def settle(self) -> None:
        """Set aside what the process takes without any request."""
        return_freed_memory()
        self._idle = self._process.memory_info().rss
        self.capacity = self.limit - self._idle
        self.largest_claim = max(0, int(_LARGE_SHARE * self.capacity) - _LOADED_LATER)
        self._set_allocator()

    def _set_allocator(self) -> None:
        keep_freed_memory(0 if self._tight else _TRIM_SHARE * self.capacity)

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
            return self.held + size <= self.capacity - _LOADED_LATER
        if self.held <= _SMALL_CLAIM:
            self._spent_exceeds(_TRIM_SHARE * self.capacity)
            self._left_over = max(0, self._spent - self.held)
        # A request that holds little leaves room for those before it, or a stream of newcomers would starve them.
        before = [other.wanted for other in self._waiting if other.number < claim.number and other.held >= claim.held]
        room = _LARGE_SHARE * self.capacity - size - max(before, default=0)
        if self._spent_exceeds(room - self.held):  # this trims, so the leftovers may prove smaller
            self._left_over = min(self._left_over, self._spent)
        alone = self.held - claim.held <= _SMALL_CLAIM and claim.running <= 1
        return max(self.held + max(0 if alone else self._left_over, _LOADED_LATER), self._spent) <= room

    def _too_large(self, need: str) -> TooLarge:
        most = f"this deployment gives one request at most {self.largest_claim // MIB:,} MiB (see max_memory_bytes)"
        return TooLarge(f"The request needs {need}; {most}. Send or ask for less.")

    def _check_could_fit(self, claim: Claim, size: int, what: str) -> None:
        if claim.held + size > self.largest_claim:
            total, part = math.ceil((claim.held + size) / MIB), math.ceil(size / MIB)
            raise self._too_large(f"at least {total:,} MiB of memory, {part:,} of them for {what}")

    def _change(self, claim: Claim, size: int) -> None:
        claim.held += size
        self.held += size
        tight = self.held > (_SMALL_CLAIM if self._tight else _TIGHT_SHARE * self.capacity)
        if tight != self._tight:
            self._tight = tight
            self._set_allocator()

    def take_if_free(self, claim: Claim, size: int, what: str) -> bool:
        with self._changed:
            if claim.running == 1:
                self._check_could_fit(claim, size, what)
            if fits := self._fits(claim, size):
                self._change(claim, size)
            return fits

    def take(self, claim: Claim, size: int, what: str, until: float, check: Callable[[], None]) -> None:
        """Wait for room. `check` is called meanwhile, and may raise to give up."""
        with self._changed:
            claim.wanted += size
            claim.running -= 1
            self._waiting.append(claim)
            try:
                while not self._fits(claim, size):
                    if not claim.running:
                        self._check_could_fit(claim, size, what)
                        if self._must_give_way(claim, size):
                            raise self._refusal(claim, "memory_full")
                        if time.monotonic() >= until:
                            raise NoRoom(_FULL, "memory_full")
                    check()
                    self._changed.wait(0.02)
                self._change(claim, size)
            finally:
                claim.wanted -= size
                claim.running += 1
                self._waiting.remove(claim)

    def _must_give_way(self, claim: Claim, size: int) -> bool:
        """Whether all that hold memory are waiting for more, and this is the youngest of those that hold much."""
        stuck = sorted({other for other in self._waiting if not other.running}, key=lambda other: other.number)
        if self.held - sum(other.held for other in stuck) > _SMALL_CLAIM:
            return False
        if time.monotonic() - self._freed_at < _LETTING_GO_S and self.held + size <= self.largest_claim:
            return False
        youngest = max(stuck, key=lambda other: (other is not stuck[0], other.held > _SMALL_CLAIM, other.number))
        return claim is youngest and not any(self._fits(other, other.wanted) for other in stuck)

    def _refusal(self, claim: Claim, code: str) -> Exception:
        if (
            self.held - claim.held <= _SMALL_CLAIM < claim.held
        ):  # with the worker to itself, another try would end the same way
            return self._too_large("more memory than the worker has")
        return NoRoom(_FULL, code)

    def give_back(self, claim: Claim, size: int) -> None:
        with self._changed:
            self._change(claim, -size)
            if size > _SMALL_CLAIM:
                self._freed_at = time.monotonic()
            if self._waiting:
                self._changed.notify_all()

    def count_threads(self, claim: Claim, more: int) -> None:
        with self._changed:
            claim.running += more

    def check_resident(self, claim: Claim) -> None:
        """The last resort, for work that spends more than it has claimed: end one request at a time."""
        brink = (1 + _LARGE_SHARE) / 2 * self.capacity
        if self._spent_exceeds(brink) and (now := time.monotonic()) - self._shed_at > _LETTING_GO_S:
            self._shed_at = now
            raise self._refusal(claim, "memory_overrun")
