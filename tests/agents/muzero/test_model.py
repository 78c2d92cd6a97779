import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ginrl.agents.muzero import FullyConnected, Residual, networks, support
from ginrl.agents.muzero.model import Model, Unrolled, rescale, unrolled_losses
from ginrl.agents.muzero.targets import Targets
from ginrl.envs.base import Task


def test_a_number_is_shared_by_the_two_classes_around_it():
    # 8 squashes to 2.008, -3 to -1.003, and 1,000 lies past the last class.
    expected = np.zeros((3, 7))
    expected[0, [5, 6]], expected[1, [1, 2]], expected[2, 6] = (0.992, 0.008), (0.003, 0.997), 1
    np.testing.assert_allclose(support.encode(np.array([8, -3, 1000.0]), 3), expected, atol=1e-6)


def test_decoding_undoes_encoding():
    x = np.array([-5000, -1.5, 0, 0.01, 1, 117, 50_000], np.float32)
    decoded = jax.jit(lambda x: support.decode(jnp.log(support.encode(x, 300))))(x)
    np.testing.assert_allclose(decoded, x, rtol=1e-5, atol=1e-5)


def test_states_are_rescaled_by_vector_or_by_channel():
    assert rescale(np.array([[1.0, 3, 5], [2, 2, 2]])).tolist() == [[0, 0.5, 1], [0, 0, 0]]
    planes = np.array([[1.0, 10], [2, 50], [3, 20]]).reshape(1, 1, 3, 2)
    assert rescale(planes).reshape(3, 2).tolist() == [[0, 0], [0.5, 1], [1, 0.25]]


def test_losses_sum_the_known_steps_and_scale_the_gradients_of_later_ones():
    logits = Unrolled(jnp.zeros((1, 3, 3)), jnp.zeros((1, 3, 2)), jnp.zeros((1, 2, 3)))
    targets = Targets(
        action=None,
        reward=np.zeros((1, 2)),
        value=np.zeros((1, 3)),
        policy=np.tile([1.0, 0], (1, 3, 1)),
        known=np.array([[True, True, False]]),
        gradient_scale=np.array([0.25]),
    )
    losses = jax.jit(unrolled_losses)(logits, targets)
    assert {name: loss.item() for name, loss in losses.items()} == pytest.approx(
        {"value_loss": math.log(9), "policy_loss": math.log(4), "reward_loss": math.log(9)}
    )
    gradients = jax.jit(jax.grad(lambda x: sum(unrolled_losses(x, targets).values())[0]))(logits)
    np.testing.assert_allclose(gradients.policy[0, :, 0], [-1 / 2, -1 / 8, 0], atol=1e-7)
    np.testing.assert_allclose(gradients.reward[0, :, 1], [-1 / 6, -1 / 6], atol=1e-7)


def test_the_gradient_halves_at_each_step_back():
    task = Task(observation_shape=(3,), observation_dtype=np.float32, num_actions=2)
    model, actions = Model(FullyConnected(), task, 2), np.array([[1, 0]])

    def by_hand(model, observation):
        state = model.represent(observation)
        for action in actions.T:
            state, _ = model.advance(state, action)
        return model.predict(state)[0][0, 0]

    @jax.jit
    def slopes(x):
        weights = model.initial_weights(jax.random.key(0, impl="rbg"))
        unrolled = jax.grad(lambda x: model.apply(weights, x, actions).value[0, 2, 0])(x)
        return unrolled, jax.grad(lambda x: model.apply(weights, x, method=by_hand))(x)

    unrolled, whole = slopes(np.array([[[0.3, -1, 2]]]))
    assert np.abs(whole).max() > 1e-5
    np.testing.assert_allclose(unrolled, whole / 4, rtol=1e-3, atol=1e-9)


def test_a_small_planes_product_is_a_convolution():
    rng = np.random.default_rng(0)
    x, kernel = rng.random((2, 3, 4, 2), np.float32), rng.random((3, 3, 2, 5), np.float32)
    ours = jax.jit(networks.convolve_by_product)(x, kernel)
    layout = ("NHWC", "HWIO", "NHWC")
    expected = jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=layout)
    np.testing.assert_allclose(ours, expected, rtol=1e-5)


def test_the_stem_turns_frames_into_six_by_six():
    task = Task(
        observation_shape=(96, 96, 4), observation_dtype=np.uint8, stack_size=3, num_actions=4
    )
    model = Model(Residual(downsample=True, blocks=0), task, 2)
    state, _ = jax.eval_shape(
        lambda x: model.init_with_output(jax.random.key(0), x, method=lambda m, x: m.represent(x)),
        task.blank_observations(2),
    )
    assert state.shape == (2, 6, 6, 16)
