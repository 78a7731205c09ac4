"""A worker's cores, which long computations take in turns."""

import threading
from collections import deque
from collections.abc import Callable

from modelpick.budget import NoRoom


class Cores:
    def __init__(self, count: int, max_long_jobs: int) -> None:
        self.count, self.long_jobs = count, 0
        self._free, self._max_long_jobs = count, max_long_jobs
        self._queue: deque[threading.Event] = deque()
        self._lock = threading.Lock()

    @property
    def wanted(self) -> bool:
        return bool(self._queue)

    @property
    def full(self) -> bool:
        return self.long_jobs >= self._max_long_jobs

    def admit(self) -> None:
        with self._lock:
            if self.full:
                raise NoRoom("The service is busy with as many long computations as it admits.", "cores_full")
            self.long_jobs += 1

    def dismiss(self) -> None:
        with self._lock:
            self.long_jobs -= 1

    def take_if_free(self) -> bool:
        with self._lock:
            taken = self._free > 0
            self._free -= taken
            return taken

    def take(self, check: Callable[[], None]) -> None:
        """Wait in line. `check` is called meanwhile, and may raise to give up."""
        turn = threading.Event()
        with self._lock:
            if self._free:
                self._free -= 1
                return
            self._queue.append(turn)
        try:
            while not turn.wait(0.02):
                check()
        except BaseException:
            with self._lock:
                granted = turn.is_set()
                if not granted:
                    self._queue.remove(turn)
            if granted:
                self.give_back()
            raise

    def give_back(self) -> None:
        with self._lock:
            if self._queue:
                self._queue.popleft().set()
            else:
                self._free += 1
