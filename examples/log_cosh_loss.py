"""A Q-learning loss: quadratic for small errors, and smoothly linear for large ones."""

import optax

import ginrl
from ginrl.config.hints import Positive


@ginrl.configurable
def log_cosh(prediction, target, scale: Positive = 1.0):
    """Returns a loss [B]. `mean` is the Q-value of the action taken, or its bootstrapped target."""
    return scale**2 * optax.log_cosh((prediction.mean - target.mean) / scale)
