"""Runs one job of ginrl or of a peer, with the same meter on each one's environment steps.

It runs under the peer's own interpreter, so each program's imports are inside its function.
"""

import dataclasses
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MARK = "METERED "


@dataclasses.dataclass(frozen=True)
class Job:
    """Steps from `skip` to `skip + steps` are timed, and then the process ends."""

    program: str
    skip: int
    steps: int
    files: tuple = ()
    bindings: tuple = ()  # For ginrl and Dopamine.
    task: str = ""  # For Stable-Baselines3 and SBX.
    fill: str = ""  # For ginrl, what fills the replay first: a game, "noise", or "own".
    folder: str = ""
    launched: float = 0.0


def measure(job, python=sys.executable):
    """Returns the job's steps a second, seconds to its first step, and peak resident bytes."""
    with tempfile.TemporaryDirectory() as folder:
        job = dataclasses.replace(job, folder=job.folder or folder, launched=time.time())
        # Not as a script, whose folder would shadow the peers' own modules.
        code = f"import runpy; runpy.run_path({__file__!r}, run_name='__main__')"
        command = [python, "-c", code, json.dumps(dataclasses.asdict(job))]
        result = subprocess.run(command, capture_output=True, text=True, cwd=folder)
    if MARK not in result.stdout:
        raise RuntimeError(f"{job.program} failed:\n{result.stderr[-2000:]}")
    return json.loads(result.stdout.rpartition(MARK)[2])


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def meter(job, owner, method="step"):
    original, times, count = getattr(owner, method), {}, 0

    def step(*arguments):
        nonlocal count
        if count in (0, job.skip, job.skip + job.steps):
            times[count] = time.time()
        if count == job.skip + job.steps:
            result = {
                "rate": job.steps / (times[count] - times[job.skip]),
                "start": times[0] - job.launched,
                "peak": peak_bytes(),
            }
            print(MARK + json.dumps(result), flush=True)
            os._exit(0)
        count += 1
        return original(*arguments)

    setattr(owner, method, step)


def fill(store, source, steps):
    """Adds steps: 1,000 of a game's random play over and over, or of "noise"."""
    import numpy as np

    from ginrl.envs import Atari
    from ginrl.envs.player import Player, task_of

    rng = np.random.default_rng(0)
    if source == "noise":
        frames = rng.integers(256, size=(1000, 1, 84, 84), dtype=np.uint8)
    else:
        game = Atari(game=source)
        player = Player(game, task := task_of(game, game.make(0), None), rng)
        actions = task.random_actions(1000, rng)
        frames = np.array([player.step(action).next_observation[-1:] for action in actions])
    yes, no = np.array([True]), np.array([False])
    for step in range(steps):
        ends = yes if step % len(frames) == len(frames) - 1 else no
        store.add(frames[step % len(frames)], 0, 0, ends, no, None)


def fill_by_replaying(loop, steps):
    """Shows the agent about 1,000 steps of its own first play over and over, with no updates."""
    import copy
    import itertools

    from ginrl.envs.player import observations, play

    agent, state, players = copy.copy(loop._agent), loop.agent_state, loop.training._players
    vars(agent)["warm_up_steps"], played = steps, []
    for _ in range(1000 // len(players)):
        observation = observations(players)
        played.append(play(players, observation, agent.act(state, observation), agent.task)[0])
    for step in itertools.islice(itertools.cycle(played), steps // len(players)):
        if hasattr(state, "experience"):  # Acting is what says which steps explored.
            agent.act(state, step.observation)
        agent.observe(state, step)


def fill_replays_with(source):
    """Starts each new run with a ring that is full, and has wrapped."""
    from ginrl.experiment.loop import Loop

    def run_full(loop, run=Loop.run):
        if source == "own":
            fill_by_replaying(loop, int(1.05 * loop.stores[0].capacity))
        else:
            for store in loop.stores:
                fill(store, source, int(1.05 * store.capacity))
        return run(loop)

    Loop.run = run_full


def run_ginrl(job):
    import ginrl
    from ginrl.cli import main
    from ginrl.envs.player import Player
    from ginrl.experiment.loop import Loop

    def run_metered(loop, run=Loop.run):  # The forecast's own steps come earlier, and do not count.
        meter(job, Player)
        return run(loop)

    Loop.run = run_metered
    if job.fill:
        fill_replays_with(job.fill)
    folder = Path(job.folder, "run")
    if job.program == "ginrl-python":
        ginrl.train(folder, job.files, job.bindings)
    flags = [f"--gin_files={name}" for name in job.files]
    main(["train", f"--base_dir={folder}", *flags, *(f"--gin_bindings={b}" for b in job.bindings)])


def dopamine_runner(bindings, folder):
    import gin
    from dopamine.discrete_domains import gym_lib, run_experiment  # noqa: F401

    text = "\n".join(bindings)
    if "SACAgent" in text:
        from dopamine.continuous_domains.run_experiment import create_continuous_runner

        gin.parse_config(text)
        return create_continuous_runner(folder)
    gin.parse_config(text)
    return run_experiment.create_runner(folder)


def run_dopamine(job):
    runner = dopamine_runner(job.bindings, job.folder)
    meter(job, runner._environment)
    runner.run_experiment()


def run_stable_baselines(job):
    import gymnasium

    library = __import__("sbx" if job.program == "sbx" else "stable_baselines3")
    kind, name = job.task.split(":")
    dqn = {"train_freq": 4, "exploration_initial_eps": 0.01, "exploration_final_eps": 0.01}
    if kind.startswith("atari"):
        gymnasium.register_envs(__import__("ale_py"))
        env = gymnasium.make(f"ALE/{name}-v5", frameskip=1)
        env = gymnasium.wrappers.AtariPreprocessing(env, noop_max=0)
        env = gymnasium.wrappers.FrameStackObservation(env, 4, padding_type="zero")
        network = {} if job.program == "sbx" else {"features_extractor_class": padded_network()}
        settings = {"buffer_size": 100_000, "learning_starts": 200, "batch_size": 32}
        model = library.DQN("CnnPolicy", env, policy_kwargs=network, **settings, **dqn)
    elif kind == "dqn":
        env, network = gymnasium.make(name), {"net_arch": [512, 512]}
        settings = {"learning_starts": 500, "batch_size": 128, "target_update_interval": 100}
        model = library.DQN("MlpPolicy", env, policy_kwargs=network, **settings, **dqn)
    elif kind == "sac":
        model = library.SAC("MlpPolicy", env := gymnasium.make(name), learning_starts=300)
    else:
        model = library.PPO("MlpPolicy", env := gymnasium.make(name))
    meter(job, env)
    if kind == "atari-evaluation":
        from stable_baselines3.common.evaluation import evaluate_policy

        evaluate_policy(model, model.env, n_eval_episodes=10**6)
    model.learn(10**9)


def padded_network():
    """Stable-Baselines3's own Nature network is unpadded, which is 40% less arithmetic."""
    from stable_baselines3.common.torch_layers import NatureCNN
    from torch import nn

    class Padded(NatureCNN):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            for index, padding in ((0, 2), (4, 1)):
                self.cnn[index].padding = (padding, padding)
            self.cnn.insert(2, nn.ZeroPad2d((1, 2, 1, 2)))
            self.linear[0] = nn.Linear(7744, 512)

    return Padded


if __name__ == "__main__":
    job = Job(**json.loads(sys.argv[1]))
    programs = {"dopamine": run_dopamine, "sb3": run_stable_baselines, "sbx": run_stable_baselines}
    programs.get(job.program, run_ginrl)(job)
