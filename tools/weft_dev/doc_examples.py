"""Turns the ```cpp blocks of a Markdown page into one program: doc_examples.py PAGE OUTPUT.

A block is the body of a function, unless it ends with a main of its own. One that follows `<!-- compile only -->`
is not run.
"""

import re
import sys
from pathlib import Path

_BLOCK = re.compile(r"(?P<compile_only><!-- compile only -->\s*)?^ *```cpp\n(?P<code>.*?)^ *```", re.M | re.S)
_INCLUDE = re.compile(r"^ *#include.*$", re.M)


def program(page: Path) -> str:
    text = page.read_text(encoding="utf-8")
    includes: list[str] = []
    definitions: list[str] = []
    calls: list[str] = []
    for block in _BLOCK.finditer(text):
        line = text.count("\n", 0, block.start("code")) + 1
        includes += _INCLUDE.findall(block["code"])
        code = f'#line {line} "{page.as_posix()}"\n' + _INCLUDE.sub("", block["code"])
        if re.search(r"\bint main\(", code):
            # Inside a namespace, main is an ordinary function and has no implicit return.
            before, _, after = code.rpartition("}")
            code = f"{before} return 0; }}{after}"
        else:
            code = f"int main() {{\n{code}return 0;\n}}\n"
        definitions.append(f"namespace line_{line} {{\n{code}}}\n")
        if not block["compile_only"]:
            calls.append(f"  if (line_{line}::main() != 0) return 1;")
    if definitions:
        # So that a short block need not repeat them.
        includes += ["#include <iostream>", "#include <weft/weft.hpp>"]
    return "\n".join([*dict.fromkeys(includes), *definitions, "int main() {", *calls, "}\n"])


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(program(Path(sys.argv[1])), encoding="utf-8")
