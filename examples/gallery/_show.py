"""What each file of the gallery does when it is run."""

import sys

import aiocl


def show(bug, fix, quirks=False):
    try:
        aiocl.explore(bug, quirks=quirks)
    except aiocl.ExplorationError as error:
        print(error)
    else:
        sys.exit("exploration missed the bug")
    print(f"\nfix passes {aiocl.explore(fix, quirks=quirks).runs} runs")
