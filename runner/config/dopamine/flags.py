"""The flags of Dopamine's programs, as the bindings that mean the same."""

import argparse

_GROUP = "Dopamine's flags"
_BINDINGS = {  # By flag: the binding, the flag's type, and its help.
    "agent_name": ("create_agent.agent_name", str, "dqn, rainbow or implicit_quantile (1.x)"),
    "schedule": ("create_runner.schedule", str, "continuous_train skips evaluation (1.x)"),
    "agent": ("create_agent.agent_name", str, "DER, DrQ, DrQ_eps or OTRainbow (Atari 100k)"),
    "run_number": ("Runner.seed", int, "the seed (Atari 100k)"),
}
# These choose among ways to log or to evaluate that are one here. They are taken in absl's forms.
_SWITCHES = ("debug_mode", "legacy_runner", "max_episode_eval", "logtostderr", "alsologtostderr")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(_GROUP)
    for flag, (_, kind, text) in _BINDINGS.items():
        group.add_argument(f"--{flag}", type=kind, help=text)
    switches = [f"--{prefix}{name}" for name in _SWITCHES for prefix in ("", "no")]
    group.add_argument(*switches, "--verbosity", nargs="?", help=argparse.SUPPRESS)


def bindings(arguments: argparse.Namespace) -> list[str]:
    return [
        f"{name} = {value!r}"
        for flag, (name, _, _) in _BINDINGS.items()
        if (value := getattr(arguments, flag)) is not None
    ]
