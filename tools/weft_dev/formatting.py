"""./dev format: clang-format and ruff on every source that is not generated. It also lists the .ipp files."""

import argparse

from weft_dev import deps, implementation_lists, shell

CPP_FOLDERS = ["include", "src", "tests", "examples", "benchmarks"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def run(args: argparse.Namespace) -> int:
    implementation_lists.write()
    _clang_format("-i")
    ruff("check", "--select", "I", "--fix")
    ruff("format")
    return 0


def check() -> None:
    implementation_lists.check()
    _clang_format("--dry-run", "--Werror")
    ruff("format", "--diff")


def ruff(*arguments: str) -> None:
    shell.run(deps.pinned_tool("ruff"), *arguments, "dev", "tests/exchange", "tools", cwd=shell.ROOT)


def _clang_format(*options: str) -> None:
    sources = sorted(path for folder in CPP_FOLDERS for path in (shell.ROOT / folder).rglob("*.[chi]pp"))
    listing = shell.BUILD / "formatted-sources.txt"
    shell.BUILD.mkdir(exist_ok=True)
    listing.write_text("".join(f"{source}\n" for source in sources))
    shell.run(deps.clang_tool("clang-format"), *options, f"--files={listing}")
