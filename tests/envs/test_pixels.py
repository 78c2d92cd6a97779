import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import ginrl
from ginrl.agents import DQN, MLP, Replay
from ginrl.envs import Mario, Pixels, TakeCover
from ginrl.envs.player import Player, observations, play, task_of
from ginrl.replay import SequenceReader
from ginrl.testing import check_environment
from tests.support import refusal


class Counter(ginrl.Simulator):
    """The top half is as red as ten times the frame's number. The sixth frame ends it."""

    task = ginrl.Task(observation_shape=(32, 16, 3), observation_dtype=np.uint8, num_actions=2)

    def reset(self, seed):
        self.time = 0
        return self.step(0)[0]

    def step(self, action):
        self.time += 1
        frame = np.full((32, 16, 3), 255, np.uint8)
        frame[:16] = (10 * self.time, 0, 0)
        return frame, self.time, ginrl.Ending.TERMINATED if self.time == 7 else ginrl.Ending.NONE


class Counting(ginrl.Environment):
    def make(self, seed):
        return Counter()


def test_it_skips_sums_crops_and_greys_and_keeps_only_the_last_frame():
    simulator = Pixels(source=Counting(), crop=(0, 0.5), screen_size=8).make(0)
    assert simulator.reset(0).tolist() == [[round(0.299 * 10)] * 8] * 8
    steps = [simulator.step(0) for _ in range(2)]
    assert [(frame.max(), reward, ending.name) for frame, reward, ending in steps] == [
        (round(0.299 * 50), 2 + 3 + 4 + 5, "NONE"),
        (round(0.299 * 70), 6 + 7, "TERMINATED"),
    ]


@pytest.mark.parametrize("time_limit", [1, 4, None])
def test_stacks_padded_with_the_first_frame_are_read_as_they_were_acted_on(time_limit, tmp_path):
    environment = Pixels(source=Counting(), frame_skip=1, screen_size=8, stack_padding="first")
    task, rng = task_of(environment, environment.make(0), time_limit), np.random.default_rng(0)
    memory = (
        DQN(task=task, network=MLP(hidden=()), replay=Replay(capacity=30))
        .start(rng, tmp_path)
        .memory
    )
    players, steps = [Player(environment, task, rng)], []
    assert players[0].observation[:, 0, 0].tolist() == [3, 3, 3, 3]
    for _ in range(50):
        steps.append(play(players, observations(players), [0], task)[0])
        memory.add(steps[-1])
    ids = np.array(memory.reader.valid_ids(memory.store))
    batch = memory.read(ids)
    sequences = SequenceReader(stack_size=4, repeats_first=True).read(memory.store, ids)
    for i, step in enumerate(steps[each] for each in ids):
        assert (batch.observation[i] == step.observation[0]).all()
        assert (sequences.observation[i] == step.observation[0]).all()
        assert step.terminated or (batch.next_observation[i] == step.next_observation[0]).all()


@pytest.mark.parametrize(
    ("bindings", "message"),
    [
        (
            ["Pixels.source = @Gym()", "Gym.name = 'CartPole-v1'"],
            "float32 of shape (4,), not uint8",
        ),
        (
            ["Pixels.source = @Gym()", "Gym.name = 'CartPole-v1'", "Gym.options = {'x': 1}"],
            "Gym.options",
        ),
        (["Pixels.colour = True"], "the source's pictures are grey"),
        (["Pixels.crop = (0.9, 0.1)"], "it keeps no rows"),
    ],
)
def test_a_source_that_does_not_fit_is_refused(bindings, message):
    assert message in refusal(*bindings, files=["mario/ddqn_atari.gin"])


def test_a_binding_that_the_pipeline_overrules_is_noted():
    (note,) = ginrl.check("mario/ddqn_atari.gin", "Atari.stack_size = 2").notes
    assert note.endswith("has no effect: Pixels.stack_size sets it.")


@pytest.mark.parametrize(
    ("module", "config", "fix"),
    [
        (
            "gym_super_mario_bros",
            "mario/ddqn.gin",
            'run: pip install "gym-super',
        ),
        ("vizdoom", "world_models/doom.gin", 'pip install ".[doom]"'),
        ("mujoco", "terrain/mace.gin", 'pip install ".[mujoco]"'),
    ],
)
def test_a_missing_package_gives_its_install_command(module, config, fix, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    assert fix in refusal(files=[config])


def test_mario_restores_and_earns_his_progress_less_the_clock_and_his_death():
    pytest.importorskip("gym_super_mario_bros", reason="it carries proprietary ROMs")
    check_environment(Pixels(source=Mario()), 40)
    game, rewards, ending = Mario().make(0), [], ginrl.Ending.NONE
    game.reset(0)
    while ending is ginrl.Ending.NONE:  # He runs into the first Goomba.
        _, reward, ending = game.step(0)
        rewards.append(reward)
    assert rewards[-1] == -15
    assert 0 < game.measures()["distance"] - sum(rewards[:-1]) <= len(rewards) / 20 + 2


@pytest.mark.slow
def test_doom_restores_and_leaves_nothing_behind(tmp_path, monkeypatch):
    pytest.importorskip("vizdoom")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    before = psutil.Process().children()
    check_environment(Pixels(source=TakeCover(resolution="160x120"), colour=True), 100)
    assert not list(Path().iterdir())
    left = set(psutil.Process().children()) - set(before)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in left)
