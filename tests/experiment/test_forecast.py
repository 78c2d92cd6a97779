import re
from pathlib import Path

import pytest

import ginrl
from ginrl.experiment import machine
from ginrl.experiment.launch import prepare
from tests.support import CARTPOLE, flags, refusal, run_ginrl


def offered(message):
    return re.search(r'--gin_bindings "(.*?)"', message)[1]


def test_the_default_atari_run_is_forecast_at_about_a_gigabyte_and_little_disk(cpu_forecasts):
    result = ginrl.check("atari/dqn.gin")
    assert 0.4e9 < result.ram_bytes < 1.2e9
    assert 0.1e9 < result.disk_bytes < 0.6e9  # Raw frames would be 7 GB.


def test_the_arithmetic_of_an_update_is_counted():
    forward = 2 * (441 * 256 * 32 + 121 * 512 * 64 + 121 * 576 * 64 + 7744 * 512 + 512 * 6)
    acting, update = prepare(None, ["atari/dqn.gin"], []).forecast.footprint.work
    assert acting.flops == forward
    # Two passes forward and two back, less the gradient of the image.
    assert update.flops == pytest.approx(32 * (4 * forward - 2 * 441 * 256 * 32), rel=0.05)


def test_a_replay_past_the_free_disk_is_refused_with_both_figures_and_a_fix(monkeypatch):
    monkeypatch.setattr(machine, "free_disk_bytes", lambda path: 2_000_000_000)
    message = refusal("Replay.capacity = 50_000_000")
    assert re.search(r"needs \d+\.\d GB of disk, and 2.0 GB is free", message)
    assert ginrl.check("atari/dqn.gin", offered(message)).disk_bytes < 2e9


def test_only_the_steps_that_will_be_stored_count():
    short = ["Replay.capacity = 1e12", "Runner.num_iterations = 1"]
    assert ginrl.check("atari/dqn.gin", short).disk_bytes < 0.5e9


def test_a_batch_past_the_memory_is_refused_with_one_that_fits(monkeypatch):
    monkeypatch.setattr(machine, "memory_bytes", lambda: 2_000_000_000)
    message = refusal("DQN.batch_size = 8192")
    assert "of RAM, and has 2.0 GB" in message
    assert ginrl.check("atari/dqn.gin", offered(message)).ram_bytes < 2e9


def test_a_network_past_any_memory_is_refused_without_being_allocated():
    assert "TB of RAM" in refusal("NatureNetwork.hidden = (100_000_000,)")


def test_a_folder_on_tmpfs_counts_as_memory(monkeypatch):
    monkeypatch.setattr(machine, "memory_bytes", lambda: 2_000_000_000)
    monkeypatch.setattr(machine, "is_in_memory", lambda path: True)
    assert "tmpfs" in refusal("Replay.capacity = 20_000_000")


@pytest.mark.skipif(not Path("/dev/shm").is_mount(), reason="there is no /dev/shm")
def test_tmpfs_is_recognised():
    assert machine.is_in_memory(Path("/dev/shm/not/there/yet"))
    assert not machine.is_in_memory(Path("/proc"))


@pytest.fixture
def enter_cgroup(tmp_path, monkeypatch):
    def enter(own, files):
        for name, text in {"own": own, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        monkeypatch.setattr(machine, "CGROUP_ROOT", tmp_path)
        monkeypatch.setattr(machine, "OWN_CGROUPS", tmp_path / "own")

    return enter


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/job/step", {"job/memory.max": "1000000", "job/step/memory.max": "max"}),
        ("0::/", {"memory.max": "1000000\n"}),
        ("4:memory:/docker/abc\n0::/", {"memory/memory.limit_in_bytes": "1000000"}),
    ],
)
def test_a_cgroups_limit_is_the_memory(enter_cgroup, own, files):
    enter_cgroup(own, files)
    assert machine.memory_bytes() == 1_000_000


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/job/step", {"job/cpu.max": "50000 100000", "job/step/cpu.max": "max 100000"}),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}),
    ],
)
def test_a_cgroups_quota_is_the_cores(enter_cgroup, own, files):
    enter_cgroup(own, files)
    assert machine.cores() == 1


@pytest.mark.slow
def test_a_run_loads_no_other_framework_that_happens_to_be_installed(tmp_path):
    for name in ("torch", "tensorflow"):
        (tmp_path / f"{name}.py").write_text(f"raise SystemExit('{name} was imported')")
    config = flags([CARTPOLE], ["Runner.num_iterations = 1"])
    result = run_ginrl("train", "--base_dir=run", *config, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
