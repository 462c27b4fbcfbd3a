"""Configures and builds the project, in one folder of build/ for each configuration."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from weft_dev import deps, shell


def configure(
    name: str, prefixes: Sequence[Path], options: Mapping[str, str | Path], source: Path = shell.ROOT
) -> Path:
    """Configures build/NAME with dependencies from `prefixes`, and returns that folder."""
    folder = shell.BUILD / name
    definitions = {"CMAKE_PREFIX_PATH": ";".join(map(str, prefixes)), **options}
    arguments = [f"-D{key}={value}" for key, value in definitions.items()]
    if shutil.which("ninja") and not (folder / "CMakeCache.txt").exists():
        arguments.append("-GNinja")
    shell.run(deps.cmake(), "-S", source, "-B", folder, "--log-level=WARNING", *arguments)
    return folder


def build(folder: Path, targets: Sequence[str] = ("all",)) -> None:
    shell.run(deps.cmake(), "--build", folder, "--parallel", str(shell.JOBS), "--target", *targets)
