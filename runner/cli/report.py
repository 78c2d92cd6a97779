"""Plot runs beside the published baselines, and say whether they reproduce them."""

import argparse
import json

import ginrl
from ginrl.errors import Problem, Refused


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "runs", nargs="+", metavar="RUN", help="a run, a folder of runs, or Dopamine's logs/"
    )
    parser.add_argument(
        "--out",
        action="append",
        metavar="FILE",
        help="an .html report, a .png, .svg or .pdf figure, or a .csv table; may be repeated "
        "(default: report.html, or none with --json)",
    )
    parser.add_argument(
        "--measure",
        action="append",
        default=[],
        metavar="NAME",
        help="what a figure shows: a column of iterations.csv, episode_return or iqm; may be "
        "repeated (default: the returns)",
    )
    parser.add_argument("--environment", metavar="NAME", help="of Dopamine's logs, which omit it")
    parser.add_argument("--json", action="store_true", help="print the verdicts as one JSON object")


def run(arguments: argparse.Namespace) -> None:
    from ginrl.results import outputs
    from ginrl.results.results import FIGURE_FORMATS, FORMATS

    names = arguments.out or ([] if arguments.json else ["report.html"])
    paths = [outputs.output_path(name, FORMATS) for name in names]
    if arguments.measure and not any(outputs.format_of(p) in FIGURE_FORMATS for p in paths):
        raise Refused(Problem("--measure", "it applies only to figures.", "add --out figure.png."))
    results = ginrl.load(*arguments.runs, environment=arguments.environment)
    # Figures go first, since they may refuse a measure.
    for path in sorted(paths, key=lambda path: outputs.format_of(path) not in FIGURE_FORMATS):
        results.save(path, *arguments.measure)
    if arguments.json:
        print(json.dumps(results.summary(), indent=2))
    else:
        print(results, *(f"Wrote {path}." for path in paths), sep="\n")
