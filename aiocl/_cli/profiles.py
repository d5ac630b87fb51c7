"""List the driver profiles, or print one as a file to start from."""

import argparse
import sys

from aiocl._cli.table import table
from aiocl._model.profiles import SHIPPED, load_profile, profile_text, violations


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("profile", nargs="?", help="a profile's name, or a TOML file to check")


def main(arguments: argparse.Namespace) -> int:
    if arguments.profile is not None:
        # A TOML file is in UTF-8, whatever the locale.
        sys.stdout.buffer.write(profile_text(load_profile(arguments.profile)).encode())
        return 0
    rows = [["profile", "quirks", "imitates"]]
    for profile in map(load_profile, SHIPPED):
        caveat = " (not measured)" if profile.driver and not profile.measured else ""
        quirks = str(len(violations(profile.semantics)))
        rows.append([profile.name, quirks, (profile.driver or profile.description) + caveat])
    print(table(rows))
    return 0
