"""Joins weft.hpp and the optional parts into one file. Each header stands once, under the switches that need it."""

import itertools
import re
from collections import defaultdict
from pathlib import PurePosixPath

from weft_dev import includes

# The ways to reach a header. Each is a set of preprocessor conditions that must all hold.
_Ways = set[frozenset[str]]

_OWN_DIRECTIVE = re.compile(r'^(#include "weft/|#pragma once|// clang-format o).*\n', re.M)


def switch(part: str) -> str:
    """The macro that turns an optional part on."""
    return f"WEFT_WITH_{PurePosixPath(part).stem.upper()}"


def text(headers: dict[str, includes.Header]) -> str:
    parts = includes.optional_parts(headers)
    order = _in_order_of_use(headers, [includes.CORE, *parts])
    ways = _ways_to_each(headers, order, parts)

    lines = ["// Generated from include/weft/ by ./dev amalgamate. Do not edit.", "//"]
    lines += ["// Define a switch before the include to get that header too:"]
    lines += [f"//   {switch(part):<24}weft/{part}" for part in parts]
    lines += ['\n#pragma push_macro("min")', '#pragma push_macro("max")', "#undef min", "#undef max"]
    # Each section has a guard of its own, so that a second include can add a switch.
    for number, (condition, names) in enumerate(itertools.groupby(order, key=lambda name: _condition(ways[name]))):
        lines += [f"\n#if !defined(WEFT_SECTION_{number}){condition}", f"#define WEFT_SECTION_{number}"]
        lines += [f"\n// ---- weft/{name}\n{_OWN_DIRECTIVE.sub('', headers[name].text).strip()}" for name in names]
        lines += ["\n#endif"]
    lines += ['\n#pragma pop_macro("max")', '#pragma pop_macro("min")\n']
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines))


def _in_order_of_use(headers: dict[str, includes.Header], roots: list[str]) -> list[str]:
    """Each header after all that it includes."""
    order: dict[str, None] = {}

    def visit(name: str) -> None:
        if name not in order:
            for include in headers[name].own_includes():
                visit(include.name)
            order[name] = None

    for root in roots:
        visit(root)
    return list(order)


def _ways_to_each(headers: dict[str, includes.Header], order: list[str], parts: list[str]) -> dict[str, _Ways]:
    ways: dict[str, _Ways] = defaultdict(set)
    ways[includes.CORE].add(frozenset())
    for part in parts:
        ways[part].add(frozenset([f"defined({switch(part)})"]))
    for name in reversed(order):
        ways[name] = {way for way in ways[name] if not any(easier < way for easier in ways[name])}
        for include in headers[name].own_includes():
            ways[include.name] |= {way | include.conditions for way in ways[name]}
    return ways


def _condition(ways: _Ways) -> str:
    if frozenset() in ways:
        return ""
    terms = (" && ".join(sorted(way)) for way in ways)
    return " && (" + " || ".join(sorted(f"({term})" if " && " in term else term for term in terms)) + ")"
