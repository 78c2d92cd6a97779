"""Train every combination of some settings with several seeds, here or on a cluster."""

import argparse

import ginrl
from ginrl.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--base_dir", required=True, metavar="DIR", help="holds a folder for each run")
    options.add_config_arguments(parser)
    add(
        "--over",
        action="extend",
        nargs="+",
        default=[],
        metavar="BINDING",
        help="a name and a list, such as \"Atari.game = ['Pong', 'Qbert']\"; repeats. "
        "%%atari_57, %%atari_100k and %%atari_5 are lists of games",
    )
    add("--seeds", type=int, default=1, metavar="N", help="they count up from Runner.seed, or 0")
    add("--dry_run", action="store_true", help="validate and list the runs; write nothing")
    add("--executor", choices=["local", "ray", "slurm"], default="local", help="default: local")
    add(
        "--max_parallel", type=int, metavar="N", help="the most runs at once; default: all that fit"
    )
    add("--runs_per_gpu", type=int, metavar="N", help="default: 4; 0 leaves the GPUs alone")
    add("--ray_address", metavar="ADDRESS", help="a running cluster; default: start one here")
    add(
        "--slurm",
        action="extend",
        nargs="+",
        metavar="OPTION",
        help="for sbatch, without the dashes, such as partition=gpu gres=gpu:1 time=12:00:00",
    )


def run(arguments: argparse.Namespace) -> None:
    ginrl.sweep(
        arguments.base_dir,
        arguments.gin_files,
        options.gin_bindings(arguments),
        over=arguments.over,
        seeds=arguments.seeds,
        dry_run=arguments.dry_run,
        executor=arguments.executor,
        max_parallel=arguments.max_parallel,
        runs_per_gpu=arguments.runs_per_gpu,
        ray_address=arguments.ray_address,
        slurm=arguments.slurm,
    )
