"""./dev models: whole ONNX models through the weft command and ONNX Runtime, for their results and their times."""

import argparse
import os
from pathlib import Path

from weft_dev import build, deps, models, shell, test
from weft_dev.quantized_models import TRIALS
from weft_dev.shell import DevError
from weft_dev.zoo_models import MODELS

FOLDER = deps.DEPS / "models"
TOOLS = shell.ROOT / "tools"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("prefixes", nargs="*", metavar="NAME", help=f"the start of any of: {', '.join(MODELS)}")
    parser.add_argument("--rounds", type=int, default=3, help="turns at timing each; 0 only compares the results")
    parser.add_argument("--quantized", action="store_true", help=f"compare int8 versions of: {', '.join(TRIALS)}")
    program = parser.add_mutually_exclusive_group()
    program.add_argument("--command", type=Path, help="a weft command to use in place of building one")
    program.add_argument("--test-build", action="store_true", help="build it with the library of ./dev test")


def run(args: argparse.Namespace) -> int:
    names = _selected(args.prefixes, list(TRIALS if args.quantized else MODELS))
    command = args.command or (test.command() if args.test_build else build.command())
    export(names)
    comparison = "weft_dev.quantized_compare" if args.quantized else "weft_dev.zoo_compare"
    samples = [real_samples()] if args.quantized else []
    arguments = [command, str(args.rounds), *samples, *(FOLDER / name for name in names)]
    shell.run(deps.onnxruntime_python(), "-m", comparison, *arguments, env={"PYTHONPATH": str(TOOLS)})
    return 0


def export(names: list[str]) -> None:
    """Puts those of these models into FOLDER that are not there yet."""
    if missing := [name for name in names if not (FOLDER / name).exists()]:
        path = os.pathsep.join(map(str, [TOOLS, deps.transformers_folder(), deps.onnxscript_folder()]))
        shell.run(deps.torch_python(), "-m", "weft_dev.zoo_export", FOLDER, *missing, env={"PYTHONPATH": path})


def real_samples() -> Path:
    folder = FOLDER / "samples"
    if not folder.exists():
        path = os.pathsep.join(map(str, [TOOLS, deps.transformers_folder()]))
        arguments = [folder, models.minilm_tokenizer()]
        shell.run(deps.torch_python(), "-m", "weft_dev.quantized_samples", *arguments, env={"PYTHONPATH": path})
    return folder


def _selected(prefixes: list[str], names: list[str]) -> list[str]:
    for prefix in prefixes:
        if not any(name.startswith(prefix) for name in names):
            raise DevError(f"no model's name starts with {prefix!r}; see ./dev models --help")
    return [name for name in names if not prefixes or name.startswith(tuple(prefixes))]
