"""Flags that several commands share."""

import argparse

from ginrl.config.dopamine import flags


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--gin_files",
        action="extend",
        nargs="+",
        default=[],
        metavar="FILE",
        help="a gin file of yours, or a shipped one such as atari/dqn.gin; a later one wins",
    )
    parser.add_argument(
        "--gin_bindings",
        action="append",
        nargs="+",
        default=[],
        metavar="BINDING",
        help="such as \"Atari.game = 'Breakout'\"; beats the files, and a later one wins",
    )
    flags.add_arguments(parser)


def gin_bindings(arguments: argparse.Namespace) -> list[str]:
    """Returns the bindings. One that a shell split at its spaces is joined up again."""
    bindings = flags.bindings(arguments)
    for words in arguments.gin_bindings:
        each_is_whole = all("=" in word.strip()[1:-1] for word in words)
        bindings += words if each_is_whole else [" ".join(words)]
    return bindings
