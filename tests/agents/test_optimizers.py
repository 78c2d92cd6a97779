import math

import jax.numpy as jnp
import numpy as np
import pytest

import ginrl
from ginrl.agents import SGD, Adam, Muon, RMSProp

GRADIENTS = [0.02, -0.01, 0.04]


def descend(optimizer, gradients=GRADIENTS):
    state = optimizer.start(jnp.zeros(()))
    for gradient in gradients:
        state = optimizer.step(state, jnp.float32(gradient))
    return float(state.params)


@pytest.mark.parametrize("tensorflow", [False, True])
def test_adam(tensorflow):
    x = m = v = 0
    for t, g in enumerate(GRADIENTS, start=1):
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
        if tensorflow:
            x -= 0.1 * math.sqrt(1 - 0.999**t) / (1 - 0.9**t) * m / (math.sqrt(v) + 0.01)
        else:
            x -= 0.1 * m / (1 - 0.9**t) / (math.sqrt(v / (1 - 0.999**t)) + 0.01)
    optimizer = Adam(learning_rate=0.1, eps=0.01, eps_before_correction=tensorflow)
    assert descend(optimizer) == pytest.approx(x, rel=1e-4)


def test_rmsprop_is_tensorflows():
    x, mean, square, velocity = 0, 0, 1, 0
    for g in (2, -1, 4):
        mean, square = 0.95 * mean + 0.05 * g, 0.95 * square + 0.05 * g * g
        velocity = 0.5 * velocity + 0.1 * g / math.sqrt(square - mean**2 + 0.01)
        x -= velocity
    optimizer = RMSProp(learning_rate=0.1, eps=0.01, momentum=0.5)
    assert descend(optimizer, (2, -1, 4)) == pytest.approx(x, rel=1e-5)


def test_clipping_and_annealing():
    optimizer = SGD(learning_rate=1, anneal_steps=2, max_gradient_norm=3)
    assert descend(optimizer, (10, 2, 5)) == pytest.approx(-(3 * 1 + 2 * 0.5 + 3 * 0))


def test_clipped_elements_a_final_rate_and_caffes_biases():
    def steps(optimizer, gradient, count):
        state = optimizer.start({"kernel": jnp.ones((1, 1)), "bias": jnp.ones(1)})
        for _ in range(count):
            state = optimizer.step(
                state, {"kernel": jnp.full((1, 1), gradient), "bias": jnp.full(1, gradient)}
            )
        return state.params["kernel"].item(), state.params["bias"].item()

    decaying = SGD(
        learning_rate=0.5,
        final_learning_rate=0.1,
        decay_rate=0.5,
        decay_steps=1,
        max_gradient_value=1,
    )
    assert steps(decaying, 7.0, 3) == pytest.approx([1 - 0.5 - 0.3 - 0.2] * 2, abs=1e-6)
    caffe = SGD(learning_rate=0.1, weight_decay=0.5, caffe_biases=True)
    assert steps(caffe, 1.0, 1) == pytest.approx((1 - 0.1 * 1.5, 1 - 0.2))


def test_muon_evens_out_a_kernels_directions_and_leaves_biases_to_adam():
    rng = np.random.default_rng(0)
    gradient = {"kernel": rng.normal(size=(3, 3, 2, 4)), "bias": np.array([5.0, -0.1])}
    optimizer = Muon(learning_rate=0.1)
    start = optimizer.start({name: jnp.zeros(x.shape) for name, x in gradient.items()})
    params = optimizer.step(start, gradient).params

    # Newton-Schulz applies this polynomial to the singular values, and keeps the vectors.
    left, values, right = np.linalg.svd(gradient["kernel"].reshape(18, 4), full_matrices=False)
    values /= np.linalg.norm(values)
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    step = -0.1 * 0.2 * math.sqrt(18) * (left * values) @ right
    np.testing.assert_allclose(params["kernel"].reshape(18, 4), step, atol=1e-5)
    nesterov = 0.9 * 0.1 / (1 - 0.9**2) + 1
    np.testing.assert_allclose(params["bias"], [-0.1 * nesterov, 0.1 * nesterov], rtol=1e-4)


@pytest.mark.parametrize(
    ("config", "binding", "cure"),
    [
        ("classic/dqn_cartpole.gin", "Adam.final_learning_rate = 1e-5", "Adam.anneal_steps = 9"),
        ("classic/ppo_cartpole.gin", "Adam.decay_steps = 5", "Adam.decay_rate = 0.5"),
    ],
)
def test_a_schedule_that_is_half_bound_is_reported(config, binding, cure):
    (note,) = ginrl.check(config, [binding]).notes
    assert binding.split()[0] in note and "has no effect" in note
    assert not ginrl.check(config, [binding, cure]).notes
