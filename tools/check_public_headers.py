"""Tests each header that users include, and its switch in the single header: check_public_headers.py COMPILER FLAG...

Each is preprocessed alone, with a stand-in for every outside header, and its switch must give the very same lines. That
is quick, and leaves only their order in doubt. So all switches are then compiled together, with the flags.
"""

import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from weft_dev import includes, single_header

_CORE = "#include <weft/weft.hpp>\n"
# As windows.h defines them. Like many real headers, each stand-in uses the names.
_MACROS = "#define min(a, b) MACRO_EXPANDED\n#define max(a, b) MACRO_EXPANDED\n"
_STAND_IN = '#pragma once\noutside("{name}", min(0, 0), max(0, 0))\n'
_STILL_DEFINED = "#if !defined(min) || !defined(max)\nMACRO_LOST\n#endif\n"


def faults(compiler: str, folder: Path, stand_ins: Path) -> Iterator[str]:
    def lines(include_path: Path, source: str) -> Counter[str]:
        command = [compiler, "-std=c++20", "-E", "-P", "-nostdinc", f"-I{include_path}", f"-I{stand_ins}", "-xc++", "-"]
        text = subprocess.check_output(command, input=_MACROS + source + _STILL_DEFINED, text=True)
        return Counter(line.strip() for line in text.splitlines() if line.strip())

    for part in [includes.CORE, *includes.optional_parts(includes.read())]:
        switch = "" if part == includes.CORE else f"#define {single_header.switch(part)}\n"
        has_implementation = (includes.FOLDER / part.removesuffix(".hpp") / "implementation.ipp").exists()
        for mode in ["", "#define WEFT_IMPLEMENTATION\n"] if has_implementation else [""]:
            name = f"{part} {mode.strip()}".strip()
            separate = lines(includes.FOLDER.parent, f"{mode}#include <weft/{part}>\n{_CORE}")
            if any("MACRO_EXPANDED" in line or "MACRO_LOST" in line for line in separate):
                yield f"{name}: hide the macros min and max and then restore them, as weft.hpp does"
            # The switch comes after a first include, as it does behind a precompiled header.
            elif (single := lines(folder, mode + _CORE + switch + _CORE)) != separate:
                yield f"{name}: the single header differs in {[*(single - separate), *(separate - single)][:5]}"


def with_every_switch(headers: dict[str, includes.Header]) -> str:
    """A source file. It leaves out a part whose library the machine lacks."""
    source = "#define WEFT_IMPLEMENTATION\n"
    for part in includes.optional_parts(headers):
        missing = [
            " && ".join([*include.conditions, f"!__has_include(<{include.name}>)"])
            for include in headers[part].includes
            if not include.is_own
        ]
        source += f"#if !({' || '.join(missing) or 0})\n#define {single_header.switch(part)}\n#endif\n"
    return source + _CORE


def main(compiler: str, *flags: str) -> int:
    headers = includes.read()
    outside = {include.name for header in headers.values() for include in header.includes if not include.is_own}
    with tempfile.TemporaryDirectory() as single, tempfile.TemporaryDirectory() as stand_ins:
        files = {Path(stand_ins, name): _STAND_IN.format(name=name) for name in outside}
        for path, text in {**files, Path(single, "weft/weft.hpp"): single_header.text(headers)}.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        if found := list(faults(compiler, Path(single), Path(stand_ins))):
            print(*found, sep="\n")
            return 1
        command = [compiler, "-std=c++20", "-fsyntax-only", f"-I{single}", *flags, "-xc++", "-"]
        return subprocess.run(command, input=with_every_switch(headers), text=True).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
