"""List the shipped gin files."""

import argparse

from ginrl.config.shipped import shipped_configs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(arguments: argparse.Namespace) -> None:
    configs = shipped_configs()
    width = max(map(len, configs))
    for name, description in configs.items():
        print(f"configs/{name:{width}}  {description}")
