"""Runs the shipped configs as far as docs/baselines.md compares them. Stop it at any time.

python -m benchmarks.baselines runs/baselines           # Trains or continues every run.
python -m benchmarks.baselines runs/baselines dqn sac-1 # Or some of them.
python -m benchmarks.baselines runs/baselines --publish # Puts them in the table, and draws that.
"""

import argparse
import json
from pathlib import Path

import pandas as pd

import ginrl
from benchmarks.metered import peak_bytes
from ginrl import units

DOCS = Path(__file__).parents[1] / "docs"
BREAKOUT = "Atari.game = 'Breakout'"


def seeded(seed, *, threads):
    """Threads change rounding. With their number fixed, a run repeats on any number of cores."""
    return [f"Runner.seed = {seed}", f"Runner.threads = {threads}"]


RUNS = {
    "dqn": ("atari/dqn.gin", 5, [BREAKOUT, *seeded(1, threads=2)]),
    "dqn-2": ("atari/dqn.gin", 2, [BREAKOUT, *seeded(2, threads=2)]),
    "rainbow": ("atari/rainbow.gin", 2, [BREAKOUT, *seeded(1, threads=2)]),
    "iqn": ("atari/iqn.gin", 1, [BREAKOUT, *seeded(1, threads=2)]),
    **{f"sac-{n}": ("mujoco/sac.gin", 101, seeded(n, threads=1)) for n in (1, 2, 3)},
}
MEASURES = ["step", "train_return", "train_episodes"]


def publish(folder):
    """The table keeps its rows of runs that are not in `folder`: they take days on one machine."""
    table = pd.read_csv(DOCS / "baselines.csv")
    made = ginrl.load(*(folder / name for name in RUNS if (folder / name).exists())).frame
    made = made.reindex(columns=table.columns)
    table = pd.concat([table[~table["run"].isin(made["run"])], made])
    table = table.astype({"train_episodes": int}).sort_values(["run", "step"])
    table.to_csv(DOCS / "baselines.csv", index=False, float_format="%.2f")
    results = ginrl.Results(as_run(name, rows) for name, rows in table.groupby("run"))
    results.save(DOCS / "images" / "baselines.png", "train_return")
    print(results)


def as_run(name, rows):
    config, _, bindings = RUNS[name]
    checked = ginrl.check(config, bindings)
    values = json.loads(json.dumps(checked.config))  # As a run folder records them.
    run = ginrl.Run(Path(name), name, checked.agent, checked.environment, "finished", config=values)
    run.algorithm = checked.algorithm
    run.columns = {measure: rows[measure].to_numpy(float) for measure in MEASURES}
    return run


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
        try:
            ginrl.train(options.folder / name, config, [*bindings, *length])
        finally:
            print(f"Peak RAM of this process: {units.size(peak_bytes())}")
    return None


if __name__ == "__main__":
    try:
        main()
    except ginrl.Interrupted as stop:  # The run has said that it is saved.
        raise SystemExit(128 + stop.signal_number) from None
