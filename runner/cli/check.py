"""Validate a config and forecast its RAM, disk and time. Writes nothing."""

import argparse
import dataclasses
import json

import ginrl
from ginrl.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_config_arguments(parser)
    parser.add_argument("--base_dir", metavar="DIR", help="check this folder's disk and run too")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print one JSON object")
    form.add_argument("--gin", action="store_true", help="print the complete config as a gin file")


def run(arguments: argparse.Namespace) -> None:
    bindings = options.gin_bindings(arguments)
    result = ginrl.check(arguments.gin_files, bindings, base_dir=arguments.base_dir)
    if arguments.json:
        fields = dataclasses.asdict(result)
        del fields["gin"], fields["summary"]
        print(json.dumps(fields, indent=2))
    elif arguments.gin:
        print(*(f"# {line}" for line in result.summary.splitlines()), "", result.gin, sep="\n")
    else:
        print(result.summary)
