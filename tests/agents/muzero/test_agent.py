import dataclasses
import io
import re

import jax
import numpy as np
import pytest

import ginrl
from ginrl.agents import SGD, MuZero
from ginrl.agents.muzero import Residual
from ginrl.agents.muzero import agent as agent_module
from ginrl.cli import main
from ginrl.envs import Atari, Gym
from ginrl.envs.player import Player, observations, play
from tests.support import CARTPOLE, SHRUNKEN, Transcript, refusal, rows

TICTACTOE = str(SHRUNKEN / "muzero.gin")


def filled(agent, environment, directory, steps=40):
    """Returns a state that holds some random play."""
    rng = np.random.default_rng(0)
    state, players = agent.start(rng, directory), [Player(environment, agent.task, rng)]
    for action in agent.task.random_actions(steps, rng):
        step, _ = play(players, observations(players), [action], agent.task)
        state.games.add(step, np.eye(agent.task.num_actions)[[action]], rng.random(1))
    return state


@pytest.mark.slow
def test_micro_batches_add_up_to_the_batch_and_reanalysis_stores_the_networks_values(tmp_path):
    environment = Gym(name="CartPole-v1")
    whole = MuZero(
        task=environment.make(0).task,
        unroll_steps=2,
        td_steps=2,
        batch_size=8,
        reanalysed_per_update=400,
        optimizer=SGD(learning_rate=1.0),
    )
    results = []
    for agent in (whole, dataclasses.replace(whole, micro_batch_size=2)):
        state = filled(agent, environment, tmp_path, steps=8)  # Before any game ends.
        results.append(jax.tree.leaves((agent.learn(state), state.trainable.params)))
    for ours, expected in zip(*results, strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-4)

    agent.reanalyse(state)
    stacks = state.games.observations(np.arange(4))
    expected = jax.jit(agent.root)(agent.weights(state), stacks).value
    np.testing.assert_allclose(state.games.values[:4], expected, atol=1e-4)


def test_micro_batches_shrink_to_fit(monkeypatch):
    environment = Atari(game="Breakout", colour=True, action_plane=True, screen_size=96)
    task = dataclasses.replace(environment.make(0).task, stack_size=33)
    monkeypatch.setattr(agent_module, "MICRO_BATCH_BYTES", 400_000_000)
    agent = MuZero(task=task, batch_size=1024, network=Residual(downsample=True, blocks=0))
    assert agent.micro_batch == 16  # Four copies of 32 inputs of 4.9 MB would not fit.


def test_atari_frames_can_carry_colour_and_the_action():
    console = Atari(game="Breakout", colour=True, action_plane=True, screen_size=96).make(0)
    console.reset(0)
    frame, _, _ = console.step(2)
    assert frame.shape == console.task.observation_shape == (96, 96, 4)
    assert (frame[..., 3] == 127).all()
    assert (frame[..., 0] != frame[..., 2]).any()


@pytest.mark.parametrize(
    ("binding", "words"),
    [
        ("MuZero.micro_batch_size = 5", "a divisor"),
        ("MuZero.network = @Residual()", "@FullyConnected()"),
        ("PUCT.temperatures = [(5, 1.0)]", "start at 0"),
        ("Replay.capacity = 60", "61 or more"),
        ("Gym.name = 'Pendulum-v1'", "continuous"),
    ],
)
def test_what_cannot_work_is_refused(binding, words):
    assert words in refusal(binding, files=["muzero/cartpole.gin"])


@pytest.mark.slow
def test_it_learns_cartpole(tmp_path):
    bindings = ["Runner.seed = 1", "Runner.threads = 1", "Runner.num_iterations = 3"]
    bindings += ["Runner.evaluation_episodes = 1", "PUCT.temperatures = [(0, 1.0)]"]
    ginrl.train(tmp_path, "muzero/cartpole.gin", bindings, progress=Transcript())
    # Random play lasts 22 steps.
    assert max(float(row["eval_return"]) for row in rows(tmp_path / "iterations.csv")) > 80


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A run with batch normalisation and Gumbel search, which the other tests lack."""
    bindings = ["Runner.num_iterations = 1", "Runner.training_steps = 40"]
    bindings += ["MuZero.network = @Residual()", "Residual.blocks = 0"]
    bindings += ["MuZero.search = @Gumbel()", "MuZero.reanalysed_per_update = 0"]
    return ginrl.train(tmp_path_factory.mktemp("run"), TICTACTOE, bindings, progress=Transcript())


@pytest.mark.slow
def test_self_play_keeps_to_the_rules_and_evaluation_has_an_opponent(trained):
    episodes = rows(trained / "episodes.csv")
    assert {float(x["return"]) for x in episodes if x["phase"] == "train"} <= {0, 20}
    assert min(int(x["length"]) for x in episodes if x["phase"] == "train") >= 5
    assert max(int(x["length"]) for x in episodes if x["phase"] == "eval") <= 5


@pytest.mark.slow
def test_a_person_plays_it(trained, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("0\nten\n 5 \r\n" + "\n".join("512346789")))
    assert main(["play", str(trained), "--games", "9"]) == 0  # The input ends before they do.
    said = capsys.readouterr().out
    assert said.count("Choose from 1, 2, 3, 4, 5, 6, 7, 8, 9.") >= 2
    assert re.search(r"\S X \S\n", said)
    assert 1 <= len(re.findall(r"You win|The agent wins|A draw", said)) < 9


@pytest.mark.slow
def test_a_script_plays_it(trained, capsys):
    assert main(["play", str(trained), "--against", "win_or_block", "--games", "7"]) == 0
    counts = re.findall(r"(?:wins|draws|losses) (\d+)", capsys.readouterr().out)
    assert sum(map(int, counts)) == 7


@pytest.mark.slow
def test_only_a_board_game_can_be_played(tmp_path, capsys):
    bindings = ["Runner.num_iterations = 1", "Runner.training_steps = 1"]
    ginrl.train(
        tmp_path, CARTPOLE, [*bindings, "Runner.evaluation_steps = 0"], progress=Transcript()
    )
    assert main(["play", str(tmp_path)]) == 2
    assert "CartPole-v1 is not a board game" in capsys.readouterr().err
