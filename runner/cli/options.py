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
        bindings += words if all(map(_is_whole, words)) else [" ".join(words)]
    return bindings


def _is_whole(word: str) -> bool:
    """An empty word is too: an unset shell variable leaves one."""
    word = word.strip()
    return not word or "=" in word[1:-1] or word.startswith(("import ", "from ", "include "))
