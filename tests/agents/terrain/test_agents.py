import dataclasses
import json

import jax
import numpy as np
import pytest

import ginrl
from ginrl.agents import CACLA, MACE, MLP, SGD, GaitQ, Replay
from ginrl.agents.terrain import Practice
from ginrl.agents.terrain.gaits import Gaits
from ginrl.agents.terrain.pools import PATIENCE, Lessons, Pool
from ginrl.cli import main
from ginrl.envs.base import Repertoire
from ginrl.experiment.progress import Progress
from ginrl.replay import Transitions
from tests.support import SHRUNKEN, Transcript, refusal

TASK = ginrl.Task(
    observation_shape=(2,),
    observation_dtype=np.dtype(np.float32),
    action_low=(-1, -1),
    action_high=(1, 1),
    repertoire=Repertoire(
        gaits=((0, 0.25), (-0.5, 0.25), (0.75, 0.25)),
        blends=((1, 0, 0), (0.5, 0.5, 0), (0, 1, 0), (0, 0, 1)),
    ),
)
RATE = 0.1
PRACTICE = Practice(network=MLP(hidden=()), head_width=1, optimizer=SGD(learning_rate=RATE))


def constant(params, *outputs):
    """Returns weights with which each head gives these outputs, whatever it sees."""
    params = jax.tree.map(lambda x: np.zeros(x.shape, np.float32), params)
    for head, values in enumerate(outputs):
        params[f"Dense_{2 * head}"]["bias"][:] = values
    return params


def start(agent, directory):
    return agent.start(np.random.default_rng(0), directory)


def batch(rewards, discounts):
    x = np.zeros((len(rewards), 1, 2), np.float32)
    return Transitions(x, x[:, 0], np.float32(rewards), np.float32(discounts), x)


def step_of(observation, action, reward):
    ends = np.ones(len(observation), bool)
    return ginrl.Step(observation, action, reward, ends, ~ends, observation)


def test_actors_start_from_the_gaits_and_are_credited_with_their_blends():
    gaits = Gaits.of(TASK, 3)
    assert gaits.reach.tolist() == pytest.approx([0.75, 0.02])  # The second is the floor.
    assert gaits.actions(np.array([1, 2]), np.float32([[1, 0], [1, 0]])).tolist() == [
        [0.25, 0.25],
        [1, 0.25],
    ]
    assert gaits.credit.tolist() == [[1, 0, 0], [0.5, 0.5, 0], [0, 1, 0], [0, 0, 1]]
    assert Gaits.of(TASK, 2).credit[3].tolist() == [0.5, 0.5]


def test_maces_updates_by_hand(tmp_path):
    agent = MACE(task=TASK, practice=PRACTICE)
    state = start(agent, tmp_path)
    scaling, blank = state.experience.scaling, state.learner.params
    target = constant(blank, [-0.2, 0.6, 0])  # Values of 0.4, 0.8 and 0.5.

    def learner():
        return PRACTICE.optimizer.start(constant(blank, [0, 0, 0.4]))

    steps = batch([0.5, 1.0], [0.9, 0])  # The targets are 0.05 + 0.72, and 0.1 for the fall.
    after, loss = agent._fit_critic(learner(), target, scaling, steps, np.array([0, 2]))
    errors = np.array([0 - 2 * (0.77 - 0.5), 0.4 - 2 * (0.1 - 0.5)])
    assert loss == pytest.approx((errors**2).mean() / 2)
    moved = [-RATE * errors[0] / 2, 0, 0.4 - RATE * errors[1] / 2]
    assert after.params["Dense_0"]["bias"].tolist() == pytest.approx(moved)

    # To beat 0.8, the best actor's value, takes a reward above 0.8.
    assert agent._went_well(target, scaling, batch([0.79, 0.81], [0.9, 0.9])).tolist() == [
        False,
        True,
    ]

    outputs = np.float32([[1, -2], [0, 4]])
    after, loss = agent._fit_actors(
        learner(), scaling, steps.observation, np.array([1, 1]), outputs
    )
    assert loss == pytest.approx((1 + 4 + 16) / 2 / 2)
    heads = [after.params[f"Dense_{i}"]["bias"].tolist() for i in (2, 4, 6)]
    np.testing.assert_allclose(heads, [[0, 0], [RATE / 2, RATE], [0, 0]], rtol=1e-6)


def test_in_double_q_the_learner_picks_and_its_twin_values(tmp_path):
    agent = GaitQ(task=TASK, practice=PRACTICE)
    state = start(agent, tmp_path)
    own, twin = (constant(state.twins[0].params, x) for x in ([0, 0.2, 0, 0], [1, -0.4, 1, 1]))
    arguments = (twin, state.experience.scaling, batch([1.0], [0.9]), np.array([3]))
    _, loss = agent._fit(PRACTICE.optimizer.start(own), *arguments)
    assert loss == pytest.approx((2 * (0.1 + 0.9 * 0.3 - 0.5)) ** 2 / 2)


def test_only_noise_and_base_actions_count_as_exploring(tmp_path):
    settings = {"base_probability": (0.2, 0), "epsilon": (0.25, 0), "temperature": (0.1, 1)}
    agent = MACE(task=TASK, practice=PRACTICE, num_envs=1000, **settings)
    state = start(agent, tmp_path)
    state.learner = PRACTICE.optimizer.start(constant(state.learner.params, [0, 0.2, -9]))
    actions, experience = agent.act(state, TASK.blank_observations(1000)), state.experience
    plain = ~experience.explored
    assert plain.mean() == pytest.approx(0.8 * 0.75, abs=0.05)
    assert (actions[plain] == np.float32(TASK.repertoire.gaits)[experience.choices[plain]]).all()
    assert experience.choices[plain].mean() == pytest.approx(np.e / (1 + np.e), abs=0.06)


def test_steps_leave_the_pool_and_the_queue_with_the_ring(tmp_path):
    practice = dataclasses.replace(PRACTICE, replay=Replay(capacity=20))
    rng, pool, lessons = np.random.default_rng(0), Pool(), Lessons(queue=[0, 78, 80])
    experience = practice.start(GaitQ(task=TASK), rng, tmp_path)
    memory, x = experience.memory, TASK.blank_observations(1)
    for time in range(100):
        memory.add(step_of(x, x[:, 0], np.float32([time])), experience.choices)
        pool.add(memory, np.array([time % 2 == 0]))
    assert pool.size(memory) == 10 and len(pool.state_dict()["ids"]) <= 21
    assert set(pool.draw(memory, 10, rng)) <= set(range(80, 100, 2))
    assert pool.draw(memory, 11, rng) is None

    lessons.pool = pool
    for _ in range(PATIENCE):
        assert lessons.next_batch(memory, 4, rng, lambda steps: steps.reward > 95) is None
    assert sorted(lessons.queue) == [80, 96, 98]
    assert "only 3 exploratory steps did better" in lessons.stall(memory, 4)


@pytest.mark.parametrize("kind", [MACE, CACLA, GaitQ])
def test_it_learns_which_action_each_observation_wants(kind, tmp_path):
    practice = Practice(
        gamma=0,
        network=MLP(hidden=(16,)),
        head_width=16,
        optimizer=ginrl.agents.Adam(learning_rate=3e-3, eps=1e-8),
        min_replay_history=200,
        update_period=16,
        anneal_updates=100,
        replay=Replay(capacity=1_000),
    )
    own = {MACE: {"target_update_period": 10, "epsilon": (0.5, 0.5), "base_probability": (0.5, 0)}}
    agent = kind(task=TASK, practice=practice, num_envs=16, **own.get(kind, {}))
    state, rng = start(agent, tmp_path), np.random.default_rng(1)
    for _ in range(400):
        wanted = rng.choice([-0.5, 0.75], 16)
        observation = np.float32(np.column_stack([100 + wanted, np.ones(16)])[:, None])
        actions = agent.act(state, observation)
        agent.observe(state, step_of(observation, actions, 1 - abs(actions[:, 0] - wanted) / 2))
    assert state.experience.scaling["scale"].tolist() == [pytest.approx(1.6, rel=0.05), 0]
    assert agent.policy(agent.weights(state), observation, rng)[:, 0] == pytest.approx(
        wanted, abs=0.2
    )


@pytest.mark.parametrize(
    ("config", "binding", "message"),
    [
        ("mace", "Terrain.num_heights = 50", "reads 200 heights, and the environment gives 50"),
        (
            "q",
            "TerrainNetwork.convolutions = [(4, 150), (4, 52)]",
            "span 201 heights, and the network reads 200",
        ),
        ("mace", "MACE.epsilon = (1, 0.2)", "about 0 plain steps, and a batch is 32"),
        ("mace", "Replay.capacity = 1_000", "about 10 plain steps, and a batch is 32"),
        ("mace", "MACE.epsilon = (0, 0)\nMACE.base_probability = (0, 0)", "about 0 exploratory"),
        ("cacla", "CACLA.epsilon = (0, 0)", "about 0 exploratory"),
        (
            "cacla",
            "Runner.environment = @Gym()\nGym.name = 'Pendulum-v1'",
            "the environment has none",
        ),
    ],
)
def test_sizes_that_differ_and_settings_that_allow_no_update_are_refused(config, binding, message):
    pytest.importorskip("mujoco")
    assert message in refusal(binding, files=[f"terrain/{config}.gin"])


@pytest.mark.slow
def test_a_stall_is_explained_and_counts_distances_and_videos_are_reported(tmp_path, capsys):
    pytest.importorskip("mujoco")
    said, starved = Transcript(), ["MACE.epsilon = (0.95, 0.3)", "Practice.min_replay_history = 8"]
    run = ginrl.train(tmp_path / "run", SHRUNKEN / "mace.gin", starved, progress=said)
    assert "the critic waits, since the replay holds" in said.text
    assert "stalled" in json.loads((run / "run.json").read_text())["events"][0]["text"]
    last = run.frame.iloc[-1]
    assert last.critic_pool + last.actor_pool == 148 and (last.stored_steps, last.step) == (
        150,
        480,
    )
    assert 0 < last.critic_updates < 118 and 0 < last.actor_updates < 118
    assert sum(last[f"actor_{i}_share"] for i in range(3)) == pytest.approx(1)

    assert main(["eval", str(run), "--episodes=3", "--json", f"--video={tmp_path / 'a.gif'}"]) == 0
    distances = json.loads(capsys.readouterr().out)["distances"]
    assert len(distances) == 3 and min(distances) > 1 and (tmp_path / "a.gif").stat().st_size > 1e4
    ginrl.load(run).save(tmp_path / "report.html")
    assert "Evaluation distance" in (tmp_path / "report.html").read_text(encoding="utf-8")
    adopting = [f"Runner.init_from = {str(run)!r}", "Runner.training_steps = 2"]
    again = ginrl.train(tmp_path / "again", SHRUNKEN / "mace.gin", adopting, progress=Progress())
    assert ginrl.evaluate(again, 3).distances == distances
