"""Where things are in the checkout, and how commands are run."""

import os
import shlex
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
JOBS = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or os.cpu_count() or 1)


class DevError(Exception):
    """A failure that ./dev reports in one line, without a traceback."""


def run(*command: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> None:
    """Echoes and runs a command, with `env` added to the environment. Raises if it fails."""
    print("+", shlex.join(map(str, command)).replace(f"{ROOT}/", ""), file=sys.stderr, flush=True)
    subprocess.run(command, cwd=cwd, env={**os.environ, **(env or {})}, check=True)


def output(*command: str | Path) -> str:
    """Runs a command and returns its standard output. Raises if it fails."""
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
