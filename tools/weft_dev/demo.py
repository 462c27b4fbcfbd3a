"""./dev demo: a tour that needs no model or photo."""

import argparse

from weft_dev import build, shell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    shell.run(build.example("demo"))
    return 0
