"""The peak RAM of MuZero on Atari, with a filled replay and real updates. Linux and macOS.

    python -m benchmarks.muzero_memory breakout --steps 500000 --updates 200
    python -m benchmarks.muzero_memory atari --steps 1000 --updates 1

Random play fills the replay, since searching for every step would take hours. The last steps are
searched as in training.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.metered import peak_bytes
from ginrl import units
from ginrl.envs.player import Player, observations, play
from ginrl.experiment.launch import prepare


def report(text: str) -> None:
    peak = peak_bytes()
    print(f"{text}: peak RAM {units.size(peak)}, {time.process_time():,.0f} s of CPU", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", help="a file in configs/muzero, without .gin")
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--updates", type=int, required=True)
    parser.add_argument("--gin_bindings", nargs="+", default=[])
    arguments = parser.parse_args()
    bindings = ["Runner.threads = 1", *arguments.gin_bindings]
    launch = prepare(None, [f"muzero/{arguments.config}.gin"], bindings)
    agent, task, rng = launch.experiment.agent, launch.experiment.task, np.random.default_rng(0)
    print(f"Forecast {units.size(launch.forecast.ram_bytes)}; micro-batches of {agent.micro_batch}")

    with tempfile.TemporaryDirectory(dir=".") as directory:  # /tmp may be in memory.
        state, count = agent.start(rng, Path(directory)), agent.num_envs
        players = [Player(launch.experiment.environment, task, each) for each in rng.spawn(count)]
        store, uniform = state.games.store, np.full((count, task.num_actions), 1 / task.num_actions)
        while store.added < arguments.steps:
            step, _ = play(players, observations(players), task.random_actions(count, rng), task)
            state.games.add(step, uniform, np.zeros(count))
        report(f"{len(store):,} steps stored in {units.size(store.stored_bytes)}")

        for update in range(1, arguments.updates + 1):
            observation = observations(players)
            step, _ = play(players, observation, agent.act(state, observation), task)
            state.games.add(step, state.decision.policy, state.decision.value)
            if update == 1:
                report("A search")
            metrics = agent.learn(state)
            agent.reanalyse(state)
            if update in (1, arguments.updates):
                report(f"Update {update:,}, of {agent.batch_size:,}, loss {metrics['loss']:.3f}")


if __name__ == "__main__":
    main()
