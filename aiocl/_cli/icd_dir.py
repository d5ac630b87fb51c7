"""Print a folder to use as OCL_ICD_VENDORS."""

import argparse

from aiocl._icd import vendors_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: OCL_ICD_VENDORS=$(aiocl icd-dir) clinfo"


def main(arguments: argparse.Namespace) -> int:
    # Older Khronos loaders join the folder and a file name with nothing between them.
    print(f"{vendors_folder()}/")
    return 0
