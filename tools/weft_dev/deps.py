"""Installs pinned dependencies into .deps/ on first use, with the package managers that the machine has."""

import fcntl
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from weft_dev.shell import ROOT, DevError, run

DEPS = (ROOT / ".deps").resolve()  # Several checkouts may link to one folder.

# cmake/WeftDependencies.cmake fetches the same releases where there is no conda.
HEADER_LIBRARIES = {
    "xsimd": "14.2.0",
    "doctest": "2.5.2",
    "nlohmann_json": "3.12.0",
    "cli11": "2.6.2",
    "miniz": "3.1.1",
}
DEBIAN_LIBRARIES = {"stb": "libstb-dev", "protozero": "libprotozero-dev"}

TOKENIZERS = "tokenizers==0.23.3"

PYTHON_TOOLS = {
    "clang-format": "14.0.6",
    "cmake": "3.31.10",
    "mypy": "2.5.0",
    "ruff": "0.17.8",
}


def conda_prefix(name: str, specs: Sequence[str], *, with_dependencies: bool = True) -> Path | None:
    """The prefix .deps/NAME holding these conda-forge packages, or None on a machine without conda."""
    conda = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    if conda is None:
        return None
    options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    if not with_dependencies:
        options.append("--no-deps")
    return _install_once(name, specs, lambda prefix: run(conda, "create", *options, "--prefix", prefix, *specs))


def venv(name: str, requirements: Sequence[str]) -> Path:
    """The virtual environment .deps/NAME holding these pip requirements."""

    def install(prefix: Path) -> None:
        run(sys.executable, "-m", "venv", prefix)
        # Isolated, or pip would leave out whatever it finds on the caller's PYTHONPATH.
        run(prefix / "bin/python", "-I", "-m", "pip", "install", "--quiet", *requirements)

    return _install_once(name, requirements, install)


def debian_prefix(package: str) -> Path | None:
    """The `usr` folder of a Debian package unpacked in .deps/, or None on a machine without apt."""
    if shutil.which("apt-get") is None:
        return None

    def install(prefix: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            # Private package lists, because the system's may be empty and only root can refresh them.
            scratch = Path(folder)
            (scratch / "lists/partial").mkdir(parents=True)
            apt = ["apt-get", "-qq", f"-oDir::State::Lists={scratch}/lists", f"-oDir::Cache={scratch}"]
            apt.append(f"-oAPT::Sandbox::User={scratch.owner()}")
            run(*apt, "update")
            run(*apt, "download", package, cwd=scratch)
            run("dpkg", "-x", next(scratch.glob("*.deb")), prefix)

    return _install_once(package, [package], install) / "usr"


def header_libraries(*names: str) -> list[Path]:
    """Prefixes for CMAKE_PREFIX_PATH that hold the named libraries. CMake fetches any left out."""
    prefixes = [
        debian_prefix(DEBIAN_LIBRARIES[name])
        if name in DEBIAN_LIBRARIES
        else conda_prefix(name, [f"{name}={HEADER_LIBRARIES[name]}"], with_dependencies=False)
        for name in names
    ]
    return [prefix for prefix in prefixes if prefix is not None]


def pinned_tool(name: str) -> Path:
    """One of PYTHON_TOOLS at its pinned version."""
    return venv(name, [f"{name}=={PYTHON_TOOLS[name]}"]) / "bin" / name


def clang_tool(name: str) -> Path:
    """clang-format or clang-tidy 14, from the machine if it has it. Other versions give other results."""
    if found := shutil.which(f"{name}-14"):
        return Path(found)
    if name not in PYTHON_TOOLS:  # PyPI's clang-tidy 14 lacks the compiler's own headers.
        raise DevError(f"install {name}-14, as .ci/run does")
    return pinned_tool(name)


def cmake() -> Path:
    """The machine's cmake, or a pinned one. ctest is beside it."""
    return Path(shutil.which("cmake") or pinned_tool("cmake"))


def torch_python() -> Path:
    """A Python with PyTorch, timm, onnx and scikit-image."""
    # conda-forge comes first because its CPU build is a tenth the size of the default wheel, which brings CUDA.
    shared = ["timm==1.0.27", "onnx==1.21.0", "scikit-image==0.26.0"]
    cpu_builds = ["python=3.12", "pytorch=2.10.0=cpu_generic*", "torchvision=0.25.0=cpu*"]
    wheels = ["torch==2.10.0", "torchvision==0.25.0"]
    return (conda_prefix("torch", cpu_builds + shared) or venv("torch", wheels + shared)) / "bin/python"


def transformers_folder() -> Path:
    """A folder for the PYTHONPATH of `torch_python()` that holds transformers."""
    return _beside_torch("transformers", ["transformers==5.27.1", TOKENIZERS])


def onnxscript_folder() -> Path:
    """The same for what PyTorch's newer ONNX exporter needs."""
    return _beside_torch("onnxscript", ["onnxscript==0.7.2", "onnx-ir==1.2.0"], "--no-deps")


def onnxruntime_python() -> Path:
    """A Python with ONNX Runtime and onnx."""
    return venv("onnxruntime", ["onnxruntime==1.24.2", "onnx==1.21.0"]) / "bin/python"


def openblas() -> list[Path]:
    """Prefixes for CMAKE_PREFIX_PATH that hold OpenBLAS: none without conda, where CMake looks for the system's."""
    prefix = conda_prefix("openblas", ["openblas=0.3.34=pthreads*"])
    return [] if prefix is None else [prefix]


def _beside_torch(name: str, pins: Sequence[str], *options: str) -> Path:
    pip = ["-m", "pip", "install", "--quiet", "--no-compile", "--root-user-action=ignore", *options]
    python = torch_python()
    return _install_once(name, pins, lambda prefix: run(python, *pip, "--target", prefix, *pins))


def _install_once(name: str, pins: Sequence[str], install: Callable[[Path], None]) -> Path:
    """Fills .deps/NAME afresh unless an install of the same pins ran to its end there."""
    prefix = DEPS / name
    stamp = prefix / "weft-pins.txt"
    wanted = "\n".join([str(prefix), *pins])  # Environments hold absolute paths, so they do not survive a move.
    DEPS.mkdir(exist_ok=True)
    with (DEPS / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != wanted:
            shutil.rmtree(prefix, ignore_errors=True)
            install(prefix)
            stamp.write_text(wanted)
    return prefix
