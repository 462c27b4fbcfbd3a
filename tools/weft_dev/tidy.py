"""Runs clang-tidy once on each source file, and through them on the headers."""

import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from weft_dev import bench, cmake, deps, formatting, shell

_FINDING_START = re.compile(r"^(?=\S+:\d+:\d+: error: )", re.M)


def check() -> None:
    database, sources = _write_database([_configure(), bench.configure()])
    command: list[str | Path] = [deps.clang_tool("clang-tidy"), "--quiet", "-p", database]
    # The commands were written for g++: clang lacks some of its warnings, and would need an omp.h of its own.
    command += ["--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-fno-openmp"]

    def tidy(source: Path) -> subprocess.CompletedProcess[str]:
        start = time.monotonic()
        result = subprocess.run([*command, source], capture_output=True, text=True)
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
    prefixes = deps.header_libraries(*deps.HEADER_LIBRARIES, "stb") + deps.openblas()
    return cmake.configure("lint", prefixes, {})


def _write_database(build_folders: list[Path]) -> tuple[Path, list[Path]]:
    """A compilation database of weft's own sources with one command each; clang-tidy would run every variant."""
    own_folders = [shell.ROOT / folder for folder in formatting.CPP_FOLDERS]
    entries: dict[Path, object] = {}
    for folder in build_folders:
        for entry in json.loads((folder / "compile_commands.json").read_bytes()):
            source = Path(entry["file"])
            if any(source.is_relative_to(own) for own in own_folders):
                entries.setdefault(source, entry)
    database = shell.BUILD / "tidy"
    database.mkdir(exist_ok=True)
    (database / "compile_commands.json").write_text(json.dumps(list(entries.values())))
    return database, sorted(entries)
