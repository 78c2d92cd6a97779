"""Small helpers for the boundary between an agent's Python and its compiled code."""

import functools
import platform
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

_X86_OPTIONS: dict[str, Any] = {
    # Keeps convolutions from XLA's YNNPACK kernels. Eigen's take half as long for a gradient.
    "xla_cpu_experimental_ynn_fusion_type": (
        "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT,LIBRARY_FUSION_TYPE_REDUCE"
    ),
    # Lets an optimizer's moments be updated where they lie, with no copy.
    "xla_cpu_copy_insertion_use_region_analysis": True,
}


def compiled(
    donate: str | None = None, *, learns: bool = False
) -> Callable[[Callable[..., Any]], Any]:
    """Compiles a method of a frozen object, once for each object.

    Args:
        donate: an argument whose memory the results may reuse.
        learns: it takes gradients, and no other compiled function calls it.
    """

    def decorate(method: Callable[..., Any]) -> Any:
        def bind(self: Any) -> Any:
            options = _gradient_options() if learns else None
            return jax.jit(method.__get__(self), donate_argnames=donate, compiler_options=options)

        return functools.cached_property(bind)

    return decorate


@jax.jit
def copy(tree: Any) -> Any:
    """Returns arrays that survive the donation of the originals."""
    return jax.tree.map(jnp.copy, tree)


def draw_seed(rng: np.random.Generator) -> np.uint32:
    """Returns a seed for `jax.random.key`. Passing one costs less than splitting keys outside."""
    return np.uint32(rng.bit_generator.random_raw() >> 32)


def is_x86_cpu() -> bool:
    """Returns whether code runs where its forms and options were measured."""
    return jax.default_backend() == "cpu" and platform.machine() in ("x86_64", "AMD64")


@functools.cache
def _gradient_options() -> dict[str, Any] | None:
    if not is_x86_cpu():
        return None
    try:
        jax.jit(lambda: None).lower().compile(_X86_OPTIONS)
    except jax.errors.JaxRuntimeError:  # They are experimental, and only some releases have them.
        return None
    return _X86_OPTIONS
