"""Start a run, or continue the one in --base_dir."""

import argparse

import ginrl
from ginrl.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--base_dir", required=True, metavar="DIR", help="the run's folder")
    options.add_config_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    ginrl.train(arguments.base_dir, arguments.gin_files, options.gin_bindings(arguments))
