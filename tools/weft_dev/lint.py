"""./dev lint: every static check, the quick ones first."""

import argparse
import subprocess
import time

from weft_dev import cmake, deps, formatting, layers, shell, test, tidy


def _check_python() -> None:
    formatting.ruff("check")
    shell.run(deps.pinned_tool("mypy"), cwd=shell.ROOT)


def _check_headers() -> None:
    cmake.build(test.configure(), ["headers_compile_alone"])


CHECKS = {
    "layers": layers.check,
    "format": formatting.check,
    "python": _check_python,
    "headers": _check_headers,
    "tidy": tidy.check,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", choices=CHECKS, action="append", help="run this check alone; may be repeated")


def run(args: argparse.Namespace) -> int:
    failed = []
    for name in args.only or CHECKS:
        start = time.monotonic()
        try:
            CHECKS[name]()
        except subprocess.CalledProcessError:
            failed.append(name)
        print(f"lint {name}: {'FAILED' if name in failed else 'ok'} in {time.monotonic() - start:.0f} s", flush=True)
    if failed:
        raise shell.DevError(f"lint failed: {', '.join(failed)}")
    return 0
