from types import SimpleNamespace

from ginrl.experiment import progress
from ginrl.experiment.progress import Lines, Outline, Status


def test_the_time_left_is_not_guessed_from_one_step(monkeypatch, capsys):
    clock = iter([0, 0.001, 40])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    begun, *later = (Status(0, step, None, None, None) for step in (5_000, 5_001, 9_000))
    lines = Lines()
    lines.begin(Outline(total_steps=69_000, warm_up_steps=0, evaluation_share=0), begun)
    for status in later:
        lines.update(status)
    assert capsys.readouterr().out.splitlines() == [
        "Step 5,001 of 69,000: starting",
        "Step 9,000 of 69,000: 10 minutes left | 100 steps/s",
    ]
