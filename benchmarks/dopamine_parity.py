"""Compares translated gin files with what the real Dopamine makes of them.

    python benchmarks/dopamine_parity.py CORPUS --dopamine_python PYTHON
    python benchmarks/dopamine_parity.py CORPUS --train

The first compares the attributes of the agents built from Dopamine 4.1's JAX files, and then
losses and gradients for the same weights and batch. PYTHON has dopamine-rl 4.1.2; this file runs
itself there. The second trains one file of each family past its first updates.
CORPUS holds dopamine-1.0, -2.0, -4.0 and -4.1, each with the gin files below `dopamine/`.
"""

import argparse
import csv
import importlib.util
import inspect
import math
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import jax
import numpy as np

TOLERANCE = 1e-4  # Of a loss, and of each layer's largest gradient.
EPSILON_STEPS = (0, 1_000, 30_000, 200_000, 2_000_000)
IQN = [
    f"JaxImplicitQuantileAgent.num_{name}_samples = {count}"
    for name, count in (("tau", 16), ("tau_prime", 12), ("quantile", 8))
]
LOSSES = {
    "DQN, MSE": ("dqn/configs/dqn.gin", []),
    "DQN, Huber": ("dqn/configs/dqn.gin", ["JaxDQNAgent.loss_type = 'huber'"]),
    "C51": ("rainbow/configs/c51.gin", []),
    "Rainbow, 3 steps": ("rainbow/configs/rainbow.gin", []),
    "QR-DQN": ("quantile/configs/quantile.gin", []),
    "IQN": ("implicit_quantile/configs/implicit_quantile.gin", IQN),
    "IQN, double": (
        "implicit_quantile/configs/implicit_quantile.gin",
        [*IQN, "JaxImplicitQuantileAgent.double_dqn = True"],
    ),
}
FAMILIES = (
    "1.0/agents/dqn/configs/dqn.gin",
    "1.0/agents/implicit_quantile/configs/implicit_quantile.gin",
    "2.0/agents/rainbow/configs/rainbow_acrobot.gin",
    "4.0/jax/agents/dqn/configs/dqn_fourier_mountaincar.gin",
    "4.0/jax/agents/rainbow/configs/c51_lunarlander.gin",
    "4.0/jax/agents/quantile/configs/quantile.gin",
    "4.1/jax/agents/dqn/configs/dqn_cartpole.gin",
    "4.1/jax/agents/full_rainbow/configs/full_rainbow.gin",
    "4.1/jax/agents/implicit_quantile/configs/implicit_quantile.gin",
    "4.1/jax/agents/sac/configs/sac.gin",
    "4.1/jax/agents/ppo/configs/ppo.gin",
    "4.1/jax/agents/ppo/configs/ppo_atari.gin",
    "4.1/labs/atari_100k/configs/DER.gin",
    "4.1/labs/atari_100k/configs/DrQ.gin",
    "4.1/labs/environments/minatar/rainbow_breakout.gin",
)
SAME_NAMES = {  # Attributes that both sides' agents have.
    "DQN": "gamma update_horizon min_replay_history update_period target_update_period",
    "SAC": "gamma update_horizon min_replay_history update_period reward_scale_factor "
    "target_smoothing_coefficient",
    "PPO": "gamma update_period num_epochs batch_size lambda_ epsilon vf_coefficient "
    "entropy_coefficient clip_critic_loss",
}
KNOWN = {  # Differences that `ginrl check` notes, by a word in the file's name.
    ("", "prioritized"),  # Dopamine 4.1 resets the replay scheme by accident.
    ("fourier", "weights"),  # Its linear layer has no bias.
    ("ppo.gin", "weights"),  # Its log deviation is a dense layer on constant ones.
}
# Dopamine 4.1.2 fails on a Fourier basis without a range, so both sides get the neutral one.
RANGE = [f"JaxFourierDQNNetwork.{end}_vals = {(x,) * 8}" for end, x in (("min", 0), ("max", 1))]


def fixed_quantiles():
    """While this is open, both sides' IQNs draw the same quantiles."""
    uniform = jax.random.uniform

    def draw(key, shape, *rest, **options):
        if rest:  # An initializer, which Flax traces to check shapes.
            return uniform(key, shape, *rest, **options)
        count = shape[0] if shape[1] == 1 else shape[1]  # [count, 1] there, [B, count] here.
        fractions = ((np.arange(1, count + 1) * 0.618034 + count / 7) % 1).astype("f")
        return fractions[:, None] if shape[1] == 1 else np.broadcast_to(fractions, shape)

    return mock.patch.object(jax.random, "uniform", draw)


def weight_count(params):
    return sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(params))


# ---- Under Dopamine's Python.


def build_in_dopamine(job):
    """Returns Dopamine's runner for a job, on a stand-in with the real environment's spaces."""
    import gin
    from dopamine.continuous_domains import run_experiment as continuous
    from dopamine.discrete_domains import run_experiment as discrete
    from dopamine.jax import networks
    from dopamine.labs.atari_100k.atari_100k_rainbow_agent import Atari100kRainbowAgent
    from dopamine.labs.atari_100k.eval_run_experiment import MaxEpisodeEvalRunner

    # The release cannot load these files as they are: one name is ambiguous, and one is unknown.
    lines = Path(job.file).read_text().replace("@dqn_agent.", "@jax.agents.dqn.dqn_agent.")
    lines = lines.splitlines()
    gin.clear_config()
    gin.parse_config([*(x for x in lines if "use_new_replay_buffer" not in x), *job.bindings])
    box = continuous.spaces.Box
    environment = SimpleNamespace(
        action_space=box(-1, 1, job.action_shape) if job.action_shape else SimpleNamespace(n=job.n),
        observation_space=box(-1, 1, job.observation_shape),
    )
    for runner in ("Runner", "TrainRunner", "ContinuousRunner", "ContinuousTrainRunner"):
        gin.bind_parameter(f"{runner}.create_environment_fn", lambda: environment)
    # The release requires `action_limits` of PPO, omits it, and hands it to a network without it.
    gin.bind_parameter("PPOAgent.action_limits", None)
    if "ppo_atari" in job.file:
        network = networks.PPODiscreteActorCriticNetwork
        gin.bind_parameter("PPOAgent.network", lambda action_shape, **_: network(action_shape))
    with tempfile.TemporaryDirectory() as folder:
        if "atari_100k" in job.file:
            return MaxEpisodeEvalRunner(folder, lambda *_, **__: Atari100kRainbowAgent(job.n))
        if job.action_shape:
            return continuous.create_continuous_runner(folder)
        return discrete.create_runner(folder)


def dopamine_attributes(job):
    import optax

    with mock.patch.object(optax, "adam", wraps=optax.adam) as adam:
        runner = build_in_dopamine(job)
    agent, ((rate,), options) = runner._agent, adam.call_args
    found = {name: getattr(agent, name) for name in SAME_NAMES[job.agent].split()}
    trains_only = "TrainRunner" in type(runner).__name__
    found |= {
        "num_iterations": runner._num_iterations,
        "training_steps": runner._training_steps,
        "evaluation": getattr(runner, "_num_eval_episodes", None)
        or (0 if trains_only else runner._evaluation_steps),
        "max_steps_per_episode": runner._max_steps_per_episode,
        "clip_rewards": runner._clip_rewards,
        "stack_size": agent.stack_size,
        "learning_rate": [float(rate(n)) if callable(rate) else rate for n in (0, 50_000)],
        "adam": [options["b1"], options["b2"], options["eps"]],
        "weights": weight_count(getattr(agent, "online_params", None) or agent.network_params),
    }
    if job.agent == "PPO":
        return found | {"max_gradient_norm": agent._max_gradient_norm}
    found |= {"capacity": agent._replay._max_capacity, "batch_size": agent._replay._batch_size}
    if job.agent == "SAC":
        return found
    schedule = (agent.epsilon_decay_period, agent.min_replay_history, agent.epsilon_train)
    found |= {
        "epsilon": [float(agent.epsilon_fn(schedule[0], n, *schedule[1:])) for n in EPSILON_STEPS],
        "epsilon_eval": agent.epsilon_eval,
        "prioritized": agent._replay_scheme == "prioritized",
        "min_vals": getattr(agent.network_def, "min_vals", None),
        "max_vals": getattr(agent.network_def, "max_vals", None),
        "updates_per_period": getattr(agent, "_num_updates_per_train_step", 1),
        "double": getattr(agent, "_double_dqn", getattr(agent, "double_dqn", False)),
        **{x: getattr(agent, f"_{x}", False) for x in ("noisy", "dueling", "data_augmentation")},
    }
    if hasattr(agent, "_support") and getattr(agent, "_distributional", True):
        found["support"] = [float(agent._support[0]), float(agent._support[-1]), agent._num_atoms]
    for name in ("kappa", "num_tau_samples", "num_tau_prime_samples", "num_quantile_samples"):
        if value := getattr(agent, name, getattr(agent, f"_{name}", None)):
            found[name] = value
    return found


def dopamine_loss(job):
    """Returns random weights and a batch, with the loss and gradients of Dopamine's own `train`."""
    import optax

    agent, rng = build_in_dopamine(job)._agent, np.random.default_rng(0)
    online, target = (
        jax.tree.map(lambda w: (w + rng.normal(0, 0.02, w.shape)).astype("f"), agent.online_params)
        for _ in range(2)
    )
    batch = {
        "states": rng.integers(256, size=(6, 84, 84, 4), dtype=np.uint8),
        "next_states": rng.integers(256, size=(6, 84, 84, 4), dtype=np.uint8),
        "actions": rng.integers(job.n, size=6),
        "rewards": rng.uniform(-2, 2, 6).astype("f"),
        "terminals": np.array([0, 0, 1, 0, 1, 0], "f"),
    }
    given = {
        **{name.lstrip("_"): value for name, value in vars(agent).items()},
        **batch,
        "online_params": online,
        "target_params": target,
        "optimizer": optax.GradientTransformation(None, lambda g, *_, **__: (g, g)),
        "optimizer_state": None,  # The state that this optimizer returns is the gradient.
        "loss_weights": np.ones(6, "f"),
    }
    train = sys.modules[type(agent).__module__].train
    with fixed_quantiles():
        results = train(*(given[name] for name in inspect.signature(train).parameters))
    gradients = next(result for result in results if isinstance(result, dict))
    weights = {"online": online, "target": target, "gradients": gradients}
    return batch | {"loss": float(results[-1])} | jax.tree.map(np.asarray, weights)


def answer(folder):
    jobs = pickle.loads((folder / "jobs").read_bytes())
    for index, job in enumerate(jobs):
        try:
            result = dopamine_loss(job) if job.loss else dopamine_attributes(job)
        except Exception as error:
            result = {"error": f"{type(error).__name__}: {error}"[:300]}
        (folder / str(index)).write_bytes(pickle.dumps(result))


# ---- Under ginrl's.


def build(file, bindings=()):
    from ginrl.config.read import read
    from ginrl.config.resolve import resolve
    from ginrl.experiment.plan import plan

    return plan(resolve(read([file], bindings)))


def initial_weights(agent):
    """Returns the shapes of a new agent's weights."""
    with tempfile.TemporaryDirectory() as folder:
        weights = jax.eval_shape(
            lambda: agent.weights(agent.start(np.random.default_rng(0), Path(folder)))
        )
    return {k: v for k, v in weights.items() if k not in ("log_alpha", "observations")}


def attributes(experiment):
    agent, runner, values = experiment.agent, experiment.runner, experiment.config.values
    kind, adam = type(agent).__name__, agent.optimizer
    found = {name: getattr(agent, name) for name in SAME_NAMES[kind].split()}
    rate = [adam.learning_rate * (1 - n / (adam.anneal_steps or math.inf)) for n in (0, 50_000)]
    found |= {
        "num_iterations": runner.num_iterations,
        "training_steps": runner.training_steps,
        "evaluation": runner.evaluation_episodes or runner.evaluation_steps,
        "max_steps_per_episode": runner.max_steps_per_episode,
        "clip_rewards": runner.environment.clip_rewards,
        "stack_size": runner.environment.stack_size,
        "learning_rate": rate,
        "adam": [adam.beta1, adam.beta2, adam.eps],
        "weights": weight_count(initial_weights(agent)),
    }
    if kind == "PPO":
        return found | {"max_gradient_norm": adam.max_gradient_norm}
    found |= {"capacity": agent.replay.capacity, "batch_size": agent.batch_size}
    if kind == "SAC":
        return found
    found |= {
        "epsilon": [agent.exploration.epsilon(n - agent.warm_up_steps) for n in EPSILON_STEPS],
        "epsilon_eval": agent.exploration.epsilon_eval,
        "prioritized": values["DQN.sampler"].selector == "Prioritized",
        "min_vals": getattr(agent.network, "min_vals", None),
        "max_vals": getattr(agent.network, "max_vals", None),
        "double": values["DQN.target"].selector == "Double",
        "data_augmentation": agent.augmentation is not None,
        **{name: getattr(agent, name) for name in ("updates_per_period", "noisy", "dueling")},
    }
    head = vars(agent.head)
    if "vmax" in head:
        found["support"] = [head["vmin"] or -head["vmax"], head["vmax"], head["num_atoms"]]
    if hasattr(agent.loss, "kappa"):
        found["kappa"] = agent.loss.kappa
    return found | {name: value for name, value in head.items() if name.endswith("_samples")}


def compare_attributes(job, experiment, theirs):
    ours = attributes(experiment)

    def same(a, b):
        return a is b if a is None or b is None else np.allclose(a, b, rtol=1e-6, atol=1e-12)

    names = ours.keys() | theirs.keys()
    differing = sorted(name for name in names if not same(ours.get(name), theirs.get(name)))
    expected = {name for word, name in KNOWN if word in Path(job.file).name}
    known = [name for name in differing if name in expected and ours[name]]
    details = "".join(
        f"; {name}: {ours.get(name)} here, {theirs.get(name)} there{' (known)' * (name in known)}"
        for name in differing
    )
    print(f"{Path(job.file).name:33} {len(names) - len(differing)} of {len(names)} equal{details}")
    return differing == known


def compare_loss(job, experiment, theirs):
    from ginrl.replay import Transitions

    agent = experiment.agent
    shapes = initial_weights(agent)

    def renamed(tree):  # No two layers have the same shape.
        by_shape = {layer["kernel"].shape: layer for layer in tree["params"].values()}
        return {name: by_shape[layer["kernel"].shape] for name, layer in shapes.items()}

    discount = agent.gamma**agent.update_horizon * (1 - theirs["terminals"])
    now, following = (np.moveaxis(theirs[name], 3, 1) for name in ("states", "next_states"))
    batch = Transitions(now, theirs["actions"], theirs["rewards"], discount, following)

    def objective(params, target, batch):
        return agent.losses(params, target, batch, jax.random.key(0))[0].mean()

    with fixed_quantiles():
        loss, gradients = jax.jit(jax.value_and_grad(objective))(
            renamed(theirs["online"]), renamed(theirs["target"]), batch
        )
    errors = jax.tree.map(
        lambda a, b: np.abs(a - b).max() / np.abs(b).max(), gradients, renamed(theirs["gradients"])
    )
    loss_error, gradient_error = abs(loss / theirs["loss"] - 1), np.max(jax.tree.leaves(errors))
    print(
        f"{job.loss:17} loss {loss:.6f} here, {theirs['loss']:.6f} there; "
        f"relative error: loss {loss_error:.0e}, gradients {gradient_error:.0e}"
    )
    return loss_error < TOLERANCE and gradient_error < TOLERANCE


def compare(corpus, python):
    root = corpus / "dopamine-4.1"
    files = [*root.glob("jax/agents/*/configs/*.gin"), *root.glob("labs/atari_100k/*/[DO]*.gin")]
    cases = [
        *((file, RANGE * ("fourier_lunar" in file.name), "") for file in sorted(files)),
        *((root / "jax/agents" / file, extra, name) for name, (file, extra) in LOSSES.items()),
    ]
    experiments = [build(file, bindings) for file, bindings, _ in cases]
    jobs = [
        SimpleNamespace(
            file=str(file),
            bindings=bindings,
            loss=loss,
            agent=type(experiment.agent).__name__,
            n=experiment.task.num_actions,
            action_shape=experiment.task.action_shape,
            observation_shape=experiment.task.observation_shape,
        )
        for (file, bindings, loss), experiment in zip(cases, experiments, strict=True)
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "jobs").write_bytes(pickle.dumps(jobs))
        done = subprocess.run([python, __file__, name, "--answer"], capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr[-3000:])
        passed = []
        for index, (job, experiment) in enumerate(zip(jobs, experiments, strict=True)):
            theirs = pickle.loads((folder / str(index)).read_bytes())
            if "error" in theirs:
                print(f"{Path(job.file).name:33} fails in Dopamine: {theirs['error']}")
            check = compare_loss if job.loss else compare_attributes
            passed.append("error" not in theirs and check(job, experiment, theirs))
        return passed


def train(corpus, name):
    import ginrl
    from ginrl.experiment.progress import Progress

    if "minatar" in name and not importlib.util.find_spec("minatar"):
        print(f"{name}: skipped, since MinAtar is not installed")
        return True
    file = corpus / f"dopamine-{name}"
    agent = type(build(file).agent).__name__
    small = [
        "PPO.update_period = 32" if agent == "PPO" else f"{agent}.min_replay_history = 48",
        f"{agent}.batch_size = 4",
        *("Runner.num_iterations = 1", "Runner.training_steps = 64", "Runner.threads = 1"),
        *("Runner.evaluation_episodes = 1", "Runner.max_steps_per_episode = 30"),
    ]
    with tempfile.TemporaryDirectory() as folder:
        ginrl.train(folder, file, small, progress=Progress())
        (row,) = csv.DictReader(Path(folder, "iterations.csv").read_text().splitlines())
    print(f"{name}: loss {row['loss']}")
    return math.isfinite(float(row["loss"] or "nan"))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", type=Path)
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--dopamine_python")
    mode.add_argument("--train", action="store_true")
    mode.add_argument("--answer", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.answer:
        return answer(arguments.corpus)
    if arguments.train:
        passed = [train(arguments.corpus, name) for name in FAMILIES]
    else:
        passed = compare(arguments.corpus.resolve(), arguments.dopamine_python)
    print(f"{sum(passed)} of {len(passed)} passed")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
