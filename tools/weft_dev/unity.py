"""Joins source files into one translation unit, so that their headers are compiled once: unity.py STEM SOURCE...

Each file goes in a namespace of its own, where its names cannot clash with another's. The command writes STEM.1.cpp and
so on, and prints a line for each unit: the file to compile and then the sources in it, separated by "|".

The library's headers come first, and after them the warnings that only they must pass are switched off. So a unit that
is compiled with those warnings checks every template that its files instantiate.
"""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

_INCLUDE = re.compile(r'^#include ([<"])(.+)[>"]', re.M)
_LIBRARY = re.compile(r'#include [<"]weft/')
_MACRO = re.compile(r"^#define (\w+)", re.M)
_MAIN = re.compile(r"^int main\(", re.M)
# A file whose code is all in an anonymous namespace within a named one.
_ALL_LOCAL = re.compile(
    r"^namespace ([\w:]+) \{\nnamespace \{\n(.*)\}  // namespace\n\}  // namespace \1\n\Z", re.M | re.S
)
# What would mean something else in another namespace, and a comment by which a file can ask to stay out.
_NEEDS_ITS_OWN_UNIT = re.compile(
    r'^(namespace [\w: ]+ \{|template <>|extern "C"|(struct|class) \w+::|// Compiled alone)', re.M
)
_LIBRARY_WARNINGS = ["conversion", "float-conversion", "sign-conversion", "shadow"]
_TESTS = Path(__file__).resolve().parents[2] / "tests"


def groups(sources: Sequence[Path], most: int) -> list[list[Path]]:
    """Groups of about equal size, and one for each file that cannot join others."""
    joining = [source for source in sources if _can_join(source.read_text(encoding="utf-8"))]
    count = -(-len(joining) // most)
    return [joining[first::count] for first in range(count)] + [[source] for source in sources if source not in joining]


def write(unit: Path, sources: Sequence[Path]) -> Path:
    """Returns the file to compile: `unit`, or the only source."""
    if len(sources) == 1:
        return sources[0]
    library = dict.fromkeys(f"#include <{name}>" for source in sources for name in _library_headers(source))
    pragmas = [f'#pragma GCC diagnostic ignored "-W{name}"' for name in _LIBRARY_WARNINGS]
    includes = dict.fromkeys(line for source in sources for line in _includes(source) if not _LIBRARY.match(line))
    text = "\n".join([*library, *pragmas, *includes, *(_part(source, number) for number, source in enumerate(sources))])
    if not unit.exists() or unit.read_text(encoding="utf-8") != text:  # An unchanged unit is not rebuilt.
        unit.parent.mkdir(parents=True, exist_ok=True)
        unit.write_text(text, encoding="utf-8")
    return unit


def _can_join(text: str) -> bool:
    head = text[: max((include.start() for include in _INCLUDE.finditer(text)), default=0)]
    configures_its_headers = re.search(r"^#(?!include)", head, re.M)
    return not configures_its_headers and not _NEEDS_ITS_OWN_UNIT.search(_ALL_LOCAL.sub(r"\2", text))


def _library_headers(source: Path) -> list[str]:
    """Those that a file includes, itself or through headers of the tests."""
    names = []
    for include in _INCLUDE.finditer(source.read_text(encoding="utf-8")):
        if _LIBRARY.match(include[0]):
            names.append(include[2])
        elif found := [folder / include[2] for folder in (source.parent, _TESTS) if (folder / include[2]).is_file()]:
            names += _library_headers(found[0])
    return names


def _includes(source: Path) -> list[str]:
    """They go first, outside any namespace; the file's own then have no effect."""
    return [
        f'#include "{source.parent / name}"' if opening == '"' and (source.parent / name).exists() else include[0]
        for include in _INCLUDE.finditer(source.read_text(encoding="utf-8"))
        for opening, name in [include.groups()]
    ]


def _part(source: Path, number: int) -> str:
    text = source.read_text(encoding="utf-8")
    lines = [f"\nnamespace part_{number} {{"]
    if local := _ALL_LOCAL.search(text):
        names = local[1].split("::")
        scopes = ["::".join(names[: depth + 1]) for depth in range(len(names))]
        lines += [f"namespace {scope} {{ using namespace ::{scope}; }}" for scope in scopes]
    lines.append("#pragma GCC diagnostic push")
    if _MAIN.search(text):  # In a namespace, main has no implicit return.
        lines.append('#pragma GCC diagnostic ignored "-Wreturn-type"')
    lines += [f'#include "{source}"  // NOLINT(bugprone-suspicious-include)', "#pragma GCC diagnostic pop", "}"]
    lines += [f"#undef {name}" for name in dict.fromkeys(_MACRO.findall(text))]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    # Larger units would save little more, and leave cores idle at the end of a build.
    for number, group in enumerate(groups([Path(name) for name in sys.argv[2:]], most=9), start=1):
        print(write(Path(f"{sys.argv[1]}.{number}.cpp"), group), *group, sep="|")
