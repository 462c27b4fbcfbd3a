"""./dev amalgamate: joins weft.hpp and the headers that it includes into one file."""

import argparse
import re

from weft_dev import cmake, shell, test

INCLUDE = shell.ROOT / "include"
SINGLE_HEADER = shell.ROOT / "single_include/weft/weft.hpp"

_BANNER = "// Generated from include/weft/ by ./dev amalgamate. Do not edit.\n#pragma once\n"
_OWN_INCLUDE = re.compile(r'^#include "(weft/[^"]+)".*\n', re.M)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--check", action="store_true", help="check that the file is current and builds the demo")


def run(args: argparse.Namespace) -> int:
    text = _BANNER + _expand("weft/weft.hpp", set())
    if not args.check:
        SINGLE_HEADER.parent.mkdir(parents=True, exist_ok=True)
        SINGLE_HEADER.write_text(text, encoding="utf-8")
    elif SINGLE_HEADER.is_file() and SINGLE_HEADER.read_text(encoding="utf-8") == text:
        cmake.build(test.configure(), ["single_header_demo"])
    else:
        raise shell.DevError(f"{SINGLE_HEADER.relative_to(shell.ROOT)} is out of date: run ./dev amalgamate")
    return 0


def _expand(header: str, seen: set[str]) -> str:
    """The text of a header with its own includes in place, or nothing the second time."""
    if header in seen:
        return ""
    seen.add(header)
    text = (INCLUDE / header).read_text(encoding="utf-8").replace("#pragma once\n", "")
    return f"\n// ---- {header}\n" + _OWN_INCLUDE.sub(lambda match: _expand(match[1], seen), text)
