"""When the C library gives freed memory back to the system. Only glibc can be told."""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # as in malloc.h
_MOST_KEPT_BYTES = 2**31 - 1


def keep_freed_memory() -> None:
    """Reuse large blocks from now on. Call it before JAX is first used, in a process that is your own.

    Otherwise each training step maps its working memory afresh, which takes up to a quarter of its time.
    """
    if _GLIBC:
        for setting, value in ((_M_ARENA_MAX, 1), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, _MOST_KEPT_BYTES)):
            _GLIBC.mallopt(setting, value)


def return_freed_memory() -> None:
    """glibc keeps what each thread has freed, so that a long run would otherwise creep up by a quarter."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
