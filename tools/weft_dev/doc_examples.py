"""Turns the ```cpp blocks of Markdown pages into one program: doc_examples.py OUTPUT PAGE...

The program runs the blocks of the page that its argument names, without folder or suffix. A block is the body of a
function, unless it ends with a main of its own. One that follows `<!-- compile only -->` is not run.
"""

import re
import sys
from pathlib import Path

_BLOCK = re.compile(r"(?P<compile_only><!-- compile only -->\s*)?^ *```cpp\n(?P<code>.*?)^ *```", re.M | re.S)
_INCLUDE = re.compile(r"^ *#include.*$", re.M)


def program(pages: list[Path]) -> str:
    includes = ["#include <string_view>"]
    definitions: list[str] = []
    calls: list[str] = []
    for page in pages:
        text = page.read_text(encoding="utf-8")
        for block in _BLOCK.finditer(text):
            line = text.count("\n", 0, block.start("code")) + 1
            name = f"block_{len(definitions)}"
            includes += _INCLUDE.findall(block["code"])
            code = _with_main(f'#line {line} "{page.as_posix()}"\n' + _INCLUDE.sub("", block["code"]))
            definitions.append(f"namespace {name} {{\n{code}}}\n")
            if not block["compile_only"]:
                calls.append(f'  if (page == "{page.stem}" && {name}::main() != 0) return 1;')
    if definitions:
        # So that a short block need not repeat them.
        includes += ["#include <iostream>", "#include <weft/weft.hpp>"]
    start = [
        "int main(int argc, char** argv) {",
        "  if (argc != 2) return 2;",
        "  const std::string_view page = argv[1];",
    ]
    return "\n".join([*dict.fromkeys(includes), *definitions, *start, *calls, "}\n"])


def _with_main(code: str) -> str:
    if not re.search(r"\bint main\(", code):
        return f"int main() {{\n{code}return 0;\n}}\n"
    # Inside a namespace, main is an ordinary function and has no implicit return.
    before, _, after = code.rpartition("}")
    return f"{before} return 0; }}{after}"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(program([Path(name) for name in sys.argv[2:]]), encoding="utf-8")
