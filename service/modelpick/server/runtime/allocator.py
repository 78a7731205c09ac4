"""Settings of glibc's allocator, which keep the process's memory near what its requests have claimed."""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -3, -4, -8
_SMALL_BLOCK, _MOST_KEPT, _MOST_MAPPED_BLOCKS = 256 << 10, 1 << 30, 65_536


def share_one_arena() -> None:
    """glibc otherwise gives each thread an arena, which keeps what it has freed from the others, and no large block."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


def keep_freed_memory(size: float) -> None:
    """Up to so many bytes. Reusing them saves page faults, but they stay resident meanwhile."""
    if _GLIBC:
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, _SMALL_BLOCK)
        _GLIBC.mallopt(_M_MMAP_MAX, 0 if size else _MOST_MAPPED_BLOCKS)  # a mapped block is returned when it is freed
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, int(min(max(size, 2 * _SMALL_BLOCK), _MOST_KEPT)))


def return_freed_memory() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)
