"""Trains Dopamine's DQN on Breakout, then ginrl's on the same draws, and compares the weights.

    python -m benchmarks.dopamine_lockstep ../peers

ginrl is given Dopamine's first weights, the emulator's seed, each action, and which steps each
batch holds. Frames, stacks, rewards, targets, the optimizer and the schedules are its own.
Dopamine gets the circular replay that made the published curves: 4.1 replaced that with one that
treats an episode's end differently. Both sides get SiLU in place of ReLU, where one input that
rounds across 0 changes a gradient, and parts the runs for good.
"""

import argparse
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np

STEPS, WARM_UP, TARGET_PERIOD, EMULATOR_SEED = 2_000, 400, 200, 7
TOLERANCE = 1e-4  # Of how far a layer has moved.


def play_in_dopamine(folder):
    """Returns its first and last weights, and all that it drew. It runs under Dopamine's Python."""
    import flax.linen
    import gin
    from dopamine.discrete_domains import atari_lib, run_experiment
    from dopamine.jax.agents.dqn.dqn_agent import JaxDQNAgent
    from dopamine.tf.replay_memory.circular_replay_buffer import OutOfGraphReplayBuffer

    actions, batches, step_at = [], {}, {}

    class Recorded(JaxDQNAgent):
        def _build_replay_buffer(self):
            return OutOfGraphReplayBuffer((84, 84), 4, 2 * STEPS, batch_size=32)

        def _store_transition(self, observation, action, reward, terminal, episode_end=False):
            self._replay.add(observation, action, reward, terminal, episode_end=episode_end)
            step_at[self._replay.cursor() - 1] = len(actions)  # It pads each episode's start.
            actions.append(int(action))

        def _sample_from_replay_buffer(self):
            steps = [0]
            while min(steps) < 3:  # ginrl draws no step whose stack would start before its ring.
                indices = self._replay.sample_index_batch(32)
                steps = [step_at[index] for index in indices]
            batches[len(actions)] = np.array(steps)
            names = [element.name for element in self._replay.get_transition_elements()]
            columns = self._replay.sample_transition_batch(indices=indices)
            self.replay_elements = dict(zip(names, columns, strict=True))

    np.random.seed(0)
    flax.linen.relu = flax.linen.silu
    gin.bind_parameter("create_atari_environment.game_name", "Breakout")
    game = atari_lib.create_atari_environment()
    game.environment.unwrapped.ale.setInt("random_seed", EMULATOR_SEED)
    game.environment.unwrapped.load_game()
    agent = Recorded(4, min_replay_history=WARM_UP, target_update_period=TARGET_PERIOD, seed=0)
    runner = run_experiment.Runner(folder, lambda *_, **__: agent, lambda: game)
    first, returns = agent.online_params, []
    while len(actions) < STEPS:
        returns.append(runner._run_one_episode()[1])
    first, last = jax.tree.map(np.asarray, (first["params"], agent.online_params["params"]))
    return SimpleNamespace(
        first=first, last=last, actions=actions, batches=batches, returns=returns
    )


def follow_in_ginrl(folder, theirs):
    """Returns the weights it would have begun with, its last ones, and the episodes' returns."""
    import ginrl
    from ginrl.agents import DQN
    from ginrl.envs import Atari
    from ginrl.experiment.progress import Progress

    @ginrl.configurable
    class SeededAtari(Atari):
        def make(self, seed):
            return super().make(EMULATOR_SEED)

    @ginrl.configurable
    class Follower(DQN):
        def start(self, rng, replay_dir):
            state = super().start(rng, replay_dir)
            self.adopt(state, theirs.first)
            store, weights = state.memory.store, np.ones(self.batch_size, np.float32)
            state.memory.draws.draw = lambda *_: (theirs.batches[store.added], weights)
            return state

        def act(self, state, observation):
            return [theirs.actions[state.memory.store.added]]

    steps = len(theirs.actions) - 1  # Dopamine makes no update after an episode's last step.
    bindings = [
        *("Runner.agent = @Follower()", "Runner.environment = @SeededAtari()"),
        *("Runner.num_iterations = 1", "Runner.evaluation_steps = 0", "Atari.game = 'Breakout'"),
        f"Runner.training_steps = {steps}",
        f"DQN.min_replay_history = {min(theirs.batches) - 1}",  # Dopamine counts its padding.
        f"DQN.target_update_period = {TARGET_PERIOD}",
        "NatureNetwork.activation = 'silu'",
    ]
    run = ginrl.train(folder, "atari/dqn.gin", bindings, progress=Progress())
    agent = ginrl.load_agent(run)
    states = DQN.start(agent, np.random.default_rng(0), folder), ginrl.load_state(run)
    return *map(agent.weights, states), run.episodes["return"].tolist()


def compare(python):
    with tempfile.TemporaryDirectory() as name:
        record = Path(name, "record")
        command = [python, "-P", __file__, record, "--answer"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr[-3000:])
        theirs = pickle.loads(record.read_bytes())
        own, weights, returns = follow_in_ginrl(Path(name, "run"), theirs)
    print(f"{len(theirs.actions):,} steps and {len(theirs.batches)} updates")
    print(f"Returns here: {returns}\nThere: {theirs.returns[:-1]}")
    errors = []
    for layer, ours in weights.items():
        first, last = (each[layer]["kernel"] for each in (theirs.first, theirs.last))
        errors.append(np.linalg.norm(ours["kernel"] - last) / np.linalg.norm(last - first))
        scale = own[layer]["kernel"].std() / first.std()
        print(
            f"{layer} differs by {errors[-1]:.1e} of how far it has moved. "
            f"Its own first weights have {scale:.3f} times the deviation."
        )
    return returns == theirs.returns[:-1] and max(errors) < TOLERANCE


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("path", type=Path, help="the folder that install-peers made")
    parser.add_argument("--answer", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.answer:
        options.path.write_bytes(pickle.dumps(play_in_dopamine(str(options.path.parent))))
    elif not compare(options.path / "dopamine" / "bin" / "python"):
        sys.exit("They differ.")


if __name__ == "__main__":
    main()
