"""Runs the shipped configs as far as docs/baselines.md compares them. Stop it at any time.

python -m benchmarks.baselines runs/baselines           # Trains or continues every run.
python -m benchmarks.baselines runs/baselines dqn sac-1 # Or some of them.
python -m benchmarks.baselines runs/baselines --publish # Writes the table and the figure.
"""

import argparse
from pathlib import Path

import ginrl

DOCS = Path(__file__).parents[1] / "docs"
BREAKOUT = ["Atari.game = 'Breakout'", "Runner.seed = 1"]
RUNS = {
    "dqn": ("atari/dqn.gin", 5, BREAKOUT),
    "rainbow": ("atari/rainbow.gin", 2, BREAKOUT),
    "iqn": ("atari/iqn.gin", 1, BREAKOUT),
    **{f"sac-{seed}": ("mujoco/sac.gin", 101, [f"Runner.seed = {seed}"]) for seed in (1, 2, 3)},
}
COLUMNS = ["run", "environment", "seed", "step", "train_return", "train_episodes"]


def publish(folder):
    results = ginrl.load(*(folder / name for name in RUNS if (folder / name).exists()))
    table = results.frame[COLUMNS].astype({"train_episodes": int})
    table.to_csv(DOCS / "baselines.csv", index=False, float_format="%.2f")
    results.save(DOCS / "images" / "baselines.png", "train_return")
    print(results)


def main():
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=layout)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(RUNS)}")
    parser.add_argument("--publish", action="store_true")
    options = parser.parse_args()
    if options.publish:
        return publish(options.folder)
    for name in options.names or RUNS:
        config, iterations, bindings = RUNS[name]
        # The published measure is the training return, so nothing is evaluated.
        length = [f"Runner.num_iterations = {iterations}", "Runner.evaluation_steps = 0"]
        # Threads change rounding. With one, a run repeats whatever the number of cores.
        ginrl.train(options.folder / name, config, [*bindings, *length, "Runner.threads = 1"])
    return None


if __name__ == "__main__":
    main()
