"""Reads which header includes which, for the single header and the check of the layers."""

import re
from dataclasses import dataclass

from weft_dev import shell

FOLDER = shell.ROOT / "include/weft"
CORE = "weft.hpp"

_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w+)[ \t]*((?:.*\\\n)*.*)", re.M)
_INCLUDED = re.compile(r'[<"](.+?)[>"]')


@dataclass(frozen=True)
class Include:
    name: str  # One of weft's own has no leading "weft/".
    is_own: bool
    conditions: frozenset[str]  # Of the #if blocks around it.


@dataclass(frozen=True)
class Header:
    text: str
    includes: list[Include]

    def own_includes(self) -> list[Include]:
        return [include for include in self.includes if include.is_own]


def read() -> dict[str, Header]:
    """Every header and implementation file of include/weft/, by its path in there."""
    return {
        path.relative_to(FOLDER).as_posix(): parse(path.read_text("utf-8")) for path in sorted(FOLDER.rglob("*.[hi]pp"))
    }


def optional_parts(headers: dict[str, Header]) -> list[str]:
    """What users may include besides weft.hpp: its neighbours, and the headers of io/ that are more than pieces."""
    included = {include.name for header in headers.values() for include in header.own_includes()}

    def is_whole(name: str) -> bool:
        return name not in included or 'push_macro("min")' in headers[name].text  # As only those for users do.

    return [
        name for name in headers if name != CORE and ("/" not in name or (name.startswith("io/") and is_whole(name)))
    ]


def parse(text: str) -> Header:
    found = []
    blocks: list[list[str]] = []  # For each open #if, the conditions of its current branch.
    for directive, rest in _DIRECTIVE.findall(text):
        argument = rest.replace("\\\n", " ").partition("//")[0].strip()
        if directive in ("if", "ifdef", "ifndef"):
            blocks.append([{"if": "", "ifdef": "defined", "ifndef": "!defined"}[directive] + f"({argument})"])
        elif directive in ("elif", "else"):
            blocks[-1][-1] = "!" + blocks[-1][-1]
            blocks[-1] += [f"({argument})"] if directive == "elif" else []
        elif directive == "endif":
            blocks.pop()
        elif directive == "include" and (path := _INCLUDED.match(argument)):
            conditions = frozenset(condition for block in blocks for condition in block)
            found.append(Include(path[1].removeprefix("weft/"), path[1].startswith("weft/"), conditions))
    return Header(text, found)
