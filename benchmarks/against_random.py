"""Trains a config, then plays it beside random play on the same episodes.

python -m benchmarks.against_random runs/doom world_models/doom_laptop.gin
python -m benchmarks.against_random runs/mace terrain/mace_laptop.gin --episodes 50

A finished run is not trained again. Where there are base gaits, the plain one plays too.
"""

import argparse
import time

import numpy as np
from scipy import stats

import ginrl
from ginrl.experiment.evaluation import Evaluation
from ginrl.experiment.folder import RunFolder
from ginrl.experiment.plan import plan, saved_resolution
from ginrl.results.trained import RandomPlay


class PlainGait(RandomPlay):
    def policy(self, weights, observation, rng):
        return np.tile(self.task.repertoire.gaits[0], (len(observation), 1))


def plain_distances(experiment, episodes):
    agent, rng = PlainGait(task=experiment.task), np.random.default_rng(0)
    evaluation = Evaluation(agent, experiment.environment, rng, episodes=episodes)
    list(evaluation.run({}))
    return [episode.measures["distance"] for episode in evaluation.episodes]


def spread(values):
    return f"{np.mean(values):,.1f} ± {stats.sem(values):,.1f}"


def main():
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=layout)
    parser.add_argument("folder")
    parser.add_argument("config", nargs="*")
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--gin_bindings", nargs="+", default=[])
    options, started = parser.parse_args(), time.monotonic()
    run = ginrl.train(options.folder, options.config, ["Runner.seed = 1", *options.gin_bindings])
    print(
        f"Training took {(time.monotonic() - started) / 60:.1f} minutes. Means ± standard errors:"
    )

    trained, random = (ginrl.evaluate(run, options.episodes, random=x) for x in (False, True))
    gap = stats.ttest_ind(trained.returns, random.returns, equal_var=False).statistic
    print(f"Return: {spread(trained.returns)}; random {spread(random.returns)}; {gap:.1f} apart.")
    if trained.distances:
        print(f"Distance: {spread(trained.distances)}; random {spread(random.distances)}.")
    if (experiment := plan(saved_resolution(RunFolder(run)))).task.repertoire:
        print(
            f"The plain gait's distance: {spread(plain_distances(experiment, options.episodes))}."
        )
    if "random_return" in run.frame:
        collected = run.episodes.query("phase == 'train'")["return"]
        print(f"The collected random play: {spread(collected)}.")


if __name__ == "__main__":
    main()
