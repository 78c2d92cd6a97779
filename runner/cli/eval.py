"""Play episodes with a run's saved weights, and film one. Changes nothing in the run."""

import argparse
import dataclasses
import json

import ginrl


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run_dir", metavar="RUN", help="the run's folder; it may still be training")
    parser.add_argument("--episodes", type=int, default=10, metavar="N", help="default: 10")
    parser.add_argument(
        "--weights",
        type=str.lower,
        choices=("last", "best"),
        default="last",
        help="the newest (default), or those with the best evaluation in training",
    )
    parser.add_argument("--random", action="store_true", help="play at random, as a baseline")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    video = parser.add_argument_group("video of the first episode")
    video.add_argument("--video", metavar="FILE", help="an .mp4 or a .gif")
    video.add_argument(
        "--video_start", type=float, default=0.0, metavar="S", help="seconds to leave out first"
    )
    video.add_argument(
        "--video_seconds", type=float, metavar="S", help="default: all of it, or 15 for a GIF"
    )
    video.add_argument("--video_width", type=int, metavar="PIXELS", help="scale it to this width")


def run(arguments: argparse.Namespace) -> None:
    score = ginrl.evaluate(
        arguments.run_dir,
        arguments.episodes,
        weights=arguments.weights,
        random=arguments.random,
        seed=arguments.seed,
        video=arguments.video,
        video_start=arguments.video_start,
        video_seconds=arguments.video_seconds,
        video_width=arguments.video_width,
    )
    if arguments.json:
        print(json.dumps(dataclasses.asdict(score), indent=2, default=str))
    else:
        print(score, *([f"Wrote {score.video}."] if score.video else []), sep="\n")
