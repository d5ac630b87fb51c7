"""Summarise a saved trace, or convert it to another format."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a trace that aiocl saved as .json or .html")
    parser.add_argument(
        "-o", "--output", metavar="FILE", help="save it as .html, .json or .dot instead"
    )


def main(arguments: argparse.Namespace) -> int:
    from aiocl._tools.trace import Trace

    trace = Trace.load(arguments.file)
    if arguments.output is None:
        print(trace.summary())
    else:
        trace.save(arguments.output)
    return 0
