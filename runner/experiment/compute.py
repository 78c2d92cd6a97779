"""Sets JAX up so that results repeat, and describes what they were computed with."""

import contextlib
import ctypes
import os
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

import cv2
import jax
import jax.extend.backend
import platformdirs

from ginrl import gpu
from ginrl.experiment import machine

LIBRARIES = ("ginrl", "jax", "jaxlib", "flax", "optax", "numpy", "gymnasium", "ale-py")
MAX_CACHED_PROGRAMS = 2_000  # Each setting of a sweep adds some, of up to about 0.4 MB.
_threads_in_force: int | None = None


def set_up(threads: int) -> None:
    """Starts JAX afresh if need be, since the size of its thread pool changes how sums round."""
    global _threads_in_force
    if threads == _threads_in_force:
        return
    os.environ["PJRT_NPROC"] = str(threads)
    gpu.instruct_xla()  # Again, as a script may have set XLA_FLAGS since its imports.
    cv2.setNumThreads(0)  # Frames are too small to share out, and JAX needs the cores.
    if not jax.config.values["jax_compilation_cache_dir"]:
        # A cluster's nodes share a home folder, and compiled code suits one kind of processor.
        cache = platformdirs.user_cache_path("ginrl") / f"xla-{machine.instruction_set()}-{threads}"
        _trim(cache)
        jax.config.update("jax_compilation_cache_dir", str(cache))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    # Small calls would spend longer passing to another thread than running.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    _keep_freed_memory()
    jax.extend.backend.clear_backends()
    if is_on_gpu() and not jax.config.values["jax_default_matmul_precision"]:
        jax.config.update("jax_default_matmul_precision", "highest")  # And not TensorFloat-32.
    _threads_in_force = threads


def _trim(cache: Path) -> None:
    """Deletes the older half of a full cache, and the empty files that a kill or a crash leaves.

    JAX warns of those at each launch and never mends them. Its own limit stops after a kill.
    """
    with contextlib.suppress(OSError):  # There is none yet, or another run is trimming it.
        stats = {program: program.stat() for program in cache.iterdir()}
        programs = sorted(stats, key=lambda program: stats[program].st_mtime)
        old = programs[: -MAX_CACHED_PROGRAMS // 2] if len(programs) > MAX_CACHED_PROGRAMS else []
        for program in {*old, *(each for each in programs if not stats[each].st_size)}:
            program.unlink()


def _keep_freed_memory() -> None:
    """XLA frees its scratch memory after each call. If glibc returns it, each page faults anew.

    The largest blocks are still returned, since the heap would come to hold several of each.
    """
    if _has_glibc():
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8  # From <malloc.h>.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**31 - 1)
        mallopt(arena_max, 1)
        mallopt(mmap_threshold, 32 << 20)  # The most that an older glibc takes.
        mallopt(mmap_threshold, 160 << 20)


def release_freed_memory() -> None:
    """Gaps in the heap that no block fits add up, to hundreds of megabytes in an hour of Atari."""
    if _has_glibc():
        ctypes.CDLL(None).malloc_trim(0)


def _has_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"


def describe(threads: int) -> dict[str, Any]:
    """Returns all that may change results, other than the config."""
    return {
        "versions": {"python": platform.python_version()}
        | {library: metadata.version(library) for library in LIBRARIES},
        "hardware": {
            "system": f"{platform.system()} {platform.machine()}",
            "processor": machine.processor(),
            "instructions": machine.instruction_set(),
            "device": jax.devices()[0].device_kind,
            "threads": threads,
        },
    }


def is_on_gpu() -> bool:
    return jax.default_backend() == "gpu"
