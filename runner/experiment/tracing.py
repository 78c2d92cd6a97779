"""Sizes an agent by tracing it: nothing is compiled, and no weight is allocated."""

import inspect
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax
import jax.extend.core
import numpy as np

from ginrl.experiment import snapshot
from ginrl.experiment.agent import BaseAgent, Work
from ginrl.replay import ReplayStore

LOOP_FLOPS_PER_ELEMENT = 13  # Inside a loop, small operations take as long as the products.


@dataclass
class Cost:
    """What one call takes."""

    flops: float = 0.0
    touched_bytes: float = 0.0  # Its arguments, which it must read.
    scratch_bytes: float = 0.0  # The results of its products, which a gradient keeps.
    calls_per_step: float = 1.0


@dataclass
class Footprint:
    state_bytes: int = 0
    stores: list[ReplayStore] = field(default_factory=list)
    work: list[Cost] = field(default_factory=list)
    weights: Any = None  # Their shapes.


def footprint(agent: BaseAgent) -> Footprint:
    result = Footprint()

    def survey() -> None:
        state = agent.start(np.random.default_rng(0), Path("unused"))
        result.stores = snapshot.stores_in(state)
        result.state_bytes = sum(map(_bytes, snapshot.walk(state)))
        result.work = [_cost(work) for work in agent.workload(state)]
        result.weights = jax.tree.map(np.shape, agent.weights(state))

    try:
        jax.eval_shape(survey)
    except jax.errors.JAXTypeError:  # It looks at its own arrays, so they must be real.
        survey()
    return result


def _cost(work: Work) -> Cost:
    function = inspect.unwrap(work.function)  # One with compiler options cannot be nested.
    jaxpr = jax.make_jaxpr(function)(*work.arguments).jaxpr
    products = list(_products(jaxpr, repeats=1))
    return Cost(
        flops=sum(flops for flops, _ in products),
        touched_bytes=sum(_bytes(variable.aval) for variable in jaxpr.invars),
        scratch_bytes=sum(size for _, size in products),
        calls_per_step=work.calls_per_step,
    )


def _products(jaxpr: Any, repeats: int) -> Iterator[tuple[float, int]]:
    """Yields the flops and the scratch bytes of each matrix product and convolution."""
    for equation in jaxpr.eqns:
        name, params = equation.primitive.name, equation.params
        if name == "dot_general":
            (contracted, _), _ = params["dimension_numbers"]
            depth = math.prod(equation.invars[0].aval.shape[axis] for axis in contracted)
        elif name == "conv_general_dilated":
            kernel = equation.invars[1].aval
            depth = kernel.size / kernel.shape[params["dimension_numbers"].rhs_spec[0]]
            depth /= math.prod(params["lhs_dilation"])
        else:
            for inner in jax.extend.core.jaxprs_in_params(params):
                yield from _products(inner, repeats * params.get("length", 1))
            if repeats > 1 and "jaxpr" not in params:
                elements = sum(math.prod(variable.aval.shape) for variable in equation.outvars)
                yield LOOP_FLOPS_PER_ELEMENT * elements * repeats, 0
            continue
        result = equation.outvars[0].aval
        rearranged = _bytes(equation.invars[0].aval) if name == "conv_general_dilated" else 0
        yield 2 * depth * result.size * repeats, _bytes(result) + rearranged


def _bytes(leaf: Any) -> int:
    if hasattr(leaf, "shape") and hasattr(leaf, "dtype"):
        return math.prod(leaf.shape) * leaf.dtype.itemsize
    return getattr(leaf, "nbytes", 0)
