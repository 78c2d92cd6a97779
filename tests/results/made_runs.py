"""Run folders with chosen returns, made without training."""

import functools
import json

import numpy as np

from ginrl.config.read import read
from ginrl.config.resolve import resolve

HEADER = "iteration,step,train_return,eval_return,loss,train_steps_per_second,train_episodes"
HEADER += ",replay_bytes,ram_bytes,q_value"


@functools.cache
def resolved(gin_file, *bindings):
    resolution = resolve(read([gin_file], bindings))
    assert not resolution.problems and not resolution.invalid
    return resolution.config.plain_values()


def make_run(
    folder,
    returns,
    *bindings,
    gin_file="atari/dqn.gin",
    game=None,
    seed=0,
    state="finished",
    **values,
):
    """Writes an iteration for each training return. Evaluation scores one more."""
    config = resolved(gin_file, *bindings) | {"Runner.seed": seed} | values
    named = "Atari.game" if "Atari.game" in config else "Gym.name"
    config[named] = game or config[named]
    record = {"format_version": 1, "agent": config["Runner.agent"][1:-2], "seed": seed}
    record |= {"environment": config[named], "state": state, "config": config}
    noise = np.random.default_rng(seed).normal(1, 0.05, len(returns))
    lines = [
        f"{i},{(i + 1) * config['Runner.training_steps']},{score},{score + 1},{wobble / (i + 9)},"
        f"{200 * wobble:.1f},10,{min(i + 1, 4) * 12_000_000},{8e8 + 1e8 * wobble:.0f},{wobble}"
        for i, (score, wobble) in enumerate(zip(returns, noise, strict=True))
    ]
    folder.mkdir(parents=True)
    (folder / "run.json").write_text(json.dumps(record))
    (folder / "iterations.csv").write_text("\n".join([HEADER, *lines, ""]))
    return folder
