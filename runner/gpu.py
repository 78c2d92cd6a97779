"""What a GPU costs a run, and what XLA is told about it before JAX is first used."""

import os
import sys

HOST_BYTES = 600_000_000  # The RAM that CUDA and its libraries add, from docs/performance.md.
_DETERMINISTIC = "--xla_gpu_deterministic_ops"
_came_too_late = False


def instruct_xla() -> None:
    """Asks for repeatable results, and for memory as it is needed. The user's own choices stay."""
    global _came_too_late
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if _DETERMINISTIC not in (flags := os.environ.get("XLA_FLAGS", "")):
        os.environ["XLA_FLAGS"] = f"{flags} {_DETERMINISTIC}=true".strip()
        bridge = sys.modules.get("jax._src.xla_bridge")  # Each public way to ask would start JAX.
        _came_too_late |= bool(bridge and bridge.backends_are_initialized())


def why_results_vary() -> str | None:
    """Returns why the same inputs may give other bits on a GPU, if they may."""
    if _came_too_late:
        return "JAX was in use before ginrl was imported"
    flags = os.environ.get("XLA_FLAGS", "").lower().split()
    is_on = any(_DETERMINISTIC + ending in flags for ending in ("", "=true", "=1"))
    return None if is_on else "XLA_FLAGS turns them off"
