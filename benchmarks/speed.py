"""Times ginrl beside Dopamine, Stable-Baselines3 and SBX, interleaved, on the same work.

ginrl and Dopamine are given the very same bindings. Exploration is at its final 1% throughout.
Two more programs may be named: ginrl-python calls `ginrl.train`, and ginrl-full has a full replay.
"""

import argparse
import statistics
import sys
from pathlib import Path

from benchmarks.metered import Job, measure

ENDLESS = ("Runner.training_steps = 1_000_000", "ReplayBuffer.max_capacity = 1_000_000")


def atari(game, agent, owner, *more, batch_size=32):
    return (
        *ENDLESS,
        f"create_atari_environment.game_name = {game!r}",
        f"create_agent.agent_name = {agent!r}",
        f"ReplayBuffer.batch_size = {batch_size}",
        "PrioritizedSamplingDistribution.max_capacity = 1_000_000",
        f"{owner}.min_replay_history = 200",
        f"{owner}.epsilon_train = 0.01",
        f"{owner}.epsilon_decay_period = 1",
        *more,
    )


def workloads(game, control, body):
    """Returns each kind of work: steps to skip and to time, bindings, and the other peers' task."""
    dqn = atari(game, "jax_dqn", "JaxDQNAgent")
    rainbow = atari(game, "jax_rainbow", "JaxRainbowAgent")
    iqn = "JaxImplicitQuantileAgent"
    samples = (f"{iqn}.num_tau_samples = 64", f"{iqn}.num_tau_prime_samples = 64")
    name, version = control.split("-")
    classic = (
        *ENDLESS,
        "create_agent.agent_name = 'jax_dqn'",
        "Runner.create_environment_fn = @gym_lib.create_gym_environment",
        f"create_gym_environment.environment_name = {name!r}",
        f"create_gym_environment.version = {version!r}",
        f"JaxDQNAgent.observation_shape = %gym_lib.{name.upper()}_OBSERVATION_SHAPE",
        f"JaxDQNAgent.observation_dtype = %jax_networks.{name.upper()}_OBSERVATION_DTYPE",
        "JaxDQNAgent.stack_size = 1",
        "JaxDQNAgent.network = @networks.ClassicControlDQNNetwork",
        "JaxDQNAgent.min_replay_history = 500",
        "JaxDQNAgent.target_update_period = 100",
        "JaxDQNAgent.epsilon_decay_period = 1",
        "ReplayBuffer.batch_size = 128",
        "Runner.max_steps_per_episode = 500",
    )
    sac = (
        "create_continuous_agent.agent_name = 'sac'",
        f"create_gym_environment.environment_name = {body!r}",
        "create_gym_environment.version = 'v4'",
        "SACAgent.min_replay_history = 300",
        "SACAgent.observation_dtype = %sac_agent.STATE_DTYPE",
        "ContinuousRunner.training_steps = 1_000_000",
        "ContinuousRunner.max_steps_per_episode = 1_000",
        "ContinuousRunner.clip_rewards = False",
        "ReplayBuffer.max_capacity = 1_000_000",
        "ReplayBuffer.batch_size = 256",
    )
    evaluating = ("Runner.training_steps = 1", "JaxDQNAgent.min_replay_history = 20_000")
    horizon = "{}.update_horizon = 3".format
    return {
        "dqn": (300, 1200, dqn, f"atari:{game}"),
        "rainbow": (300, 1200, (*rainbow, horizon("JaxRainbowAgent")), ""),
        "c51": (300, 800, (*rainbow, "JaxRainbowAgent.replay_scheme = 'uniform'"), ""),
        "full_rainbow": (
            240,
            400,
            atari(game, "full_rainbow", "JaxDQNAgent", horizon("JaxDQNAgent")),
            "",
        ),
        "qr_dqn": (
            240,
            600,
            atari(game, "jax_quantile", "JaxQuantileAgent", horizon("JaxQuantileAgent")),
            "",
        ),
        "iqn": (216, 80, atari(game, "jax_implicit_quantile", iqn, horizon(iqn), *samples), ""),
        "evaluation": (1500, 6000, (*dqn, *evaluating), f"atari-evaluation:{game}"),
        "classic": (1000, 6000, classic, f"dqn:{control}"),
        "sac": (400, 1200, sac, f"sac:{body}-v4"),
        "ppo": (4096, 12_288, None, f"ppo:{body}-v4"),
    }


def jobs(work, game, body, programs):
    skip, steps, bindings, task = work
    for program in programs:
        if program in ("sb3", "sbx"):
            # SBX takes over a minute for the Atari updates that others make in seconds.
            short = program == "sbx" and task.startswith("atari:")
            if task:
                yield Job(program, *((216, 80) if short else (skip, steps)), task=task)
        elif program == "ginrl-full":
            if bindings and "evaluation" not in task:
                fill = game if "create_atari_environment" in str(bindings) else "own"
                yield Job(program, skip, steps, bindings=bindings, fill=fill)
        elif bindings:
            yield Job(program, skip, steps, bindings=bindings)
        elif program != "dopamine":  # Its PPO does not start.
            native = (f"Gym.name = '{body}-v4'", "Runner.training_steps = 1_000_000")
            yield Job(program, skip, steps, files=("mujoco/ppo.gin",), bindings=native)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=Path, help="the folder given to install-peers")
    parser.add_argument("--only", nargs="+", help="some of the kinds of work")
    parser.add_argument("--programs", nargs="+", default=["ginrl", "dopamine", "sb3", "sbx"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--game", default="Pong")
    parser.add_argument("--control", default="CartPole-v1")
    parser.add_argument("--body", default="HalfCheetah")
    options = parser.parse_args()

    print("| Work | Program | Steps a second (range) | To first step | Peak RAM | ginrl's ratio |")
    print("|---|---|---|---|---|---|")
    for name, work in workloads(options.game, options.control, options.body).items():
        if options.only and name not in options.only:
            continue
        results = {job: [] for job in jobs(work, options.game, options.body, options.programs)}
        for _ in range(options.repeats):
            for job, runs in results.items():
                ours = job.program.startswith("ginrl")
                python = (
                    sys.executable
                    if ours
                    else options.peers.absolute() / job.program / "bin/python"
                )
                runs.append(measure(job, python))
        rates = {job.program: sorted(run["rate"] for run in runs) for job, runs in results.items()}
        median = {program: statistics.median(values) for program, values in rates.items()}
        peers = [rate for program, rate in median.items() if not program.startswith("ginrl")]
        for job, runs in results.items():
            rate, (low, *_), high = median[job.program], rates[job.program], rates[job.program][-1]
            ours = job.program.startswith("ginrl") and peers
            print(
                f"| {name} | {job.program} | {rate:,.0f} ({low:,.0f}–{high:,.0f}) "
                f"| {min(run['start'] for run in runs):.1f} s "
                f"| {max(run['peak'] for run in runs) / 1e9:.2f} GB "
                f"| {f'{rate / max(peers):.2f}×' if ours else ''} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
