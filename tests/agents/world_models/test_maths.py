"""The networks and losses, against SciPy and plain NumPy."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

from ginrl import Task
from ginrl.agents.world_models import MDNRNN, VAE, WorldModel
from ginrl.agents.world_models.controls import Controls
from ginrl.agents.world_models.memory import Carry, MemoryTrainer, Prediction, Series
from ginrl.agents.world_models.search import Search
from ginrl.agents.world_models.strided import Convolution, Deconvolution
from ginrl.agents.world_models.vae import VisionTrainer
from ginrl.config.read import read
from ginrl.config.resolve import resolve
from ginrl.experiment import snapshot

KEY = jax.random.key(0)
FRAMES = {"observation_shape": (64, 64, 3), "observation_dtype": np.dtype(np.uint8)}
DOOM = Task(**FRAMES, num_actions=3, time_limit=20)
CAR = Task(**FRAMES, action_low=(-1, 0, 0), action_high=(1, 1, 1))


def randomised(module, *inputs, scale=0.5):
    rng, shapes = np.random.default_rng(0), jax.eval_shape(module.init, KEY, *inputs)["params"]
    return jax.tree.map(lambda x: scale * rng.normal(size=x.shape).astype(np.float32), shapes)


@pytest.mark.parametrize(
    ("name", "task", "counts"),
    [("doom", DOOM, (4_446_915, 1_678_785, 1_088)), ("car_racing", CAR, (4_348_547, 422_368, 867))],
)
def test_the_papers_parameter_counts(name, task, counts):
    config = resolve(read([f"world_models/{name}.gin"], [])).config
    agent = config.build(config.values["Runner.agent"], task)
    shapes = jax.eval_shape(lambda: agent.weights(agent.start(np.random.default_rng(), Path())))
    sizes = {name: sum(x.size for x in jax.tree.leaves(tree)) for name, tree in shapes.items()}
    assert (sizes["vae"], sizes["memory"], sizes["controller"]) == counts


@pytest.mark.parametrize(
    ("layer", "side"),
    [
        (Convolution(3, 4), 7),
        (Deconvolution(3, 5), 1),
        (Deconvolution(3, 5), 3),
        (Deconvolution(3, 6), 2),
    ],
)
def test_strided_layers_and_their_gradients_equal_xlas_own(layer, side):
    x = np.random.default_rng(1).normal(size=(2, side, side, 2)).astype(np.float32)
    params, layout = randomised(layer, x), ("NHWC", "HWIO", "NHWC")

    def xla(params, x):
        kernel = params["kernel"]
        if isinstance(layer, Convolution):
            y = jax.lax.conv_general_dilated(x, kernel, (2, 2), "VALID", dimension_numbers=layout)
        else:
            y = jax.lax.conv_transpose(x, kernel[::-1, ::-1], (2, 2), "VALID")
        return y + params["bias"]

    def with_gradients(function):
        y, back = jax.vjp(function, params, x)
        return y, back(jnp.sin(y))

    ours, theirs = jax.jit(
        lambda: (with_gradients(lambda p, x: layer.apply({"params": p}, x)), with_gradients(xla))
    )()
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-5), ours, theirs)


def test_the_kl_floor_is_on_each_frames_total_and_pixel_errors_are_summed():
    settings = VAE(latent_size=2, channels=(1, 1, 1, 1), kl_floor=0.5)
    trainer = VisionTrainer(settings, settings.network((64, 64, 3)))
    frames = np.stack([np.zeros((64, 64, 3), np.uint8), np.full((64, 64, 3), 255, np.uint8)])
    params = randomised(trainer.network, frames, KEY, scale=0)  # So every pixel comes out as 1/2.
    for layer in range(4):  # And the features are 0 for the black frame, and 1 for the white.
        params[f"down_{layer}"]["kernel"][0, 0, 0] = 1
    params["heads_0"]["kernel"][0, 0] = 3
    params["heads_1"]["bias"][1] = np.log(0.25)

    loss, metrics = jax.jit(trainer.losses)(params, frames, KEY)
    narrow = stats.norm(0, 0.5).expect(
        lambda z: stats.norm(0, 0.5).logpdf(z) - stats.norm.logpdf(z)
    )
    assert narrow < 0.5 and metrics["divergence"] == pytest.approx(narrow + 4.5 / 2)
    assert metrics["reconstruction_loss"] == pytest.approx(64 * 64 * 3 / 4)
    assert loss - 64 * 64 * 3 / 4 == pytest.approx((1 + narrow + 4.5) / 2, abs=2e-3)


def test_each_latent_number_has_a_mixture_of_its_own():
    rng = np.random.default_rng(0)
    (logits, means, log_deviations), z = rng.normal(size=(3, 5, 4)), rng.normal(size=4)
    densities = stats.norm(means, np.exp(log_deviations)).pdf(z)
    expected = np.log((special.softmax(logits, axis=0) * densities).sum(axis=0))
    prediction = Prediction(logits, means, log_deviations, None)
    np.testing.assert_allclose(prediction.log_likelihood(z), expected, rtol=1e-5)
    assert np.isfinite(prediction.log_likelihood(z + 1e3)).all()


@pytest.mark.parametrize("temperature", [0.25, 1.0, 4.0])
def test_the_temperature_flattens_the_choice_and_widens_by_its_root(temperature):
    rng, chances = np.random.default_rng(0), np.array([0.2, 0.3, 0.5])
    means, deviations = np.array([-100.0, 0, 100]), np.array([1.0, 2, 3])
    prediction = Prediction(
        *(x[:, None] for x in (np.log(chances), means, np.log(deviations))), None
    )
    z = np.ravel(
        prediction.sample(temperature, rng.random((10**5, 1)), rng.normal(size=(10**5, 1)))
    )
    shares = chances ** (1 / temperature) / (chances ** (1 / temperature)).sum()
    for mean, deviation, share in zip(means, deviations, shares, strict=True):
        near = z[abs(z - mean) < 50]
        assert len(near) / len(z) == pytest.approx(share, abs=0.006)
        assert near.std() == pytest.approx(deviation * temperature**0.5, rel=0.05)


def plain_lstm(params, cell, hidden, inputs):
    gates = inputs @ params["from_input"]["kernel"] + params["from_input"]["bias"]
    i, g, f, o = np.split(gates + hidden @ params["from_hidden"], 4)
    cell = special.expit(f + 1) * cell + special.expit(i) * np.tanh(g)
    hidden = special.expit(o) * np.tanh(cell)
    return cell, hidden, hidden @ params["head"]["kernel"] + params["head"]["bias"]


def test_the_memorys_loss_across_a_death_and_a_time_out():
    settings = MDNRNN(units=3, mixtures=1, end_weight=10)
    trainer, rng = MemoryTrainer(settings, settings.network(2, 1)), np.random.default_rng(0)
    z, commands = rng.normal(size=(6, 2)), rng.normal(size=(6, 1))
    first, died = np.array([0, 0, 1, 0, 1, 0], bool), np.array([0, 1, 0, 0, 0, 0], bool)
    carry = Carry(*rng.normal(size=(2, 1, 3)).astype(np.float32))
    params = randomised(trainer.network, carry, z[:, None], commands[:, None], first[:, None])

    (cell,), (hidden,), surprises, errors = *carry, [], []
    for t in range(5):
        state = (cell * ~first[t], hidden * ~first[t])
        cell, hidden, out = plain_lstm(params, *state, [*z[t], *commands[t], first[t]])
        if not first[t + 1]:
            surprises.append(-stats.norm(out[2:4], np.exp(out[4:6])).logpdf(z[t + 1]).mean())
        errors.append(-10 * special.log_expit(out[6]) if died[t] else -special.log_expit(-out[6]))

    codes = np.stack([z, np.full_like(z, -100)], axis=1)
    series = Series(*(x[:, None] for x in (codes, commands, first, died)))
    loss, (after, metrics) = jax.jit(trainer.losses)(params, carry, series, KEY)
    assert metrics["latent_loss"] == pytest.approx(np.mean(surprises), rel=1e-4)
    assert loss == pytest.approx(np.mean(surprises) + np.mean(errors), rel=1e-4)
    np.testing.assert_allclose(after.hidden[0], hidden, rtol=1e-4)


def test_a_dream_equals_a_plain_loop_in_which_the_controller_sees_the_state_from_before():
    agent = WorldModel(task=DOOM, vae=VAE(latent_size=2), memory=MDNRNN(units=3, mixtures=1))
    driver, rng, start = agent._driver, np.random.default_rng(0), np.array([0.3, -0.7])
    series = agent._memory.blank_series(0, 1)
    params = randomised(
        driver.memory, driver.memory.blank(1), series.codes[:, :, 0], *series[1:3], scale=1
    )
    controllers = 3 * rng.normal(size=(16, 8)).astype(np.float32)

    def plain_dream(controller):
        z, cell, hidden = start, np.zeros(3), np.zeros(3)
        for t in range(DOOM.time_limit):
            action = np.tanh(controller @ [*z, *cell, *hidden])
            cell, hidden, out = plain_lstm(params, cell, hidden, [*z, action, t == 0])
            if out[6] > 0:
                break
            z = out[2:4]
        return t + 1

    params["head"]["bias"][6] = 0.5
    codes = np.array([[start, [-100, -100]]])
    lengths = driver.dream_lengths(params, controllers, codes, 1e-12, 0)[:, 0].tolist()
    assert lengths == list(map(plain_dream, controllers))
    assert len(set(lengths)) > 1


def test_outputs_become_the_papers_actions():
    thirds = np.array([[-1], [-0.34], [-0.32], [0.32], [0.34], [1]])
    assert Controls(DOOM).action(Controls(DOOM).command(thirds)).tolist() == [0, 0, 1, 1, 2, 2]
    outputs = np.array([[-0.5, -0.5, -0.5], [0.5, 0.5, 0.5]])
    assert Controls(CAR, (2,)).command(outputs).tolist() == [[-0.5, 0.25, 0], [0.5, 0.75, 0.5]]


@pytest.mark.parametrize("size", [5, 20, 320])  # The larger one updates its covariance lazily.
def test_a_search_that_is_saved_at_every_turn_climbs_like_an_unbroken_one(size):
    def reloaded(search):
        saved = snapshot.capture(search, Path())
        return snapshot.restore(Search(size, 0.1, 8, seed=99), saved.tree, saved.arrays, Path())

    unbroken, broken = Search(size, 0.1, 8, seed=1), Search(size, 0.1, 8, seed=1)
    for _ in range(25):
        broken.ask()
        broken = reloaded(broken)
        for search in (unbroken, broken):
            search.tell(-np.square(search.ask() - 1).sum(axis=1))
        broken = reloaded(broken)
        assert broken.deviation == unbroken.deviation
    assert broken.mean.tolist() == unbroken.mean.tolist()
    assert np.square(broken.mean - 1).mean() < (0.2 if size == 5 else 0.95)
