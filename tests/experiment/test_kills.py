import json
import signal
import sys
import zlib

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

import ginrl
from ginrl.config import names
from ginrl.config.read import read
from ginrl.config.resolve import resolve
from ginrl.experiment.agent import BaseAgent
from ginrl.experiment.progress import Progress
from tests.kills import assert_same_results, last_loss, train_until_killed
from tests.support import SHRUNKEN, rows, skipping_absent_packages

# Two forms of DQN will do here. benchmarks/configs.py kills every shipped one.
OTHER_DQNS = ("dqn", "dqn_pong", "drq_breakout", "full_rainbow", "iqn")
CONFIGS = sorted(path for path in SHRUNKEN.glob("*.gin") if path.stem not in OTHER_DQNS)
# Evaluating and saving are the runner's work, so one agent with a replay and one without will do.
KILLED_EVERYWHERE = ("rainbow_qbert", "ppo")


def test_every_shipped_agent_is_listed():
    listed = {resolve(read([path], [])).config.values["Runner.agent"].name for path in CONFIGS}
    assert listed == {entry.name for entry in names.of_kind(BaseAgent) if entry.built_in}


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGKILL")
@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.stem)
def test_a_killed_run_ends_like_an_unbroken_one(config, tmp_path):
    unbroken, killed = tmp_path / "unbroken", tmp_path / "killed"
    with skipping_absent_packages():
        ginrl.train(unbroken, config, progress=Progress())
    iterations = rows(unbroken / "iterations.csv")
    assert last_loss(iterations), "it must have learned something to lose"
    record = json.loads((unbroken / "run.json").read_text())
    total = int(iterations[-1]["step"])
    share = np.random.default_rng(zlib.crc32(config.name.encode())).uniform

    def kill(phase, count):
        assert train_until_killed(killed, [config], [], phase, int(count)) == -signal.SIGKILL

    if "stages" in record:
        lengths = [stage["steps"] for stage in record["stages"]]
        for length, end in zip(lengths, np.cumsum(lengths), strict=True):
            kill("stages", end - length * share(0.1, 0.4))
    else:
        steps = record["config"]["Runner.training_steps"]
        kill("training", steps * share(0.1, 0.35))  # In the warm-up.
        if config.stem in KILLED_EVERYWHERE:
            kill("evaluation", share(2, 6))
            kill("syncing", share(1, 6))
            kill("writing", share(2, 12))
        done = json.loads((killed / "run.json").read_text())["step"]
        kill("training", (total - done) * share(0.6, 0.7))  # The ring has wrapped several times.
    ginrl.train(killed, progress=Progress())

    assert_same_results(unbroken, killed)
    assert json.loads((killed / "run.json").read_text())["exact"]
    (events,) = (killed / "tensorboard").iterdir()
    steps = [
        event.step for event in LegacyEventFileLoader(str(events)).Load() if event.summary.value
    ]
    assert steps == [int(row["step"]) for row in iterations]
