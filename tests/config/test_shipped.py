import pytest

import ginrl
from ginrl.config.read import read
from ginrl.config.resolve import resolve
from ginrl.config.shipped import shipped_configs
from tests.support import skipping_absent_packages


@pytest.mark.slow
@pytest.mark.parametrize("name", shipped_configs())
def test_a_shipped_config_passes_check_with_no_notes(name, monkeypatch, cpu_forecasts):
    # World Models at the paper's size take more disk than many machines have free.
    monkeypatch.setattr("ginrl.experiment.machine.free_disk_bytes", lambda path: 10**12)
    with skipping_absent_packages():
        result = ginrl.check(name, "Runner.threads = 1")
    assert result.notes == []
    if name.startswith("atari"):
        assert result.ram_bytes < 1.5e9


@pytest.mark.parametrize("name", shipped_configs())
def test_the_complete_config_resolves_to_itself(name, tmp_path):
    config = resolve(read([name], [])).config
    (tmp_path / "config.gin").write_text(config.text(), encoding="utf-8")
    again = resolve(read([tmp_path / "config.gin"], []))
    assert again.config.values == config.values
    assert not again.notes and not again.problems and not again.invalid


def test_the_default_atari_config_is_dopamines_experiment():
    values = resolve(read(["atari/dqn.gin"], [])).config.plain_values()
    expected = {
        "Replay.capacity": 1_000_000,
        "DQN.batch_size": 32,
        "DQN.min_replay_history": 20_000,
        "DQN.update_period": 4,
        "DQN.target_update_period": 8_000,
        "DQN.loss": "@MSE()",
        "Adam.learning_rate": 6.25e-5,
        "Adam.eps": 1.5e-4,
        "Atari.sticky_actions": True,
        "Atari.terminal_on_life_loss": False,
        "NatureNetwork.padding": "SAME",
        "Runner.training_steps": 250_000,
    }
    assert {name: values[name] for name in expected} == expected
