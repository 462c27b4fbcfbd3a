"""./dev amalgamate: writes single_include/weft/weft.hpp."""

import argparse

from weft_dev import cmake, includes, shell, single_header, test

SINGLE_HEADER = shell.ROOT / "single_include/weft/weft.hpp"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--check", action="store_true", help="check that the file is current and builds the demo")


def run(args: argparse.Namespace) -> int:
    text = single_header.text(includes.read())
    if not args.check:
        SINGLE_HEADER.parent.mkdir(parents=True, exist_ok=True)
        SINGLE_HEADER.write_text(text, encoding="utf-8")
    elif SINGLE_HEADER.is_file() and SINGLE_HEADER.read_text(encoding="utf-8") == text:
        cmake.build(test.configure(), ["single_header_demo"])
    else:
        raise shell.DevError(f"{SINGLE_HEADER.relative_to(shell.ROOT)} is out of date: run ./dev amalgamate")
    return 0
