"""Settings of glibc's allocator, which keep the process's memory near what its requests have claimed."""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_SMALL_BLOCK, _LARGEST_KEPT_BLOCK, _MOST_KEPT = 256 << 10, 32 << 20, 1 << 30  # glibc keeps no larger block


def share_arenas() -> None:
    """glibc otherwise gives each thread an arena, which keeps what it has freed from the others."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 2)


def keep_freed_memory(size: float) -> None:
    """Up to so many bytes. Reusing them saves page faults, but they stay resident meanwhile."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, _LARGEST_KEPT_BLOCK if size else _SMALL_BLOCK)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, int(min(max(size, 2 * _SMALL_BLOCK), _MOST_KEPT)))


def return_freed_memory() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)
