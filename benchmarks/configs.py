"""The full matrix: every shipped config is killed and resumed, and every binding is seen to act."""

import argparse
import hashlib
import signal
import sys
import tempfile
import typing
from pathlib import Path

import jax
import numpy as np

import ginrl
from ginrl.config import registry
from ginrl.config.read import read
from ginrl.config.resolve import resolve
from ginrl.config.shipped import shipped_configs
from ginrl.config.statements import Reference, spell
from ginrl.experiment.checkpoints import Checkpoints
from ginrl.experiment.folder import RunFolder
from ginrl.experiment.progress import Progress
from tests.kills import assert_same_results, last_loss, train_until_killed
from tests.support import SHRUNKEN, rows

# Shortens a run and its batches. The networks stay as shipped.
SHORT = {
    "Runner.seed": 1,
    "Runner.threads": 1,
    "Runner.num_iterations": 2,
    "Runner.training_steps": 128,
    "Runner.evaluation_steps": 1,
    "Runner.evaluation_episodes": 1,
    "Runner.max_steps_per_episode": 24,
    "Replay.capacity": 160,
    "DQN.min_replay_history": 112,
    "DQN.batch_size": 2,
    "DQN.update_period": 16,
    "DQN.target_update_period": 48,
    "SAC.min_replay_history": 112,
    "PPO.update_period": 64,
    "PPO.batch_size": 16,
    "PPO.num_epochs": 1,
    "MuZero.num_envs": 2,
    "MuZero.min_replay_history": 112,
    "MuZero.updates_per_step": 0.03,
    "MuZero.batch_size": 2,
    "MuZero.reanalysed_per_update": 2,
    "MuZero.unroll_steps": 2,
    "MuZero.td_steps": 3,
    "PUCT.simulations": 2,
    "Practice.min_replay_history": 112,
    "Practice.batch_size": 2,
    "MACE.epsilon": (0.5, 0.2),
    "MACE.base_probability": (0.3, 0),
    "Collect.episodes": 4,
    "Collect.min_steps": 0,
    "VAE.updates": 4,
    "VAE.batch_size": 2,
    "MDNRNN.updates": 4,
    "MDNRNN.batch_size": 2,
    "MDNRNN.sequence_length": 8,
    "Evolve.generations": 2,
    "Evolve.population": 4,
    "Evolve.rollouts": 1,
    "Evolve.selection_rollouts": 2,
}

# Shrunken configs, with changes, that between them use every part.
HOSTS = [
    ("dqn.gin", []),
    ("full_rainbow.gin", []),
    ("iqn.gin", []),
    (
        "dqn.gin",
        ["DQN.head = @Quantiles()", "DQN.loss = @QuantileHuber()", "DQN.optimizer = @SGD()"],
    ),
    (
        "dqn.gin",
        ["DQN.target = @Munchausen()", "DQN.loss = @Huber()", "DQN.optimizer = @RMSProp()"],
    ),
    ("dqn.gin", ["DQN.network = @FourierBasis()", "FourierBasis.hidden = (8,)"]),
    ("dqn.gin", ["DQN.optimizer = @Muon()"]),
    ("sac.gin", []),
    ("ppo.gin", []),
    ("drq_breakout.gin", []),
    ("mace.gin", []),
    ("cacla.gin", []),
    ("gait_q.gin", []),
    ("mario_recipe.gin", []),
    ("world_model.gin", []),
    ("drq_breakout.gin", ["DQN.network = @ImpalaNetwork()", "ImpalaNetwork.channels = (2, 2)"]),
]

OPTIMIZERS = ("Adam", "Muon", "RMSProp", "SGD")

# Where halving a number or flipping a switch will not do: the change, then what it needs.
CHANGES = {
    "Runner.evaluation_steps": [0],
    "Runner.max_steps_per_episode": [7],
    "PPO.num_envs": [2],
    "PPO.batch_size": [32],
    "Gym.name": ["Acrobot-v1", "MLP.min_vals = None", "MLP.max_vals = None"],
    "EpsilonGreedy.epsilon_train": [0.9],
    "Gym.options": [{"sutton_barto_reward": True}],
    "Gym.stack_size": [2, "MLP.min_vals = None", "MLP.max_vals = None"],
    "Gym.clip_rewards": [
        True,
        "Gym.name = 'CliffWalking'",
        "MLP.min_vals = None",
        "MLP.max_vals = None",
    ],
    "Atari.game": ["Pong"],
    "Atari.clip_rewards": [False, "Atari.game = 'MsPacman'"],
    "Atari.max_noops": [500, "Atari.game = 'MsPacman'"],
    "NatureNetwork.convolutions": [((4, 6, 6),)],
    "MLP.min_vals": [(-9.0,) * 4],
    "MLP.max_vals": [(9.0,) * 4],
    "FourierBasis.min_vals": [
        (-9.0,) * 4,
        "FourierBasis.max_vals = (9,9,9,9)",
        "FourierBasis.min_vals = (0,0,0,0)",
    ],
    "FourierBasis.max_vals": [
        (5.0,) * 4,
        "FourierBasis.max_vals = (9,9,9,9)",
        "FourierBasis.min_vals = (0,0,0,0)",
    ],
    "NatureNetwork.contrast": [4.0],
    "NatureNetwork.motion": [8.0],
    "Munchausen.clip_value_min": [-0.001],
    "Huber.delta": [0.01],
    "Atari.screen_size": [64],
    "Gym.stack_padding": [
        "first",
        "Gym.stack_size = 2",
        "MLP.min_vals = None",
        "MLP.max_vals = None",
    ],
    "Terrain.stack_size": [2, "Practice.network = @MLP()"],
    "Terrain.stack_padding": ["first", "Terrain.stack_size = 2", "Practice.network = @MLP()"],
    "Terrain.num_heights": [20, "Practice.network = @MLP()"],
    "TerrainNetwork.convolutions": [((3, 3),)],
    "MACE.epsilon": [(0.4, 0.1)],
    "MACE.temperature": [(0.01, 0.01)],
    "GeometricEpsilon.epsilon_eval": [1.0],
    "Pixels.crop": [(0.1, 0.9)],
    "Pixels.colour": [True, "Atari.colour = True"],
    "Pixels.clip_rewards": [True, "Atari.game = 'MsPacman'"],
    "TakeCover.skill": [5],
    "VAE.channels": [(2, 2, 2, 3)],
    "VAE.kl_floor": [0.0],
    "MDNRNN.predicts_end": [False, "Evolve.arena = @RealPlay()"],
    "Dream.starts": [1],
    **{f"{name}.epsilon": [(0.5, 0.1)] for name in ("CACLA", "GaitQ")},
    **{f"{name}.base_probability": [(0.2, 0.2)] for name in ("CACLA", "MACE")},
    **{f"{x}.final_learning_rate": [1e-5, f"{x}.anneal_steps = 50"] for x in OPTIMIZERS},
    **{f"{x}.anneal_steps": [50] for x in OPTIMIZERS},
    **{f"{x}.decay_steps": [5, f"{x}.decay_rate = 0.5"] for x in OPTIMIZERS},
}
# These are not meant to change results, or have tests of their own.
EXEMPT = ("checkpoint_seconds", "mirror_dir", "keep_replay", "init_from", "threads")
# Another value for these is refused or noted.
EXEMPT += (
    "TerrainNetwork.num_heights",
    "Terrain.clip_rewards",
    "WorldModel.clipped_actions",
    "TakeCover.stack",
    "TakeCover.clip",
)


def kill_and_resume(name, root):
    values = resolve(read([name], [])).config.values
    bindings = [f"{key} = {value}" for key, value in SHORT.items() if key in values]
    unbroken, killed = root / "unbroken", root / "killed"
    ginrl.train(unbroken, name, bindings, progress=Progress())
    assert last_loss(rows(unbroken / "iterations.csv")), "no update was made"
    moment = ("stages", 18) if "Evolve.generations" in values else ("training", 200)
    assert train_until_killed(killed, [name], bindings, *moment) == -signal.SIGKILL
    ginrl.train(killed, progress=Progress())
    assert_same_results(unbroken, killed)


def fingerprint(config, bindings):
    with tempfile.TemporaryDirectory() as folder:
        ginrl.train(folder, SHRUNKEN / config, bindings, progress=Progress())
        digest = hashlib.sha256(Path(folder, "episodes.csv").read_bytes())
        for leaf in jax.tree.leaves(Checkpoints(RunFolder(folder)).weights()):
            digest.update(np.asarray(leaf).tobytes())
    return digest.digest()


def another_value(value, hint):
    if typing.get_origin(hint) is typing.Literal:
        return next(choice for choice in typing.get_args(hint) if choice != value)
    match value:
        case bool():
            return not value
        case int():
            return value * 2 or 1
        case float():
            return value / 2 or 0.25
        case tuple():
            return (*value, 4)
    return 0.001  # In place of None.


def effects(is_wanted):
    """Changes each value of each part in turn. Yields its name, and whether the run changed."""
    tried = set()
    for config, host in HOSTS:
        resolved, references = resolve(read([SHRUNKEN / config], host)).config, {}
        for name, value in resolved.values.items():
            owner, _, parameter = name.rpartition(".")
            is_exempt = parameter in EXEMPT or name.startswith(EXEMPT) or "/" in owner
            if name in tried or is_exempt or isinstance(value, Reference):
                continue
            if not is_wanted(name):
                continue
            if name == "DQN.initial_noise" and not resolved.values["DQN.noisy"]:
                continue
            if name == "DQN.augmentation":  # A part, in the hosts that have images.
                continue
            tried.add(name)
            hint = registry.matching(owner)[0].parameters[parameter].hint
            new, *needs = CHANGES.get(name) or [another_value(value, hint)]
            base = (*host, *needs)
            if base not in references:
                references[base] = fingerprint(config, base)
            yield name, fingerprint(config, [*base, f"{name} = {spell(new)}"]) != references[base]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["kills", "bindings"])
    parser.add_argument("words", nargs="*", help="only configs and bindings with one of these")
    options, dead = parser.parse_args(), []

    def is_wanted(name):
        return any(word in name for word in options.words or [""])

    for name in filter(is_wanted, shipped_configs() if options.only != "bindings" else ()):
        try:
            with tempfile.TemporaryDirectory() as root:
                kill_and_resume(name, Path(root))
            print(f"{name}: killed, and resumed exactly.", flush=True)
        except ginrl.Refused as refusal:
            if "pip install" not in str(refusal):
                raise
            print(f"{name}: skipped, since {refusal.problems[0].cause}", flush=True)
    for name, has_effect in effects(is_wanted) if options.only != "kills" else ():
        print(f"{name}: {'changes the run' if has_effect else 'CHANGES NOTHING'}.", flush=True)
        dead += [name] * (not has_effect)
    if dead:
        sys.exit(f"These changed nothing: {', '.join(dead)}")


if __name__ == "__main__":
    main()
