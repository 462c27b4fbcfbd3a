"""Runs clang-tidy on every source file, and through them on the headers.

Most of its time goes into the headers, so the files of a folder that are built alike are analysed as one unit.
"""

import json
import re
import shlex
import subprocess
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from weft_dev import bench, cmake, deps, exchange, formatting, shell, unity

_FINDING_START = re.compile(r"^(?=\S+:\d+:\d+: error: )", re.M)
# clang 14 rejects two valid definitions in this header of xtensor, and goes on to analyse the rest.
_CLANG_FAULT = re.compile(r"\S+/xstrided_view_base\.hpp:\d+:\d+: error: ")


def check() -> None:
    folders = [_configure(), bench.configure(), exchange.configure("lint-exchange", unity=False)]
    database, sources = _write_database(_commands(folders))
    command: list[str | Path] = [deps.clang_tool("clang-tidy"), "--quiet", "-p", database]
    # The commands were written for g++: clang lacks some of its warnings, and would need an omp.h of its own.
    command += ["--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-fno-openmp"]

    def tidy(source: Path) -> subprocess.CompletedProcess[str]:
        start = time.monotonic()
        result = subprocess.run([*command, source], capture_output=True, text=True)
        reported = [text for text in _FINDING_START.split(result.stdout) if text]
        if result.returncode == 1 and reported and all(_CLANG_FAULT.match(text) for text in reported):
            result.returncode, result.stdout = 0, ""
        verdict = f"FAILED\n{result.stderr.strip()}" if result.returncode else "ok"
        print(f"{source.relative_to(shell.ROOT)}: {time.monotonic() - start:.0f} s, {verdict}", flush=True)
        return result

    with ThreadPoolExecutor(shell.JOBS) as pool:
        results = list(pool.map(tidy, sources))
    # A finding in a header comes back from every file that includes it.
    findings = {text.partition("\n")[0]: text for result in results for text in _FINDING_START.split(result.stdout)}
    print("".join(findings.values()), end="")
    for result in results:
        result.check_returncode()


def _configure() -> Path:
    prefixes = deps.header_libraries(*deps.HEADER_LIBRARIES, *deps.DEBIAN_LIBRARIES) + deps.openblas()
    return cmake.configure("lint", prefixes, {})


def _commands(build_folders: list[Path]) -> dict[Path, list[str]]:
    """One command for each of weft's own sources, without its files; clang-tidy would run every variant."""
    own_folders = [shell.ROOT / folder for folder in formatting.CPP_FOLDERS]
    commands: dict[Path, list[str]] = {}
    for folder in build_folders:
        for entry in json.loads((folder / "compile_commands.json").read_bytes()):
            source = Path(entry["file"])
            if any(source.is_relative_to(own) for own in own_folders):
                words = [word for word in shlex.split(entry["command"]) if word != "-fno-gnu-unique"]  # not clang's
                commands.setdefault(source, words[: words.index("-o")])
    return commands


def _write_database(commands: dict[Path, list[str]]) -> tuple[Path, list[Path]]:
    """A compilation database of units, and those units from the largest to the smallest."""
    alike: dict[tuple[Path, tuple[str, ...]], list[Path]] = defaultdict(list)
    for source, command in sorted(commands.items()):
        alike[source.parent, tuple(command)].append(source)
    database = shell.BUILD / "tidy"
    database.mkdir(exist_ok=True)
    groups = [group for sources in alike.values() for group in unity.groups(sources, most=20)]
    entries = {}
    for group in sorted(groups, key=len, reverse=True):
        name = ".".join(group[0].relative_to(shell.ROOT).with_suffix(f".and{len(group) - 1}more.cpp").parts)
        unit = unity.write(database / name, group)
        entries[unit] = {"directory": str(database), "file": str(unit), "arguments": [*commands[group[0]], str(unit)]}
    (database / "compile_commands.json").write_text(json.dumps(list(entries.values())))
    return database, list(entries)
