"""The `ginrl` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import atexit
import gc
import importlib
import io
import os
import pkgutil
import signal
import sys
from collections.abc import Sequence

from ginrl.errors import Failed, Interrupted, Refused


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 when done, 2 if refused, 1 if it failed, and 128 + N after signal N."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A pipe on Windows cannot take every letter.
            stream.reconfigure(errors="backslashreplace")
    atexit.register(gc.freeze)  # Spares a last collection, which walks all of JAX's objects.
    arguments = build_parser().parse_args(argv)
    try:
        status = arguments.run(arguments) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        if _has_reader():
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # For the flush at exit.
        return 141  # As after SIGPIPE.
    except Refused as refusal:
        print(f"ginrl did not start.\n\n{refusal}", file=sys.stderr)
        return 2
    except Failed as failure:
        print(f"ginrl stopped. {failure}", file=sys.stderr)
        return 1
    except Interrupted as interruption:
        return 128 + interruption.signal_number
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="ginrl", description="Run reinforcement-learning experiments from gin files."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    for _, name, _ in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{name}")
        if hasattr(module, "run"):
            command = commands.add_parser(  # Abbreviated, `--seed 3` would mean `--seeds 3`.
                name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
            )
            command.set_defaults(run=module.run)
            module.add_arguments(command)
    return parser


def _has_reader() -> bool:
    """Returns whether the output is still read. `ginrl ... | head` stops reading it."""
    try:
        print(flush=True)
    except BrokenPipeError:
        return False
    return True
