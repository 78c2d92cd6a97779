"""What this machine has, as far as this process may use it."""

import contextlib
import functools
import math
import os
import platform
import shutil
import timeit
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

CGROUP_ROOT = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


def memory_bytes() -> int:
    """Returns the RAM, or the container's limit, which /proc/meminfo does not show."""
    limits = [*_cgroup_values("", "memory.max"), *_cgroup_values("memory", "memory.limit_in_bytes")]
    return min([psutil.virtual_memory().total, *(int(v) for v in limits if v.isdigit())])


def cores() -> int:
    """Returns the physical cores, within this process's affinity and its container's quota."""
    counts = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        counts.append(len(os.sched_getaffinity(0)))
    in_v1 = (_cgroup_values("cpu", f"cpu.cfs_{name}_us") for name in ("quota", "period"))
    in_v2 = map(str.split, _cgroup_values("", "cpu.max"))
    for quota, period in (*zip(*in_v1, strict=False), *in_v2):
        if quota.isdigit():
            counts.append(math.ceil(int(quota) / int(period)))
    return min(counts)


def processor() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def instruction_set() -> str:
    """Returns the newest vector instructions here. A cloud gives unlike processors one name."""
    extensions = np.show_config("dicts")["SIMD Extensions"]
    return (extensions.get("found") or [platform.machine()])[-1]


def free_disk_bytes(path: Path) -> int:
    """Returns the space where `path` is, or would be."""
    return shutil.disk_usage(_nearest_existing(path)).free


def is_in_memory(path: Path) -> bool:
    """Returns whether files at `path` take RAM, as they do on tmpfs."""
    place = _nearest_existing(path)
    mounts = [m for m in psutil.disk_partitions(all=True) if place.is_relative_to(m.mountpoint)]
    mounts.sort(key=lambda mount: len(mount.mountpoint))
    return bool(mounts) and mounts[-1].fstype in ("tmpfs", "ramfs")


def _nearest_existing(path: Path) -> Path:
    path = path.resolve()
    return next(place for place in (path, *path.parents) if place.exists())


def _cgroup_values(controller: str, file_name: str) -> Iterator[str]:
    """Yields a setting of our cgroup and of each one above it. Version 2 names no controller."""
    lines = OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if controller in controllers.split(","):
            own = Path(group.lstrip("/"))
            for level in (own, *own.parents):
                with contextlib.suppress(OSError):
                    yield (CGROUP_ROOT / controller / level / file_name).read_text().strip()


@functools.cache
def core_flops() -> float:
    """Returns one core's rate in matrix products, timed on ones too small to be shared out."""
    side, count = 64, 50
    square = np.ones((side, side), np.float32)
    seconds = min(timeit.repeat(lambda: square @ square, number=count, repeat=10))
    return 2 * side**3 * count / seconds
