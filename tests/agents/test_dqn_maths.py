"""Losses and updates, against values worked out by hand or in plain NumPy."""

import math
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from ginrl import Step, Task
from ginrl.agents import DQN, MLP, SGD, NatureNetwork, Replay
from ginrl.agents.dqn import (
    MSE,
    Categorical,
    CrossEntropy,
    Double,
    EpsilonGreedy,
    Greedy,
    Huber,
    Munchausen,
    QuantileHuber,
    Quantiles,
    RandomShift,
    Returns,
)
from ginrl.agents.dqn.losses import project
from ginrl.agents.layers import NoisyDense
from ginrl.replay import Transitions

TASK = Task(observation_shape=(1,), observation_dtype=np.dtype(np.float32), num_actions=2)
KEY = jax.random.key(0)


def constant(*outputs):
    """Weights for which a network without hidden layers gives these outputs."""
    return {"Dense_0": {"kernel": jnp.zeros((1, len(outputs))), "bias": jnp.array(outputs)}}


def loss_of(online, target_weights, reward, discount, action=0, **parts):
    agent = DQN(task=TASK, network=MLP(hidden=()), **parts)
    x = np.zeros((1, 1, 1), np.float32)
    batch = Transitions(x, np.array([action]), np.array([reward]), np.array([discount]), x)
    return float(agent.losses(online, target_weights, batch, KEY)[0][0])


@pytest.mark.parametrize(
    ("atoms", "expected"),
    [
        ([-1, 0, 1], [0.2, 0.3, 0.5]),  # Exactly on the atoms.
        ([-9, -1.5, 7], [0.5, 0, 0.5]),  # Beyond both edges.
        ([0, 0, 0], [0, 1, 0]),  # A terminal state.
        ([-0.75, 0.5, 1], [0.15, 0.05 + 0.15, 0.15 + 0.5]),
    ],
)
def test_the_projection(atoms, expected):
    projected = project(jnp.array([atoms]), jnp.array([[0.2, 0.3, 0.5]]), jnp.array([-1.0, 0, 1]))
    np.testing.assert_allclose(projected[0], expected, atol=1e-6)


def test_squared_and_huber_losses():
    prediction, target = Returns(jnp.array([[1.0], [1.0]])), Returns(jnp.array([[1.5], [-2.0]]))
    assert MSE()(prediction, target).tolist() == [0.25, 9]
    assert Huber()(prediction, target).tolist() == [0.125, 2.5]
    assert Huber(delta=2)(prediction, target).tolist() == [0.125, 4]


@pytest.mark.parametrize("kappa", [0.5, 1, 2])
def test_the_quantile_huber_loss(kappa):
    rng = np.random.default_rng(0)
    predicted, targets, fractions = rng.normal(size=3), 2 * rng.normal(size=5), rng.random(3)
    expected = 0
    for value, fraction in zip(predicted, fractions, strict=True):
        for error in targets - value:
            huber = error**2 / 2 if abs(error) <= kappa else kappa * (abs(error) - kappa / 2)
            expected += (fraction if error >= 0 else 1 - fraction) * huber / kappa / len(targets)
    prediction = Returns(jnp.array([predicted]), fractions=jnp.array([fractions]))
    loss = QuantileHuber(kappa=kappa)(prediction, Returns(jnp.array([targets])))
    assert loss[0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("target", "next_value"), [(Greedy(), 20), (Double(), 10)])
def test_double_q_learning_differs_where_the_networks_disagree(target, next_value):
    loss = loss_of(constant(3.0, 1.0), constant(10.0, 20.0), 1.0, 0.5, target=target)
    assert loss == (1 + 0.5 * next_value - 3) ** 2


@pytest.mark.parametrize(
    ("action", "bonus"), [(0, -0.9), (1, 0.45 * math.log(1 / (1 + math.exp(-4))))]
)
def test_the_munchausen_target(action, bonus):
    soft_value = 0.5 * math.log(math.exp(1 / 0.5) + math.exp(3 / 0.5))
    rule = Munchausen(tau=0.5, alpha=0.9, clip_value_min=-1)
    loss = loss_of(constant(0.0, 0.0), constant(1.0, 3.0), 1.0, 0.5, action, target=rule)
    assert loss == pytest.approx((1 + bonus + 0.5 * soft_value) ** 2, rel=1e-5)


def test_c51_from_end_to_end_with_a_support_that_starts_at_zero():
    online = constant(*np.log([0.5, 0.25, 0.25, 0.1, 0.1, 0.8]))
    target = constant(*np.log([0.8, 0.1, 0.1, 0.2, 0.2, 0.6]))  # The second action is better.
    head = Categorical(num_atoms=3, vmin=0.0, vmax=2.0)
    # 0.5 + 0.5 × (0, 1, 2) = (0.5, 1, 1.5), which projects to (0.1, 0.1 + 0.2 + 0.3, 0.3).
    expected = -(0.1 * math.log(0.5) + 0.6 * math.log(0.25) + 0.3 * math.log(0.25))
    assert loss_of(online, target, 0.5, 0.5, head=head, loss=CrossEntropy()) == pytest.approx(
        expected
    )


def test_qr_dqn_from_end_to_end():
    online, target = constant(0.0, 4.0, 9.0, 9.0), constant(0.0, 0.0, 2.0, 2.0)
    # Both targets are 1 + 0.5 × 2. The quantiles 1/4 and 3/4 are 2 below and 2 above them.
    loss = loss_of(online, target, 1.0, 0.5, head=Quantiles(num_atoms=2), loss=QuantileHuber())
    assert loss == pytest.approx(0.25 * 1.5 + 0.25 * 1.5)


def test_an_update_agrees_with_numpy():
    agent = DQN(
        task=TASK,
        network=MLP(hidden=(5,)),
        optimizer=SGD(learning_rate=0.1),
        gamma=0.9,
        min_replay_history=0,
        update_period=2,
        batch_size=3,
        replay=Replay(capacity=10),
    )
    state = agent.start(np.random.default_rng(1), Path("unused"))
    before = jax.tree.map(np.array, agent.weights(state))
    x, following, no = np.float32([[[0.7]]]), np.float32([[[-0.4]]]), np.array([False])
    for now in (x, following):  # Only the first step can be drawn.
        agent.observe(state, Step(now, np.array([1]), np.array([2.0]), no, no, following))

    (w1, b1), (w2, b2) = ((before[n]["kernel"], before[n]["bias"]) for n in ("Dense_0", "Dense_1"))
    hidden = np.maximum(0, 0.7 * w1[0] + b1)
    target = 2 + 0.9 * (np.maximum(0, -0.4 * w1[0] + b1) @ w2 + b2).max()
    slope = np.array([0, 2 * ((hidden @ w2 + b2)[1] - target)])
    back = (w2 @ slope) * (hidden > 0)
    expected = {
        "Dense_0": {"kernel": w1 - 0.1 * 0.7 * back, "bias": b1 - 0.1 * back},
        "Dense_1": {"kernel": w2 - 0.1 * np.outer(hidden, slope), "bias": b2 - 0.1 * slope},
    }
    assert back.any()
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), agent.weights(state), expected
    )


@pytest.mark.parametrize(("padding", "count"), [("SAME", 4_044_450), ("VALID", 1_685_154)])
def test_the_nature_network_has_the_published_size(padding, count):
    task = Task(observation_shape=(84, 84), observation_dtype=np.uint8, stack_size=4, num_actions=2)
    agent = DQN(task=task, network=NatureNetwork(padding=padding))
    shapes = jax.eval_shape(lambda: agent.weights(agent.start(np.random.default_rng(), Path())))
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes)) == count


def test_epsilon_falls_linearly_after_the_warm_up():
    rule = EpsilonGreedy(epsilon_train=0.1, epsilon_eval=0.05, epsilon_decay_period=100)
    assert [rule.epsilon(step) for step in (-9, 0, 50, 100, 999, None)] == [
        1,
        1,
        0.55,
        0.1,
        0.1,
        0.05,
    ]
    assert EpsilonGreedy(epsilon_train=0.1, epsilon_decay_period=0).epsilon(-9) == 0.1


def test_noisy_layers_have_the_right_variance_and_no_noise_without_a_key():
    layer, x = NoisyDense(1, initial_noise=0.5), jnp.array([[1.0, 2.0, 0.0, 2.0]])
    params = layer.init(KEY, x)
    plain = x @ params["params"]["kernel"] + params["params"]["bias"]
    assert layer.apply(params, x) == plain
    draws = jax.vmap(lambda key: layer.apply(params, x, rngs={"noise": key}))(
        jax.random.split(KEY, 40_000)
    )
    factor = math.sqrt(2 / math.pi)  # The variance of sign(e) √|e|.
    assert draws.var() == pytest.approx(0.25**2 * (9 * factor + 1) * factor, rel=0.05)


def test_a_random_shift_moves_each_image_by_up_to_the_padding():
    images = jnp.zeros((400, 9, 9, 1)).at[:, 4, 4].set(1)
    shifted = RandomShift(padding=1, intensity=0)(images, KEY)
    places = {divmod(int(place), 9) for place in shifted.reshape(400, -1).argmax(axis=1)}
    assert places == {(row, column) for row in (3, 4, 5) for column in (3, 4, 5)}
