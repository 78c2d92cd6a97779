"""Small helpers for the boundary between an agent's Python and its compiled code."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def compiled(donate: str | None = None) -> Callable[[Callable[..., Any]], Any]:
    """Compiles a method of a frozen object, once for each object.

    Args:
        donate: an argument whose memory the results may reuse.
    """

    def decorate(method: Callable[..., Any]) -> Any:
        return functools.cached_property(
            lambda self: jax.jit(method.__get__(self), donate_argnames=donate)
        )

    return decorate


@jax.jit
def copy(tree: Any) -> Any:
    """Returns arrays that survive the donation of the originals."""
    return jax.tree.map(jnp.copy, tree)


def draw_seed(rng: np.random.Generator) -> np.uint32:
    """Returns a seed for `jax.random.key`. Passing one costs less than splitting keys outside."""
    return np.uint32(rng.bit_generator.random_raw() >> 32)
