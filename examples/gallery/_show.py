"""What each file of the gallery does when it is run. Its argument, if any, is the event loop."""

import sys

import aiocl


def show(bug, fix, quirks=False):
    loop = sys.argv[1] if sys.argv[1:] else "trio"
    try:
        aiocl.explore(bug, loop=loop, quirks=quirks)
    except aiocl.ExplorationError as error:
        print(error)
    else:
        sys.exit("exploration missed the bug")
    print(f"\nfix passes {aiocl.explore(fix, loop=loop, quirks=quirks).runs} runs")
