"""What XLA needs to run at a CPU's full speed."""

import ctypes
import platform
from pathlib import Path

# XLA keeps to 256-bit vectors unless asked; with AVX-512, `detect` and `recover` are a tenth faster.
# A function with compiler options cannot be called within `jit`, so none that users call may have them.
WIDE_VECTORS = {"xla_cpu_prefer_vector_width": 512}

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h


def has_bfloat16() -> bool:
    """Whether the CPU is known to multiply bfloat16 itself. Emulated, it is far slower than float32."""
    flags = Path("/proc/cpuinfo")
    return flags.exists() and "avx512_bf16" in flags.read_text()


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. It affects the whole process: call it first, and only from a program.

    XLA allocates its scratch memory afresh for every call. By default glibc maps and unmaps blocks that
    large, and the page faults make a training step of the patch-CNN take 27 ms, not 17. Other commands gain little.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_M_TRIM_THRESHOLD, -1), (_M_MMAP_MAX, 0), (_M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)
