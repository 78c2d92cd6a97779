"""A dense layer's product and its gradients, in the forms that XLA runs fastest on an x86 CPU.

XLA copies a product's right operand into tiles, and streams the left one as it lies. Barriers keep
it from undoing the choices made here.
"""

from typing import Any

import jax
from jax.lax import optimization_barrier as barrier

from ginrl.agents.compiling import is_x86_cpu

CACHED_NUMBERS = 1 << 20  # A larger array comes from main memory each time.
FEW_ROWS = 128  # Up to here, copying so large a kernel costs about as much as multiplying by it.
TILE_COLUMNS = 32


def multiply(x: jax.Array, kernel: jax.Array, *_: Any, **__: Any) -> jax.Array:
    """Returns `x @ kernel`. It also serves as the `dot_general` of `nn.Dense`."""
    rows = x.reshape(-1, len(kernel))
    # Transposing a large input or output would cost memory, and gain no time.
    if not is_x86_cpu() or len(rows) * max(kernel.shape) >= CACHED_NUMBERS:
        return x @ kernel
    return _product(rows, kernel).reshape(*x.shape[:-1], -1)


def _is_bound_by_memory(x: jax.Array, kernel: jax.Array) -> bool:
    return kernel.size > CACHED_NUMBERS and 1 < len(x) <= FEW_ROWS


def _forward(x: jax.Array, kernel: jax.Array) -> jax.Array:
    if not _is_bound_by_memory(x, kernel) or len(kernel) % 2:
        return x @ kernel
    # As a convolution over two halves, it goes to Eigen, which copies a little at a time.
    halves = x.reshape(len(x), 2, -1), kernel.reshape(2, -1, kernel.shape[1])
    layout = ("NWC", "WIO", "NWC")
    return jax.lax.conv_general_dilated(*halves, (1,), "VALID", dimension_numbers=layout)[:, 0]


def _backward(operands: tuple[jax.Array, jax.Array], g: jax.Array) -> tuple[jax.Array, jax.Array]:
    x, kernel = operands
    of_x = barrier(kernel @ barrier(g.T)).T if _is_bound_by_memory(x, kernel) else g @ kernel.T
    if kernel.shape[1] < TILE_COLUMNS:
        return of_x, barrier(barrier(g.T) @ x).T
    return of_x, barrier(x.T) @ g


_product = jax.custom_vjp(_forward)
_product.defvjp(lambda x, kernel: (_forward(x, kernel), (x, kernel)), _backward)
