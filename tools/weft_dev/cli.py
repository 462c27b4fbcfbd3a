"""The command line of ./dev. Each verb is a module with `add_arguments(parser)` and `run(args) -> int`."""

import argparse
import subprocess
import sys
from pathlib import Path

from weft_dev import (
    accuracy,
    amalgamate,
    bench,
    build,
    classify,
    conformance,
    demo,
    embed,
    exchange,
    formatting,
    fuzz,
    lint,
    matrix,
    test,
    verify,
    zoo,
)
from weft_dev.shell import DevError

VERBS = {
    "build": (build, "build the weft command and the examples into build/bin"),
    "test": (test, "build and run the tests"),
    "matrix": (matrix, "run the tests with other compilers, instruction sets, systems and flags"),
    "conformance": (conformance, "compare every operator with PyTorch or NumPy, and run ONNX's node tests"),
    "exchange": (exchange, "test the adapters, the Python and MPI examples and the gdb printers"),
    "demo": (demo, "build and run a tour of the library"),
    "classify": (classify, "name what a photo shows, with ResNet-18"),
    "embed": (embed, "rank sentences against a query, with MiniLM"),
    "bench": (bench, "measure weft against its peers"),
    "models": (zoo, "compare whole ONNX models with ONNX Runtime"),
    "accuracy": (accuracy, "measure the maths functions over all floats"),
    "fuzz": (fuzz, "run libFuzzer on the file readers"),
    "lint": (lint, "run the format checks and linters"),
    "format": (formatting, "format the C++ and Python sources"),
    "amalgamate": (amalgamate, "generate single_include/weft/weft.hpp"),
    "verify": (verify, "compare the ResNet-18 and MiniLM examples with PyTorch and with their graphs"),
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev", description="Each verb installs what it needs into .deps/.")
    verbs = parser.add_subparsers(required=True, metavar="VERB")
    for name, (module, summary) in VERBS.items():
        verb = verbs.add_parser(name, help=summary, description=summary)
        module.add_arguments(verb)
        verb.set_defaults(run=module.run)
    args = parser.parse_args()
    try:
        return int(args.run(args))
    except subprocess.CalledProcessError as error:
        print(f"dev: {Path(error.cmd[0]).name} failed with status {error.returncode}", file=sys.stderr)
        return max(error.returncode, 1)
    except (DevError, OSError) as error:
        print(f"dev: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
